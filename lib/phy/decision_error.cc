// How far noisy symbols lie from the nearest point of their constellation.
#include "phy/mapping.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace gr::blindrx::phy
{
namespace
{

/// Tables run over the deviation on one axis, in units of half the distance between two points.
constexpr int entries = 256;
constexpr float entries_per_unit = 32;

/// The mean squared distance on one axis, whose `count` levels are odd numbers.
double mean_distance(int count, double deviation)
{
    // The integral of (x - centre)^2 over a normal distribution up to x, both in deviations.
    const auto integral = [](double x, double centre) {
        const double density = std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi);
        return (1 + centre * centre) * std::erfc(-x / std::numbers::sqrt2) / 2 -
               (x - 2 * centre) * density;
    };
    constexpr double far = 1e3;
    double sum = 0;
    for (int sent = 0; sent < count; ++sent)
        for (int nearest = 0; nearest < count; ++nearest) {
            const double centre = 2 * (nearest - sent) / deviation;
            sum += integral(nearest == count - 1 ? far : centre + 1 / deviation, centre) -
                   integral(nearest == 0 ? -far : centre - 1 / deviation, centre);
        }
    return sum * deviation * deviation / count;
}

/// The root of `mean_distance`, which rises with the deviation.
const std::array<float, entries>& table_for(int bits_per_symbol)
{
    static const auto tables = [] {
        std::array<std::array<float, entries>, 3> made{};
        for (int order = 0; order < std::ssize(made); ++order)
            for (int i = 1; i < entries; ++i)
                made[order][i] = std::sqrt(mean_distance(2 << order, i / entries_per_unit));
        return made;
    }();
    return tables[bits_per_symbol / 2 - 1];
}

} // namespace

float nearest_distance(int bits_per_symbol, float variance)
{
    const auto& table = table_for(bits_per_symbol);
    const float unit = unit_variance(bits_per_symbol);
    const float at = std::sqrt(variance / unit) * entries_per_unit;
    const int below = at < entries - 2 ? int(at) : entries - 2;
    const float root = table[below] + (at - below) * (table[below + 1] - table[below]);
    return root * root * unit;
}

float variance_behind(int bits_per_symbol, float nearest_distance)
{
    const auto& table = table_for(bits_per_symbol);
    const float unit = unit_variance(bits_per_symbol), root = std::sqrt(nearest_distance / unit);
    const auto* above = std::upper_bound(table.begin() + 1, table.end() - 1, root);
    const float at = (above - table.begin()) - (*above - root) / (*above - above[-1]);
    return at * at / (entries_per_unit * entries_per_unit) * unit;
}

bool nearest_is_sent(int bits_per_symbol, float nearest_distance)
{
    // Deviations to the decision boundaries at which the EVM is 1% low. Outer points have fewer.
    constexpr std::array reach{2.5f, 2.66f, 2.72f};
    const float deviations = reach[bits_per_symbol / 2 - 1];
    return nearest_distance * deviations * deviations < unit_variance(bits_per_symbol);
}

} // namespace gr::blindrx::phy
