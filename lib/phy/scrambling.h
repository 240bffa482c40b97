#pragma once

#include "phy/plan.h"

namespace gr::blindrx::phy
{

/// A layer's `scrambling`. `flips` has one entry for each bit of the symbols that the layer uses,
/// in the order in which they are sent.
aligned_vector<int8_t> scrambling_signs(const allocation& where, const codeword& bits,
                                        std::span<const uint8_t> flips);

} // namespace gr::blindrx::phy
