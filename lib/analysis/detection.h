#pragma once

#include "analysis/allocation_equalizer.h"
#include "analysis/descrambled_bits.h"

#include <map>
#include <numeric>

namespace gr::blindrx::analysis
{

/// One user's transmission that the pilots showed, and as much of its grant as has been found.
struct detection {
    enum knowledge {
        /// Its resource blocks, cyclic shift, modulation and shortening.
        allocation,
        /// The whole grant, by the parity bits of a block that did not decode.
        format,
        /// The whole grant, by a block that passed its CRC and was encoded again.
        block,
    };

    detection(const phy::lte::grant& found, equalized_user own, pilot_estimate estimate)
        : grant(found), symbols(std::move(own)), pilots(estimate)
    {
        grant.bits_per_symbol = symbols.likeliest_bits_per_symbol();
        grant.shortened = symbols.shortened_prior(true) > symbols.shortened_prior(false);
    }

    /// Under the RNTI, modulation and shortening of `guess`. They are kept until `forget_bits`.
    const descrambled_bits& bits(const phy::lte::grant& guess, int cell_id)
    {
        const std::array<int, 4> key{guess.rnti, cell_id, guess.bits_per_symbol, guess.shortened};
        return d_bits.try_emplace(key, soft_bits(guess.bits_per_symbol), guess, cell_id)
            .first->second;
    }

    /// About the bits of information that it carries under a modulation.
    float capacity(int bits_per_symbol)
    {
        soft_bits(bits_per_symbol);
        return d_capacities[bits_per_symbol / 2 - 1];
    }

    void forget_bits() { d_bits.clear(); }

    phy::lte::grant grant;
    equalized_user symbols;
    pilot_estimate pilots;
    knowledge known = allocation;
    /// The log odds of a `format` against random bits.
    float format_odds = 0;

private:
    std::span<const float> soft_bits(int bits_per_symbol)
    {
        auto& soft = d_soft[bits_per_symbol / 2 - 1];
        if (soft.empty()) {
            soft = symbols.soft_bits(bits_per_symbol);
            // A soft bit's square is within a tenth of a bit of its information.
            d_capacities[bits_per_symbol / 2 - 1] =
                std::transform_reduce(soft.begin(), soft.end(), soft.begin(), 0.0f) /
                (surest_soft_bit * surest_soft_bit);
        }
        return soft;
    }

    std::array<float, modulations> d_capacities{};
    std::array<std::vector<float>, modulations> d_soft;
    std::map<std::array<int, 4>, descrambled_bits> d_bits;
};

} // namespace gr::blindrx::analysis
