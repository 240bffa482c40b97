#include "analysis/phantoms.h"

#include <cmath>

namespace gr::blindrx::analysis
{
namespace
{

bool shows_constellation(const detection& found)
{
    constexpr float clear_odds = 2;
    return found.symbols.constellation_odds() > clear_odds;
}

/// A piece of a wider allocation has clean pilots, and data that are Gaussian.
bool is_piece(const detection& found)
{
    constexpr float gaussian_odds = -2.5f;
    return found.known == detection::allocation &&
           found.symbols.constellation_odds() < gaussian_odds;
}

/// An amplifier's distortion of a Zadoff-Chu sequence is that sequence again, at other frequencies
/// and shifts. So pilots far below the strongest need a code, a constellation, or a clean floor.
bool is_spur(const detection& found, float strongest)
{
    // Even a saturated amplifier's leakage is 15 dB down. From 40 dB down, its skirts are the
    // floor.
    constexpr float suspect = 0.03f, on_the_skirts = 1e-4f;
    // A faint copy of the strong signal has a constellation too, but more distortion beside it.
    constexpr float clear_snr_db = 9, most_excess_noise = 4;
    const auto& [power, snr_db, level, delay, rotation] = found.pilots;
    const bool has_constellation = snr_db > clear_snr_db && shows_constellation(found);
    const bool has_clean_floor = power > on_the_skirts * strongest &&
                                 level < most_excess_noise * (1 + std::pow(10.0f, snr_db / 10));
    return power < suspect * strongest && found.known == detection::allocation &&
           !has_constellation && !has_clean_floor;
}

} // namespace

bool is_leakage(const detection& second, const detection& first)
{
    constexpr float most_leakage = 0.15f;
    return second.known == detection::allocation && !shows_constellation(second) &&
           second.pilots.power < most_leakage * first.pilots.power;
}

void drop_phantoms(std::vector<std::vector<detection>>& groups)
{
    float strongest = 0;
    for (const auto& group : groups)
        for (const detection& each : group)
            strongest = std::max(strongest, each.pilots.power);
    for (auto& group : groups)
        std::erase_if(group, [&](const detection& each) {
            return is_spur(each, strongest) || is_piece(each);
        });
    std::erase_if(groups, [](const auto& group) { return group.empty(); });
}

} // namespace gr::blindrx::analysis
