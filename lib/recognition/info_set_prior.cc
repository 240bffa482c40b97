#include "recognition/info_set_prior.h"
#include <gnuradio/blindrx/require.h>

#include <bit>
#include <cmath>

namespace gr::blindrx::recognition
{
namespace
{

info_set_prior::costs from_odds(float frozen_odds)
{
    require(!std::isnan(frozen_odds), "the odds of a position must be a number");
    const float shared = std::log1p(std::exp(-std::abs(frozen_odds)));
    return {shared + std::max(-frozen_odds, 0.0f), shared + std::max(frozen_odds, 0.0f)};
}

/// The positions just below are those with a 1 moved down into a 0, or out of the lowest place.
bool is_above_information(unsigned position, std::span<const uint8_t> earlier)
{
    for (unsigned movable = position & ~(position << 1); movable; movable &= movable - 1) {
        const unsigned bit = 1u << std::countr_zero(movable);
        if (earlier[position - (bit + 1) / 2])
            return true;
    }
    return false;
}

} // namespace

info_set_prior::info_set_prior(std::span<const float> frozen_odds, float order_odds)
    : d_above_information(from_odds(order_odds)), d_ordered(order_odds != 0)
{
    require(std::has_single_bit(frozen_odds.size()), "the length must be a power of two, not ",
            frozen_odds.size());
    d_costs.reserve(frozen_odds.size());
    for (const float odds : frozen_odds)
        d_costs.push_back(from_odds(odds));
}

info_set_prior::costs info_set_prior::at(int position, std::span<const uint8_t> earlier) const
{
    const bool usable = std::isfinite(d_costs[position].information);
    return d_ordered && usable && is_above_information(position, earlier) ? d_above_information
                                                                          : d_costs[position];
}

double info_set_prior::cost(std::span<const uint8_t> whole) const
{
    require(whole.size() == d_costs.size(), "an information set needs ", length(), " positions");
    double sum = 0;
    for (int i = 0; i < length(); ++i)
        sum += whole[i] ? at(i, whole).information : at(i, whole).frozen;
    return sum;
}

} // namespace gr::blindrx::recognition
