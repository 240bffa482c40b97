#include "analysis/allocation_detector.h"

#include <algorithm>
#include <numeric>

namespace gr::blindrx::analysis
{

using namespace phy::lte;

namespace
{

/// Beyond the log of the number of hypotheses. Noise then gives about one phantom in 10^5
/// subframes.
constexpr float least_evidence = 8;
/// The log odds against an allocation that hops, and against a shift that no DCI can signal.
constexpr float hopping_cost = 2, unsignalled_cost = 3;
/// What a slot's power may add. The rest must come from the pilots, as other signals have power
/// too.
constexpr float most_power_evidence = 5;
constexpr int signalled_shifts = 8;
/// One half of a hop must be among so many of its slot's best matches.
constexpr size_t most_hopping_matches = 12;
/// Rivals for one place that are offered, the log prior of all but the first, and the share of
/// their further regret that counts against them.
constexpr size_t most_rivals = 8;
constexpr float rival_prior = -2, regret_weight = 0.1f;
/// What a division of a slot pays for each piece, since pieces can follow a fade that a whole
/// cannot. This and the weights of the evidence found the most allocations on 70 random cells of
/// all bandwidths, over EPA, EVA and ETU at 6 to 35 dB.
constexpr float piece_cost = 25;

struct slot_pair {
    const pilot_match *early, *late;
    int shift;
    /// Beyond what is needed for a detection.
    float evidence;
    /// What the best division of the whole subframe loses if it has to hold this pair.
    float regret = 0;

