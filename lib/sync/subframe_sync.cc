#include "sync/subframe_sync.h"

#include <algorithm>

namespace gr::blindrx::sync
{

using namespace dsp;
using namespace phy;

namespace
{

constexpr int span = subframe_search::span;
/// For a subframe at a known timing: each pilot's evidence, and their sum.
constexpr float least_pilot_evidence = 2.5f, least_subframe_evidence = 9;
/// From this sum on, noise moves a subframe's timing and offset less than its devices differ.
constexpr float clear_evidence = 40;
/// After this many subframes without a standing grant's pilots, 20 ppm of clock error have made
/// the timing useless.
constexpr int longest_absence = 120;
/// After so many subframes at one timing, it is checked by decoding, and failing that by a search.
constexpr int first_check = 7, second_check = 50, check_period = 1000;
/// The share of a subframe's errors that is corrected. Devices differ in both, so it is small, but
/// it grows with the time since the last subframe, as the clock's drift does.
constexpr float least_timing_gain = 0.25f, least_offset_gain = 0.25f;
/// What is kept until a timing decodes: 100 subframes, but only 34 at the highest usual rate.
constexpr int kept_subframes = 100, kept_samples = 1 << 20;

} // namespace

subframe_sync::subframe_sync(const lte::schedule::sptr& schedule, int antennas, double max_offset,
                             decoder decode)
    : synchronizer(schedule->carrier(), antennas, max_offset,
                   (span + 3) * schedule->carrier().packet_samples()),
      d_schedule(schedule), d_decode(std::move(decode)),
      d_pilots(*schedule, std::lround(d_max_offset + 0.1)),
      d_search(*schedule, d_pilots, d_max_offset,
               std::bind_front(&subframe_sync::try_decoding, this)),
      d_origin(-d_carrier.fft_size / 2)
{
}

std::optional<arrival> subframe_sync::next()
{
    const int length = d_carrier.packet_samples();
    while (d_settled < d_schedule->end()) {
        const int64_t position = d_expected ? std::llround(d_expected->start) : d_origin;
        // The first subframes may be too weak for a search, and are then found from later ones.
        const int history = d_decodes ? span + 1 : patience() + 2 * span + 1;
        d_input.release(std::min(position, d_origin) - history * length);
        if (d_doubtful && (d_input.is_beyond(d_origin) ||
                           d_origin - d_doubtful->timing.start > patience() * length))
            follow(*d_doubtful);
        if (d_must_search) {
            if (!d_input.is_beyond(d_origin) && d_input.reaches(d_origin + d_search.reach()))
                search();
            else if (d_input.is_beyond(d_origin) && d_expected)
                d_must_search = false;
            else
                return {};
            continue;
        }
        // Measuring the timing may move the subframe later, so a little more must be there.
        if (d_input.is_beyond(position + d_carrier.fft_size) ||
            !d_input.reaches(position + length + d_carrier.fft_size / 4))
            return {};
        if (const auto found = step())
            return found;
    }
    d_input.release(d_input.end());
    return {};
}

/// Deals with the expected subframe, or asks for a search first.
std::optional<arrival> subframe_sync::step()
{
    const subframe_timing expected = *d_expected;
    const int64_t position = std::llround(expected.start);
    if (!d_schedule->is_standing() && expected.subframe >= d_schedule->end()) {
        d_settled = d_decodes ? expected.subframe : d_settled;
        d_expected.reset();
        d_must_search = true;
        return {};
    }
    const bool is_granted = !d_schedule->grants_in(expected.subframe).empty();
    if (is_granted) {
        const float settling = 1.0f / (1 + d_followed);
        const float timing_gain =
            std::clamp(least_timing_gain * (1 + d_gap / 8.0f), settling, 1.0f);
        const float offset_gain = std::max(least_offset_gain, settling);
        // A timing that has settled is kept by the antennas in turn, while one shows it clearly.
        if (d_decodes && d_followed > first_check && d_is_clear && d_input.antennas() > 1)
            if (const auto found =
                    measure(expected, timing_gain, offset_gain, d_followed % d_input.antennas()))
                return accept(*found);
        if (const auto found = measure(expected, timing_gain, offset_gain))
            return accept(*found);
        d_must_search = d_origin <= position && !d_input.is_beyond(d_origin);
        if (d_must_search)
            return {};
    } else {
        // An overflow in a silence brings the next grant's subframe that much earlier.
        d_origin = std::max(d_origin, position - 2 * span * d_carrier.packet_samples());
    }

    d_expected = later(expected, 1);
    if (++d_gap > longest_absence && d_schedule->is_standing()) {
        d_expected.reset();
        d_must_search = true;
    }
    if (!is_granted || d_schedule->is_standing() || expected.subframe < d_given)
        return {};
    d_given = expected.subframe + 1;
    return arrival_of(expected);
}

/// A better timing, if any of the subframe's allocations is there.
std::optional<subframe_timing> subframe_sync::measure(const subframe_timing& expected,
                                                      float timing_gain, float offset_gain,
                                                      std::optional<int> antenna)
{
    const int64_t start = std::llround(expected.start);
    if (!d_input.holds(start))
        return {};
    const auto receive = [&](int slot) {
        const int end = d_carrier.symbol_start(lte::dmrs_symbols[slot] + 1);
        auto received =
            d_pilots.receive(d_input, start + end - d_carrier.fft_size, expected.offset, antenna);
        received.keeps_taps = true;
        return received;
    };
    auto first = receive(0), second = receive(1);
    double delays = 0, rotations = 0;
    int present = 0, rotating = 0;
    d_is_clear = false;
    d_schedule->for_groups(expected.subframe, [&](lte::grant_group group) {
        const auto early = d_pilots.test(first, {expected.subframe, 0, group}, 0);
        const auto late = d_pilots.test(second, {expected.subframe, 1, group}, 0);
        if (std::min(early.evidence, late.evidence) < least_pilot_evidence ||
            early.evidence + late.evidence < (antenna ? clear_evidence : least_subframe_evidence))
            return;
        ++present;
        d_is_clear |= early.evidence + late.evidence >= clear_evidence * std::ssize(first.spectra);
        delays += (early.delay + late.delay) / 2;
        if (!group[0].hops()) {
            ++rotating;
            rotations += d_pilots.phase_rotation(first, second, expected.subframe, group);
        }
    });
    if (!present)
        return {};

    const double slot_length = 0.5 * d_carrier.packet_samples() / d_carrier.fft_size;
    // A narrow band's prefixes are noisy, and from 1 kHz off the pilots would lead to 2 kHz off.
    constexpr double most_by_prefixes = 300 / subcarrier_spacing;
    const double residual =
        rotating ? rotations / rotating / slot_length
                 : std::clamp(prefix_offset(expected), -most_by_prefixes, most_by_prefixes);
    return subframe_timing{expected.start +
                               timing_gain * (start + delays / present - expected.start),
                           expected.subframe, expected.offset + offset_gain * residual};
}

/// The frequency offset that the prefixes show beyond the expected one, in subcarriers.
double subframe_sync::prefix_offset(const subframe_timing& at) const
{
    sample sum = 0;
    for (int antenna = 0; antenna < d_input.antennas(); ++antenna)
        for (int symbol = 0; symbol < max_symbols; ++symbol) {
            // The middle half of a prefix is free of the neighbouring symbols.
            const int length = d_carrier.prefix_length(symbol) / 2;
            const int64_t first =
                std::llround(at.start) + d_carrier.symbol_start(symbol) + length / 2;
            sum += correlate(d_input.at(antenna, first, length),
                             d_input.at(antenna, first + d_carrier.fft_size, length).data());
        }
    // The prefix is the negated tail of its symbol.
    return std::remainder(cycles(-sum) - at.offset, 1);
}

subframe_timing subframe_sync::later(subframe_timing timing, int64_t subframes) const
{
    timing.start += subframes * d_carrier.packet_samples();
    timing.subframe += subframes;
    return timing;
}

arrival subframe_sync::arrival_of(const subframe_timing& timing) const
{
    return {uint64_t(timing.subframe),
            std::llround(timing.start - path_delay * d_carrier.sample_rate()),
            timing.offset * subcarrier_spacing};
}

trial_result subframe_sync::try_decoding(subframe_timing first, int subframes)
{
    trial_result total;
    for (int i = 0; i < subframes; ++i, first = later(first, 1)) {
        const auto found = measure(first, 1, total.sent ? 0.5f : 1);
        if (!found)
            continue;
        const trial_result own = d_decode(*this, arrival_of(first = *found));
        total.sent += own.sent;
        total.delivered += own.delivered;
    }
    return total;
}

arrival subframe_sync::accept(const subframe_timing& found)
{
    subframe_timing numbered = found;
    numbered.subframe = packet_number(found);
    d_last = arrival_of(numbered);
    d_expected = later(numbered, 1);
    if (!d_schedule->is_standing()) {
        d_given = std::max(d_given, d_expected->subframe);
        d_settled = d_decodes ? d_expected->subframe : d_settled;
    }
    // If an overflow has cut this subframe short, the next may start anywhere after its first
    // pilot.
    d_origin = std::max(d_origin, d_last->start + d_carrier.symbol_start(4));
    if (++d_followed > 1)
        d_usual_offset = found.offset;
    d_gap = 0;
    if (d_followed == first_check || d_followed == second_check || d_followed % check_period == 0)
        reacquire_if_wrong();
    return *d_last;
}

/// Pilots fit a wrong whole offset at a wrong timing too, and a table at more than one place if it
/// repeats its allocations. Following them would never end such a mistake, but a search does.
void subframe_sync::reacquire_if_wrong()
{
    if (try_decoding(later(*d_expected, -2), 2).delivered) {
        d_decodes = true;
        return;
    }
    const int length = d_carrier.packet_samples();
    const auto found = d_search.find(d_input, d_last->start + length - d_search.reach(),
                                     {.subframe = d_expected->subframe - span - 1});
    if (!found || !(found->decodes ||
                    (!d_decodes && std::abs(found->timing.offset - d_expected->offset) > 0.5)))
        return;
    d_expected =
        later(found->timing, std::llround((d_expected->start - found->timing.start) / length));
    d_usual_offset = found->timing.offset;
    d_decodes = found->decodes;
    d_followed = 0;
    if (!d_schedule->is_standing())
        d_given = d_settled = d_expected->subframe;
}

/// A standing grant shows only the number in the frame. Of the packet numbers that have it, this is
/// the one that best fits the time since the last packet.
int64_t subframe_sync::packet_number(const subframe_timing& found) const
{
    constexpr int period = lte::frame_subframes;
    if (!d_schedule->is_standing())
        return found.subframe;
    if (!d_last)
        return wrap(found.subframe, period);
    const int least = 1 + wrap(found.subframe - static_cast<int64_t>(d_last->packet) - 1, period);
    const double elapsed = (found.start - d_last->start) / d_carrier.packet_samples();
    return d_last->packet + least +
           period * std::max(0LL, std::llround((elapsed - least) / period));
}

/// Subframes for which a timing that did not convince is held back, in case a better one comes.
int subframe_sync::patience() const
{
    return std::min(kept_subframes, kept_samples / d_carrier.packet_samples());
}

/// A table's grants often go unused or fade. If one of the next subframes decodes at the old
/// timing, no overflow has come between, and that is far cheaper to learn than by a search.
bool subframe_sync::is_timing_intact()
{
    if (!d_expected || !d_decodes || d_schedule->is_standing())
        return false;
    const int length = d_carrier.packet_samples();
    for (auto next = later(*d_expected, 1); next.start < d_origin + span * length;
         next = later(next, 1))
        if (next.start >= d_origin && try_decoding(next, 1).delivered) {
            d_origin = std::llround(next.start) + d_carrier.symbol_start(4);
            return true;
        }
    return false;
}

void subframe_sync::search()
{
    if (is_timing_intact()) {
        d_must_search = false;
        return;
    }
    const int length = d_carrier.packet_samples();
    const int64_t elapsed = d_last ? (d_origin - d_last->start) / length : 0;
    const int64_t expected = d_last ? d_last->packet + 1 + elapsed : d_schedule->begin();
    const auto found = d_search.find(d_input, d_origin, {expected, d_usual_offset, d_settled});
    d_must_search = !d_expected;

    if (!found || (!found->is_convincing && may_be_others(found->timing))) {
        d_origin += span * length - d_carrier.fft_size;
        return;
    }
    const int64_t start = std::llround(found->timing.start);
    const auto there = followed_at(found->timing);
    const bool is_over =
        there && there->subframe < d_expected->subframe && !d_schedule->is_standing();
    if (there && (is_over || (there->subframe >= d_expected->subframe && measure(*there, 0, 0)))) {
        d_origin = start + d_carrier.symbol_start(4);
    } else if (start >= d_origin + length && !found->decodes) {
        // Once more from there, with the following subframes to tell its number by.
        d_origin = start - d_carrier.fft_size;
        d_must_search = true;
    } else if (!d_last && !d_expected && !found->is_convincing) {
        d_doubtful = d_doubtful.value_or(*found);
        d_origin += span * length - d_carrier.fft_size;
    } else {
        follow(*found);
    }
}

/// The pilots of a cell's other allocations can pass for those of a wrong subframe at a wrong
/// offset. An overflow, in contrast, keeps the offset and seldom drops a whole number of symbols.
bool subframe_sync::may_be_others(const subframe_timing& found) const
{
    if (!d_expected)
        return false;
    const double spacing = double(d_carrier.packet_samples()) / max_symbols;
    return std::abs(std::remainder(found.start - d_expected->start, spacing)) <
               d_carrier.prefix_length(1) / 2.0 ||
           (d_decodes && std::abs(found.offset - *d_usual_offset) > 0.1);
}

/// Weaker subframes may precede the one found, which only a known timing reveals.
void subframe_sync::follow(const subframe_search::result& found)
{
    const int64_t start = std::llround(found.timing.start);
    // After a timing that never decoded, what was given out may have been another subframe's.
    const bool starts_over = !d_last || (found.decodes && !d_decodes && !d_schedule->is_standing());
    const int64_t floor =
        starts_over ? -d_carrier.fft_size : d_last->start + d_carrier.symbol_start(4);
    int64_t back = std::max<int64_t>(0, (start - floor) / d_carrier.packet_samples());
    if (d_schedule->is_standing() || !found.is_convincing)
        back = std::min<int64_t>(back, found.is_convincing ? patience() + span : span);
    if (!d_schedule->is_standing())
        back = std::min(back, found.timing.subframe - std::max(d_settled, d_schedule->begin()));
    d_expected = later(found.timing, -back);
    d_given = starts_over ? 0 : d_given;
    d_origin = start + d_carrier.symbol_start(4);
    d_followed = d_gap = 0;
    d_decodes = found.decodes;
    if (d_decodes)
        d_usual_offset = found.timing.offset;
    d_must_search = false;
    d_doubtful.reset();
}

/// The same subframe at the timing that is being followed, if that has one there.
std::optional<subframe_timing> subframe_sync::followed_at(const subframe_timing& found) const
{
    if (!d_expected)
        return {};
    const subframe_timing there = later(
        *d_expected, std::llround((found.start - d_expected->start) / d_carrier.packet_samples()));
    const bool is_same = d_schedule->is_standing() ? d_schedule->number_of(there.subframe) ==
                                                         d_schedule->number_of(found.subframe)
                                                   : there.subframe == found.subframe;
    if (!is_same || std::abs(there.start - found.start) >= d_carrier.prefix_length(1))
        return {};
    return there;
}

} // namespace gr::blindrx::sync
