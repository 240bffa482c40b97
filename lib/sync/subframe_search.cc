#include "sync/subframe_search.h"

#include <algorithm>
#include <numeric>

namespace gr::blindrx::sync
{

using namespace dsp;
using namespace phy;

namespace
{

using lte::slot_symbols;

/// Symbol timings tried, when gaps have left several in one span.
constexpr int most_timings = 3;
/// Each subframe adds what its evidence exceeds `chance_evidence` by. Noise reaches the total about
/// once in a day.
constexpr float chance_evidence = 2, least_total = 23;
/// A table's candidate is decoded from this share of `least_total` on, since a CRC cannot be
/// fooled.
constexpr float trial_share = 0.4f;
/// On this many subcarriers or more, decodable subframes always show in their prefixes. That saves
/// testing the pilots on most noise.
constexpr int wide_band = 72;

/// A table may have any number of positions, so a token bucket limits the work on it, counted in
/// transforms. Each search adds about what its other steps cost, and decoding one transmission
/// takes about 50.
constexpr int transforms_per_search = 1000, budget_limit = 50'000, transforms_per_trial = 50;
/// Positions whose pilots are tested first and at most, and guesses that may be decoded.
constexpr size_t first_positions = 16, most_positions = 4096, most_trials = 256;
/// Guesses that are decoded however little of the budget is left.
constexpr size_t least_trials = 6;
/// Subframes to either side of the expected one that are ranked unless the budget is nearly full.
constexpr int near_subframes = 256;

/// A candidate's fit is multiplied by the first if it has the expected subframe, which only breaks
/// ties, and by the second if it has the usual offset, which an overflow does not move.
constexpr float expected_subframe_bonus = 1.03f, usual_offset_bonus = 3;
/// A standing grant's pilots must match this share of the signal that the prefixes show.
constexpr float least_explained = 0.7f;
/// Timings that lie fewer symbols apart than this belong to one subframe.
constexpr int same_subframe_symbols = 11;

/// The prefixes' peak over their mean square. A wider band has more lags at which noise may peak,
/// and its signal gives a clearer one.
float least_prefix_contrast(const carrier& band)
{
    return band.subcarriers < wide_band ? 0 : band.subcarriers < 600 ? 5 : 8;
}

/// Whether two offsets, in subcarriers, are estimates of the same one.
bool is_near(double offset, double other)
{
    return std::abs(offset - other) < 0.2;
}

} // namespace

subframe_search::subframe_search(const lte::schedule& schedule, dmrs_matcher& pilots,
                                 double max_offset, trial decode)
    : d_schedule(schedule), d_carrier(schedule.carrier()), d_pilots(pilots),
      d_max_offset(max_offset), d_decode(std::move(decode)),
      d_prefixes(d_carrier, pilots.spare(), !schedule.is_standing()), d_budget(budget_limit)
{
}

std::optional<subframe_search::result> subframe_search::find(const sync_input& input,
                                                             int64_t origin, hint expected)
{
    d_budget = std::min<int64_t>(d_budget + transforms_per_search, budget_limit);
    const std::vector<sample> correlation = d_prefixes.correlate(input, origin, span + 1);
    const int decimation = d_prefixes.decimation();
    const int slot = std::ssize(correlation);
    std::vector<float> strength(slot);
    std::ranges::transform(correlation, strength.begin(),
                           [](sample sum) { return std::sqrt(std::norm(sum)); });
    const double mean_square =
        std::inner_product(strength.begin(), strength.end(), strength.begin(), 0.0, std::plus(),
                           std::multiplies<double>()) /
        slot;

    std::optional<result> earliest;
    // A timing that was being followed has given the subframes before a gap, so one timing will do.
    const bool is_followed = expected.offset.has_value();
    const bool is_wide = d_carrier.subcarriers >= wide_band;
    for (int attempt = 0; attempt < most_timings; ++attempt) {
        const int peak = std::ranges::max_element(strength) - strength.begin();
        const float contrast = attempt ? 0 : least_prefix_contrast(d_carrier);
        if (!(strength[peak] > std::sqrt(contrast * mean_square)))
            break;
        const auto found = identify(input, origin, peak * decimation, correlation[peak], expected,
                                    earliest ? earliest->timing.start : INFINITY);
        if (!found && !earliest && is_wide)
            break;
        // An earlier timing counts only if it is another subframe's. One subframe's pilots also
        // match at wrong offsets, so it must have the same offset too.
        if (found && (!earliest ||
                      (found->timing.start <
                           earliest->timing.start - d_carrier.symbol_start(same_subframe_symbols) &&
                       is_near(found->timing.offset, earliest->timing.offset))))
            earliest = found;
        if (earliest && (is_followed || earliest->timing.start <
                                            origin + d_carrier.symbol_start(same_subframe_symbols)))
            break;
        if (earliest)
            expected.offset = earliest->timing.offset;
        const int width = d_carrier.prefix_length(0) / decimation;
        for (int symbol = 0; symbol < slot_symbols; ++symbol)
            for (int i = -width; i <= width; ++i)
                strength[wrap(peak + symbol * slot / slot_symbols + i, slot)] = 0;
    }
    return earliest;
}

/// Only symbols that start `before` that sample are read.
std::optional<subframe_search::result> subframe_search::identify(const sync_input& input,
                                                                 int64_t origin, int slot_start,
                                                                 sample correlation, hint expected,
                                                                 double before)
{
    // The prefix is the negated tail of its symbol.
    const double fraction = cycles(-correlation);
    const float signal_share = 2 * std::abs(correlation);

    // Which symbol has the longer prefix is not known yet, so they are taken as evenly spaced.
    const double spacing = d_carrier.packet_samples() / double(max_symbols);
    const double middle = slot_start + d_carrier.symbol_start(4) - d_carrier.fft_size;
    const double first_end = origin + d_carrier.prefix_length(0) +
                             std::fmod(middle - d_carrier.prefix_length(0), spacing);
    const auto prefix_end = [&](int symbol) { return std::llround(first_end + symbol * spacing); };
    symbols received;
    for (int symbol = 0; symbol < (span + 1) * max_symbols - 1 && prefix_end(symbol) < before;
         ++symbol)
        received.push_back(d_pilots.receive(input, prefix_end(symbol), fraction));
    const occupancy energy(d_schedule, received, d_pilots.spare());

    const auto timing_of = [&](const candidate& guess) {
        constexpr int pilot = lte::dmrs_symbols[0];
        const int64_t end = prefix_end(guess.at.symbol + guess.first * max_symbols + pilot);
        return subframe_timing{double(end + d_carrier.fft_size - d_carrier.symbol_start(pilot + 1)),
                               guess.at.subframe + guess.first, guess.shift + fraction};
    };
    const auto ranked = positions(energy, expected);

    // The energy nearly always ranks a table's right position among the first. If all the grants
    // there are sent and decode, and they fill most of the signal, the rest cannot do better.
    if (!d_schedule.is_standing() && ranked.size() > first_positions) {
        const auto first =
            candidates(received, std::span(ranked).first(first_positions), fraction, expected);
        if (!first.empty() && first[0].present == first[0].granted &&
            2 * first[0].present_prbs >= energy.busy_prbs(first[0].at.symbol, span)) {
            const auto [sent, delivered] = d_decode(timing_of(first[0]), span - first[0].first);
            if (delivered == sent && delivered >= std::max(2, first[0].granted))
                return result{timing_of(first[0]), true, true};
        }
    }

    std::optional<result> best;
    int most_delivered = 0;
    size_t trials = 0;
    for (const candidate& guess : candidates(received, ranked, fraction, expected)) {
        const subframe_timing timing = timing_of(guess);
        const auto [sent, delivered] = d_decode(timing, span - guess.first);
        // Other grants can pass for a few of the schedule's, but leave much of the signal
        // unexplained.
        const int busy_prbs = energy.busy_prbs(guess.at.symbol, span);
        const bool explains_signal =
            d_schedule.is_standing()
                ? guess.share >= least_explained * signal_share
                : guess.is_convincing() ||
                      (guess.is_complete() && 2 * guess.present_prbs >= busy_prbs);
        const bool is_plausible = guess.evidence >= least_evidence() && explains_signal;
        if (delivered > most_delivered || (!best && is_plausible))
            best = {timing, delivered > 0, delivered > 0 || guess.is_convincing()};
        most_delivered = std::max(most_delivered, delivered);
        d_budget -= transforms_per_trial * sent;
        if ((delivered && delivered == sent) || (++trials >= least_trials && d_budget <= 0))
            break;
    }
    return best;
}

std::vector<position> subframe_search::positions(const occupancy& energy, const hint& expected)
{
    if (d_schedule.is_standing()) {
        std::vector<position> all;
        for (int symbol = 0; symbol < max_symbols; ++symbol)
            for (int subframe = 0; subframe < lte::frame_subframes; ++subframe)
                all.push_back({subframe, symbol});
        return all;
    }
    int64_t begin = std::max(d_schedule.begin(), expected.earliest) - span + 1,
            end = d_schedule.end();
    if (d_budget < budget_limit / 2) {
        const int64_t centre = std::min(std::max(expected.subframe, begin), end);
        begin = std::max(begin, centre - near_subframes);
        end = std::min(end, centre + near_subframes);
    }
    // Ranking a subframe's positions costs about as much as a transform.
    d_budget -= std::min<int64_t>(end - begin, budget_limit / 2);
    return energy.rank(begin, end, span, expected.subframe, most_positions);
}

/// The guesses that fit about as well as the best, which comes first.
std::vector<subframe_search::candidate>
subframe_search::candidates(symbols& received, std::span<const position> ranked, double fraction,
                            const hint& expected)
{
    const std::vector<float> at_edges = band_energies(received);
    const bool is_standing = d_schedule.is_standing();
    const float least = least_evidence() * (is_standing ? 1 : trial_share);
    const int64_t spent = d_pilots.transforms();
    int64_t allowed = std::max<int64_t>(d_budget, transforms_per_search);

    std::vector<candidate> found;
    float best = 0;
    for (const position& at : ranked) {
        for (int shift = -d_pilots.spare(); shift <= d_pilots.spare(); ++shift) {
            if (std::abs(shift + fraction) > d_max_offset + 0.1)
                continue;
            candidate scored = score(received, at, shift);
            const int64_t first = at.subframe + scored.first;
            if (scored.evidence < least || (!is_standing && first < expected.earliest))
                continue;
            const bool is_next =
                is_standing ? d_schedule.number_of(first) == d_schedule.number_of(expected.subframe)
                            : first == expected.subframe;
            const bool is_usual = expected.offset && is_near(shift + fraction, *expected.offset);
            scored.fit = scored.fit * (is_next ? expected_subframe_bonus : 1) *
                             (is_usual ? usual_offset_bonus : 1) +
                         at_edges[d_pilots.spare() + shift];
            best = std::max(best, scored.fit);
            found.push_back(scored);
            // Its only serious rivals have the same allocations, whose transforms are made already.
            if (scored.is_convincing())
                allowed =
                    std::min(allowed, d_pilots.transforms() - spent + transforms_per_search / 2);
        }
        if (!is_standing && d_pilots.transforms() - spent > allowed)
            break;
    }
    d_budget = std::max<int64_t>(0, d_budget - (is_standing ? 0 : d_pilots.transforms() - spent));

    std::erase_if(found, [&](const candidate& each) { return each.fit < best / 4; });
    std::ranges::stable_sort(found, std::greater(), &candidate::fit);
    found.resize(std::min(found.size(), is_standing ? least_trials : most_trials));
    return found;
}

/// A longer table gives noise more guesses.
float subframe_search::least_evidence() const
{
    const double frames = double(d_schedule.end() - d_schedule.begin()) / lte::frame_subframes;
    return least_total + std::log(std::max(1.0, frames));
}

subframe_search::candidate subframe_search::score(symbols& received, position at, int shift)
{
    // A standing grant may go unused at will, but a table's guess is given up after this many more
    // misses than hits.
    const int patience = d_schedule.is_standing() ? span : 3;
    candidate scored{at, shift};
    for (int i = 0; i < span; ++i) {
        const int64_t subframe = at.subframe + i;
        const int symbol = at.symbol + i * max_symbols + lte::dmrs_symbols[0];
        if (symbol + slot_symbols >= std::ssize(received))
            break;
        d_schedule.for_groups(subframe, [&](lte::grant_group group) {
            if (++scored.granted - 2 * scored.present > patience)
                return;
            const auto early = d_pilots.test(received[symbol], {subframe, 0, group}, shift);
            if (early.evidence <= chance_evidence / 5)
                return;
            const auto late =
                d_pilots.test(received[symbol + slot_symbols], {subframe, 1, group}, shift);
            // One strong pilot alone is some other slot's, which has the same shift by chance.
            const auto [weak, strong] = std::minmax({early.evidence, late.evidence});
            const float evidence = weak + std::min(strong, 4 * weak) - chance_evidence;
            if (evidence <= 0)
                return;
            scored.evidence += evidence;
            scored.fit += early.centred + late.centred;
            if (weak > chance_evidence) {
                ++scored.present;
                scored.share = std::max(scored.share, std::min(early.share, late.share));
                scored.present_prbs += group[0].prb_count;
                scored.first = std::min(scored.first, i);
            }
        });
    }
    return scored.present ? scored : candidate{at, shift};
}

/// For each whole offset, the energy at the band's edges that it would take in. No subcarrier
/// counts for more than the band's mean, or a strong neighbour would pull the band towards itself.
std::vector<float> subframe_search::band_energies(const symbols& received) const
{
    const int width = d_carrier.subcarriers, spare = d_pilots.spare();
    std::vector<float> power(width + 2 * spare), energies(2 * spare + 1);
    for (const auto& symbol : received)
        for (const auto& spectrum : symbol.spectra)
            add_power(spectrum, power.data());
    const int edge = std::min(2 * spare, width / 2 + spare - 1);
    const float mean =
        std::reduce(power.begin() + edge, power.end() - edge) / (power.size() - 2 * edge);
    for (int shift = 0; shift <= 2 * spare; ++shift)
        for (int i = shift; i < shift + width; ++i)
            energies[shift] += std::min(power[i], mean);
    const float least = std::ranges::min(energies);
    for (float& each : energies)
        each -= least;
    return energies;
}

} // namespace gr::blindrx::sync
