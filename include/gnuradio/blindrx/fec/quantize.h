// Float soft bits to the small integers that the decoders work on.
#pragma once

#include <cstdint>
#include <span>

namespace gr::blindrx::fec
{

/// Scales one block so that its mean magnitude becomes `mean`, rounds, and clips to +-`limit`.
/// Zeros and NaNs are erasures and infinities are certain; none of them counts towards the mean.
/// Returns the input value of one integer step, or 0 if the block held nothing to scale by.
float quantize(std::span<const float> soft, float mean, int limit, std::span<int8_t> out);

} // namespace gr::blindrx::fec
