#include <gnuradio/blindrx/waveform/lte_sync.h>

#include <algorithm>

namespace gr::blindrx::waveform
{

namespace
{

/// For a subframe at a known timing: each pilot's evidence, and their sum.
constexpr float least_pilot_evidence = 2.5f, least_subframe_evidence = 9;
/// After this many absent subframes, 20 ppm of clock error have made the timing useless.
constexpr int longest_absence = 120;
/// After so many subframes at one timing, it is checked by a search.
constexpr int first_audit = 7, second_audit = 50, audit_period = 1000;
constexpr float timing_gain = 0.5f, least_offset_gain = 0.25f;
/// Seconds from a packet's nominal start to where the middle of its paths is put.
constexpr double path_delay = 0.5e-6;

double in_subcarriers(const link& link, double hertz)
{
    return hertz * link.fft_size() / link.sample_rate();
}

} // namespace

lte_sync::lte_sync(const link::sptr& link, int antennas, double max_offset)
    : synchronizer(link, antennas, (subframe_search::span + 3) * link->packet_samples()),
      d_pilots(*link, std::lround(in_subcarriers(*link, max_offset) + 0.1)),
      d_search(*link, d_pilots, in_subcarriers(*link, max_offset)), d_origin(-link->fft_size() / 2)
{
}

std::optional<arrival> lte_sync::next()
{
    const int length = d_link->packet_samples();
    while (true) {
        const int64_t position = d_expected ? std::llround(d_expected->start) : d_origin;
        const int64_t recalled =
            std::min(position, d_origin) - (subframe_search::span + 1) * length;
        d_input.release(recalled);
        if (d_must_search) {
            if (d_input.is_beyond(d_origin) || !d_input.reaches(d_origin + d_search.reach()))
                return {};
            search();
            continue;
        }
        if (d_input.is_beyond(position) || !d_input.reaches(position + length))
            return {};
        const float gain = std::max(least_offset_gain, 1.0f / (1 + d_followed));
        if (const auto found = measure(*d_expected, gain)) {
            if (!d_input.reaches(std::llround(found->start) + length))
                return {};
            return accept(*found);
        }
        d_must_search = d_origin <= position;
        d_expected = later(*d_expected, 1);
        if (++d_absent > longest_absence) {
            d_expected.reset();
            d_must_search = true;
        }
    }
}

/// A better timing, if the subframe is there.
std::optional<subframe_timing> lte_sync::measure(const subframe_timing& expected, float offset_gain)
{
    const int64_t start = std::llround(expected.start);
    const auto receive = [&](int index) {
        const int end = d_link->symbol_start(d_link->pilot_symbols()[index] + 1);
        return d_pilots.receive(d_input, start + end - d_link->fft_size(), expected.offset);
    };
    auto first = receive(0), second = receive(1);
    const auto early = d_pilots.test(first, 2 * expected.number, 0);
    const auto late = d_pilots.test(second, 2 * expected.number + 1, 0);
    if (std::min(early.evidence, late.evidence) < least_pilot_evidence ||
        early.evidence + late.evidence < least_subframe_evidence)
        return {};

    const double error = start + (early.delay + late.delay) / 2 - expected.start;
    const double slot_symbols = 0.5 * d_link->packet_samples() / d_link->fft_size();
    const double residual = d_pilots.turn(first, second, expected.number) / slot_symbols;
    return subframe_timing{expected.start + (d_followed ? timing_gain : 1) * error, expected.number,
                           expected.offset + offset_gain * residual};
}

subframe_timing lte_sync::later(subframe_timing timing, int64_t subframes) const
{
    timing.start += subframes * d_link->packet_samples();
    timing.number = wrap(timing.number + subframes, d_link->period());
    return timing;
}

arrival lte_sync::accept(const subframe_timing& found)
{
    d_last = {packet_number(found), std::llround(found.start - path_delay * d_link->sample_rate()),
              found.offset / in_subcarriers(*d_link, 1)};
    d_expected = later(found, 1);
    // If an overflow has cut this subframe short, the next may start anywhere after its first
    // pilot.
    d_origin = std::max(d_origin, d_last->start + d_link->symbol_start(4));
    if (++d_followed > 1)
        d_usual_offset = found.offset;
    d_absent = 0;
    if (d_followed == first_audit || d_followed == second_audit || d_followed % audit_period == 0)
        audit();
    return *d_last;
}

/// Pilots fit a wrong whole offset at a wrong timing too, so following them would never end such a
/// mistake. A search of the subframes just past does.
void lte_sync::audit()
{
    const int length = d_link->packet_samples();
    const auto found = d_search.find(d_input, d_last->start + length - d_search.reach(), {});
    if (!found || std::abs(found->offset - d_expected->offset) < 0.5)
        return;
    d_expected = later(*found, std::llround((d_expected->start - found->start) / length));
    d_usual_offset = found->offset;
    d_followed = 0;
}

/// Of the numbers that the subframe allows, the one that best fits the time since the last packet.
uint64_t lte_sync::packet_number(const subframe_timing& found) const
{
    if (!d_last)
        return found.number;
    const int period = d_link->period();
    const int least = 1 + wrap(found.number - static_cast<int64_t>(d_last->packet) - 1, period);
    const double elapsed = (found.start - d_last->start) / d_link->packet_samples();
    return d_last->packet + least +
           period * std::max(0LL, std::llround((elapsed - least) / period));
}

void lte_sync::search()
{
    const int length = d_link->packet_samples();
    const int number = d_last ? wrap(d_last->packet + 1, d_link->period()) : 0;
    const auto found = d_search.find(d_input, d_origin, {number, d_usual_offset});
    d_must_search = !d_expected;
    if (!found) {
        d_origin += subframe_search::span * length - d_link->fft_size();
        return;
    }
    const int64_t start = std::llround(found->start);
    if (explains(*found)) {
        d_origin = start + d_link->symbol_start(4);
    } else if (start >= d_origin + length) {
        // Once more from there, with the following subframes to tell its number by.
        d_origin = start - d_link->fft_size();
        d_must_search = true;
    } else {
        // Weaker subframes may precede it, which only a known timing reveals.
        const int64_t floor =
            d_last ? d_last->start + d_link->symbol_start(4) : -d_link->fft_size();
        d_expected =
            later(*found, -std::clamp<int64_t>((start - floor) / length, 0, subframe_search::span));
        d_origin = start + d_link->symbol_start(4);
        d_followed = d_absent = 0;
        d_must_search = false;
    }
}

/// Whether the timing that is being followed will come upon this subframe anyway.
bool lte_sync::explains(const subframe_timing& found)
{
    if (!d_expected)
        return false;
    const int64_t ahead =
        std::llround((found.start - d_expected->start) / d_link->packet_samples());
    const subframe_timing there = later(*d_expected, ahead);
    return ahead >= 0 && std::abs(there.start - found.start) < d_link->prefix_length(1) &&
           measure(there, 0);
}

} // namespace gr::blindrx::waveform