    bool overlaps(const slot_pair& other) const
    {
        return early->overlaps(*other.early) || late->overlaps(*other.late);
    }
};

/// At a high SNR, the evidence of a whole match varies more with fading and leakage than with being
/// right, and that of its blocks takes over.
float tempered(float evidence, int prbs)
{
    constexpr float most_for_a_block = 16, weight_beyond = 0.3f;
    return evidence - (1 - weight_beyond) * std::max(0.0f, evidence - most_for_a_block * prbs);
}

/// Sets each match's regret, by dynamic programming over the ways to divide the band among matches.
/// Each that is used has a `cost`. Returns the evidence of the best division.
float find_regrets(std::vector<pilot_match>& matches, int prbs, float cost)
{
    const auto gain = [&](const pilot_match& match) {
        return tempered(match.best_evidence, match.prb_count) + match.block_evidence +
               match.power_evidence - cost;
    };
    for (auto& match : matches)
        match.regret = -gain(match);
    // The best division of the blocks below an edge, and of those above it.
    std::vector<float> below(prbs + 1), above(prbs + 1);
    const auto end_of = [](const pilot_match& match) { return match.prb_start + match.prb_count; };
    std::ranges::stable_sort(matches, {}, end_of);
    auto next = matches.begin();
    for (int edge = 1; edge <= prbs; ++edge)
        for (below[edge] = below[edge - 1]; next != matches.end() && end_of(*next) == edge; ++next)
            below[edge] = std::max(below[edge], below[next->prb_start] - next->regret);
    std::ranges::stable_sort(matches, std::greater(), &pilot_match::prb_start);
    next = matches.begin();
    for (int edge = prbs - 1; edge >= 0; --edge)
        for (above[edge] = above[edge + 1]; next != matches.end() && next->prb_start == edge;
             ++next)
            above[edge] = std::max(above[edge], above[end_of(*next)] - next->regret);
    for (auto& match : matches)
        match.regret += below[prbs] - below[match.prb_start] - above[end_of(match)];
    std::ranges::stable_sort(matches, {}, &pilot_match::regret);
    return below[prbs];
}

by_shift shares_of(const pilot_match& early, const pilot_match& late)
{
    by_shift sum;
    std::ranges::transform(early.share, late.share, sum.begin(),
                           [](float a, float b) { return (a + b) / 2; });
    return sum;
}

slot_pair join(const pilot_match& early, const pilot_match& late, float cost)
{
    // One strong pilot alone belongs to another allocation, so the sum of both slots' evidence is
    // at most this many times the weaker one's.
    constexpr float most_over_weaker = 5;
    const auto both = [](float a, float b) {
        return std::min(a + b, most_over_weaker * std::min(a, b));
    };
    const auto [first, second] = strongest_shifts(shares_of(early, late));
    const float one = both(early.evidence(first), late.evidence(first));
    const float two = both(early.evidence(first, second), late.evidence(first, second));
    // Two users would explain each slot's shift even if the slots shared none, so their evidence is
    // at most this many times that of the first alone.
    constexpr float most_over_first = 20;
    const float evidence =
        one > 0 ? std::max(one, std::min(two - second_user_cost, most_over_first * one)) : one;
    const float power = std::min(early.faint_evidence(), most_power_evidence) +
                        std::min(late.faint_evidence(), most_power_evidence);
    return {&early, &late, first,
            evidence + power - cost - (first >= signalled_shifts ? unsignalled_cost : 0)};
}

/// Those with enough evidence, the likeliest first. The matches are in order of their regret.
std::vector<slot_pair> pairs_of(std::span<const pilot_match> early,
                                std::span<const pilot_match> late, float cost, float cost_of_a_hop)
{
    std::vector<slot_pair> pairs;
    for (size_t i = 0; i < early.size(); ++i)
        for (size_t k = 0; k < late.size(); ++k) {
            const bool hops = early[i].prb_start != late[k].prb_start;
            if (early[i].prb_count != late[k].prb_count ||
                (hops && std::min(i, k) >= most_hopping_matches))
                continue;
            slot_pair pair = join(early[i], late[k], cost + hops * cost_of_a_hop);
            // The regrets took each slot at its own best shift, and allowed no hop its cost.
            const float apart = early[i].best_evidence + late[k].best_evidence;
            pair.regret = early[i].regret + late[k].regret + hops * cost_of_a_hop +
                          std::max(0.0f, tempered(apart, 2 * early[i].prb_count) -
                                             tempered(pair.evidence + cost + hops * cost_of_a_hop,
                                                      2 * early[i].prb_count));
            // Of two users with one width and shift, only the power tells which hopped where.
            pair.regret += std::min(std::abs(std::log(early[i].level / late[k].level)), 3.0f) *
                           cost_of_a_hop / 2;
            if (pair.evidence > 0)
                pairs.push_back(pair);
        }
    std::ranges::stable_sort(pairs, {}, &slot_pair::regret);
    return pairs;
}

/// For one place in the band, the likeliest first.
std::vector<const slot_pair*> rivals_of(std::span<const slot_pair> pairs)
{
    // The widest comes first, so that no piece takes a part of its place.
    constexpr float regret_of_a_block = 1;
    const slot_pair& place = *std::ranges::min_element(pairs, {}, [](const slot_pair& pair) {
        return pair.regret - regret_of_a_block * pair.early->prb_count;
    });
    std::vector<const slot_pair*> all;
    for (const auto& pair : pairs)
        if (pair.overlaps(place) && 4 * pair.early->prb_count > place.early->prb_count)
            all.push_back(&pair);
    // An allocation whose end has faded away has a large regret, but still the most evidence.
    const auto strongest = std::ranges::max_element(all, {}, &slot_pair::evidence);
    if (strongest != all.begin())
        std::rotate(all.begin() + 1, strongest, strongest + 1);
    all.resize(std::min(all.size(), most_rivals));
    return all;
}

/// The shifts whose energy stands above that of the empty ones.
std::vector<uint8_t> other_shifts(const slot_pair& found)
{
    constexpr float least_gain = 4;
    constexpr size_t most_shifts = 3;
    const by_shift share = shares_of(*found.early, *found.late);
    std::vector<uint8_t> shifts;
    for (int shift = 0; shift < signalled_shifts; ++shift) {
        const auto gain = [&](const pilot_match* match) {
            return match->evidence(found.shift, shift) - match->evidence(found.shift);
        };
        // Beside a strong user, a share is small even if it stands far above the rest.
        const float rest = (1 - share[found.shift] - share[shift]) / (cyclic_shifts - 2);
        const float ratio = share[shift] / std::max(rest, 1e-9f);
        const float taps = (found.early->dimensions + found.late->dimensions) / cyclic_shifts;
        if (shift != found.shift && ratio > 1 &&
            std::max(taps * (ratio - 1 - std::log(ratio)), gain(found.early) + gain(found.late)) >
                least_gain)
            shifts.push_back(shift);
    }
    std::ranges::sort(shifts, std::greater(), [&](int shift) { return share[shift]; });
    shifts.resize(std::min(shifts.size(), most_shifts));
    return shifts;
}

detected_allocation allocation_of(const slot_pair& pair, int64_t subframe)
{
    return {{.subframe = subframe,
             .first_subframe = subframe,
             .prb_start = {uint8_t(pair.early->prb_start), uint8_t(pair.late->prb_start)},
             .prb_count = uint8_t(pair.early->prb_count),
             .dci_cyclic_shift = uint8_t(pair.shift)},
            other_shifts(pair),
            (pair.early->level + pair.late->level) / 2};
}

schedule::sptr with_other_hopping(cell settings)
{
    settings.sequence_hopping = !settings.sequence_hopping;
    return schedule::table(settings, {});
}

} // namespace

allocation_detector::allocation_detector(const cell& settings, int antennas)
    : d_cell(schedule::table(settings, {})), d_other_hopping(with_other_hopping(settings)),
      d_layout(d_cell->carrier(), antennas),
      d_prbs(d_cell->carrier().subcarriers / prb_subcarriers), d_scan(d_prbs)
{
}

std::vector<pilot_match> allocation_detector::scan_slot(const float* grid, int64_t subframe,
                                                        int slot)
{
    std::vector<const float*> rows;
    for (int antenna = 0; antenna < d_layout.antennas(); ++antenna)
        for (int symbol = 0; symbol < slot_symbols; ++symbol)
            rows.push_back(grid + d_layout.grid(antenna, slot * slot_symbols + symbol));
    d_scan.load(rows);

    std::array<dmrs, cyclic_shifts> pilots;
    for (uint8_t index = 0; index < cyclic_shifts; ++index)
        pilots[index] = d_cell->pilot(subframe, slot,
                                      {.prb_count = two_sequence_prbs, .dci_cyclic_shift = index});
    auto found = d_scan.scan(pilots[0].group, pilots[0].sequence);
    for (auto& match : found) {
        const by_shift share = match.share;
        for (int index = 0; index < cyclic_shifts; ++index)
            match.share[index] = share[pilots[index].shift];
    }
    return found;
}

/// Only wide allocations show sequence hopping, and only in about half of the slots. There the best
/// division of the band is compared with that under the other base sequence.
float allocation_detector::other_hopping_odds(std::vector<pilot_match> own, int64_t subframe,
                                              int slot)
{
    const grant wide{.prb_count = two_sequence_prbs};
    const dmrs pilot = d_other_hopping->pilot(subframe, slot, wide);
    if (pilot.sequence == d_cell->pilot(subframe, slot, wide).sequence)
        return 0;
    auto other = d_scan.scan(pilot.group, pilot.sequence, two_sequence_prbs);
    std::ranges::copy_if(own, std::back_inserter(other),
                         [](const auto& each) { return each.prb_count < two_sequence_prbs; });
    const float cost = detection_cost() / 2 + piece_cost;
    return find_regrets(other, d_prbs, cost) - find_regrets(own, d_prbs, cost);
}

allocation_detector::matches allocation_detector::scan(const float* grid, int64_t subframe,
                                                       bool tests_hopping)
{
    matches found;
    if (!phy::header<phy::grid_header>(grid).usable)
        return found;
    for (const int slot : {0, 1}) {
        found.by_slot[slot] = scan_slot(grid, subframe, slot);
        if (tests_hopping)
            found.other_hopping_odds += other_hopping_odds(found.by_slot[slot], subframe, slot);
    }
    return found;
}

/// The hypotheses are the starts, the shifts, and the widths, of which there are about three times
/// the bandwidth's root.
float allocation_detector::detection_cost() const
{
    return least_evidence + 1.5f * std::log(float(d_prbs)) + std::log(3.0f * signalled_shifts);
}

void allocation_detector::detect(matches found, int64_t subframe, const judge& take) const
{
    auto &early = found.by_slot[0], &late = found.by_slot[1];
    const float cost = detection_cost();
    for (;;) {
        find_regrets(early, d_prbs, cost / 2 + piece_cost);
        find_regrets(late, d_prbs, cost / 2 + piece_cost);
        const auto pairs = pairs_of(early, late, cost, std::log(float(d_prbs)) + hopping_cost);
        if (pairs.empty())
            return;
        const auto rivals = rivals_of(pairs);
        std::vector<detected_allocation> offered;
        for (const slot_pair* pair : rivals) {
            offered.push_back(allocation_of(*pair, subframe));
            if (pair != rivals[0])
                offered.back().prior =
                    std::max(lowest_rival_prior,
                             rival_prior - regret_weight * (pair->regret - rivals[0]->regret));
        }
        const slot_pair* done = rivals[take(offered).value_or(0)];
        std::erase_if(early, std::bind_front(&pilot_match::overlaps, *done->early));
        std::erase_if(late, std::bind_front(&pilot_match::overlaps, *done->late));
    }
}

} // namespace gr::blindrx::analysis
