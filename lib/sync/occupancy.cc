#include "sync/occupancy.h"

#include <numeric>

namespace gr::blindrx::sync
{

using namespace phy;
using lte::prb_subcarriers, lte::slot_symbols;

namespace
{

/// A level is the logarithm of a resource block's power over the floor. It stops at 10 dB, so that
/// a weak device counts about as much as a strong one and its leakage. From 6 dB on it is busy.
constexpr float highest_level = 2.3f, busy_level = 1.4f;
/// Standard errors that a position loses for each factor of e in its distance from the expected
/// one.
constexpr float distance_cost = 0.25f;

} // namespace

occupancy::occupancy(const lte::schedule& schedule, std::span<const dmrs_matcher::symbol> symbols,
                     int spare)
    : d_schedule(schedule), d_prbs(schedule.carrier().subcarriers / prb_subcarriers),
      d_slots(std::max<int>(0, std::ssize(symbols) - slot_symbols + 1)),
      d_sums(d_slots * (d_prbs + 1))
{
    if (d_slots == 0)
        return;
    std::vector<float> power(symbols.size() * d_prbs);
    for (size_t symbol = 0; symbol < symbols.size(); ++symbol)
        for (const auto& spectrum : symbols[symbol].spectra)
            for (int k = 0; k < d_prbs * prb_subcarriers; ++k)
                power[symbol * d_prbs + k / prb_subcarriers] += std::norm(spectrum[spare + k]);
    auto sorted = power;
    const auto tenth = sorted.begin() + sorted.size() / 10;
    std::nth_element(sorted.begin(), tenth, sorted.end());
    // Silence with no noise, as before a stream, would otherwise make all else equally busy.
    const float floor = std::max({*tenth, 1e-4f * std::ranges::max(power), 1e-37f});
    for (float& level : power)
        level = std::clamp(std::log(level / floor), 0.0f, highest_level);

    double sum = 0, squares = 0;
    for (int symbol = 0; symbol < d_slots; ++symbol)
        for (int prb = 0; prb < d_prbs; ++prb) {
            float level = 0;
            for (int i = symbol; i < symbol + slot_symbols; ++i)
                level += power[i * d_prbs + prb] / slot_symbols;
            d_sums[symbol * (d_prbs + 1) + prb + 1] = level_below(symbol, prb) + level;
            sum += level;
            squares += level * level;
        }
    d_mean = sum / (d_slots * d_prbs);
    d_deviation = std::sqrt(std::max(squares / (d_slots * d_prbs) - d_mean * d_mean, 1e-6));
}

std::vector<position> occupancy::rank(int64_t begin, int64_t end, int span, int64_t expected,
                                      size_t count) const
{
    const int cells = 2 * span * d_prbs;
    std::vector<std::pair<float, position>> scored;
    const auto keep_best = [&] {
        const auto last = scored.begin() + std::min(count, scored.size());
        std::ranges::partial_sort(scored, last, std::greater(),
                                  &decltype(scored)::value_type::first);
        scored.erase(last, scored.end());
    };
    for (int64_t subframe = begin; subframe < end; ++subframe) {
        std::array<float, max_symbols> excess{};
        int granted = 0;
        for (int slot = 0; slot < 2 * span; ++slot)
            d_schedule.for_groups(subframe + slot / 2, [&](lte::grant_group group) {
                const int low = group[0].prb_start[slot % 2], prbs = group[0].prb_count;
                granted += prbs;
                for (int symbol = 0; symbol < max_symbols; ++symbol)
                    if (const int at = symbol + slot * slot_symbols; at < d_slots)
                        excess[symbol] +=
                            level_below(at, low + prbs) - level_below(at, low) - prbs * d_mean;
            });
        if (!granted)
            continue;
        // The correlation between level and being granted, in standard errors. The 0.1 keeps it
        // finite for a band that is all granted.
        const float scale =
            1 / (d_deviation * std::sqrt(granted * (1.1f - float(granted) / cells)));
        const float bonus = -distance_cost * std::log1p(std::abs(float(subframe - expected)));
        for (int symbol = 0; symbol < max_symbols; ++symbol)
            scored.emplace_back(excess[symbol] * scale + bonus, position{subframe, symbol});
        if (scored.size() > 8 * count)
            keep_best();
    }
    keep_best();
    std::vector<position> best(scored.size());
    std::ranges::transform(scored, best.begin(), [](const auto& each) { return each.second; });
    return best;
}

int occupancy::busy_prbs(int symbol, int span) const
{
    int slots = 0;
    for (int at = symbol; at < std::min(d_slots, symbol + span * max_symbols); at += slot_symbols)
        for (int prb = 0; prb < d_prbs; ++prb)
            slots += level_below(at, prb + 1) - level_below(at, prb) > busy_level;
    return slots / 2;
}

} // namespace gr::blindrx::sync
