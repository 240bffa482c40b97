#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace gr::blindrx::recognition
{

/// One byte for each position of a polar code: 1 for information, 0 for frozen.
using info_set = std::vector<uint8_t>;

/// A probability for every set, given position by position. Costs are -ln(probability).
class info_set_prior
{
public:
    struct costs {
        float frozen, information;
    };

    /// `frozen_odds[i]` is ln(P(frozen) / P(information)) at position i, and may be infinite.
    /// If `order_odds` is not 0, it replaces finite odds wherever a position just below in the
    /// universal partial order carries information: a designer would then use this one too.
    info_set_prior(std::span<const float> frozen_odds, float order_odds = 0);

    int length() const { return static_cast<int>(d_costs.size()); }

    /// The costs at `position`, after the choices that `earlier` holds below it.
    costs at(int position, std::span<const uint8_t> earlier) const;
    double cost(std::span<const uint8_t> whole) const;

private:
    std::vector<costs> d_costs;
    costs d_above_information;
    bool d_ordered;
};

} // namespace gr::blindrx::recognition
