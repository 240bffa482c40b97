#pragma once

#include "phy/plan.h"

namespace gr::blindrx::phy
{

/// From `flips`, one for each bit in the order in which they are sent, to signs: first those of
/// each constellation symbol's first bit, then those of the second, and so on.
std::vector<int8_t> sign_planes(std::span<const uint8_t> flips, int bits_per_symbol);

/// The `scrambling` of a layer that uses so many data `symbols`. The `planes` may be longer.
aligned_vector<int8_t> scrambling_signs(const allocation& where, const codeword& bits,
                                        std::span<const int8_t> planes, int symbols);

} // namespace gr::blindrx::phy
