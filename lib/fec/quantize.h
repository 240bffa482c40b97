// Soft bits of any scale to the small integers that the decoders work on.
#pragma once

#include <cstdint>
#include <span>

namespace gr::blindrx::fec
{

struct quantization {
    /// The input value of one integer step, or 0 if the block held nothing to scale by.
    float step;
    /// Values that were neither erased nor infinite.
    size_t counted;
};

/// Scales one block so that its mean magnitude becomes `mean`, rounds, and clips to +-`limit`.
/// Zeros and NaNs are erasures and infinities are certain; none of them counts towards the mean.
/// Nor do a few values so large that they would round many of the others to zero.
/// Given a `highest_mean`, the mean rises up to that in inverse proportion to the share that
/// counts. The result is the same on every vector target.
quantization quantize(std::span<const float> soft, float mean, int limit, std::span<int8_t> out,
                      float highest_mean = 0);

/// The same for integers. Means are below 64, and `out` may be `soft`.
quantization quantize(std::span<const int8_t> soft, float mean, int limit, std::span<int8_t> out,
                      float highest_mean = 0);

size_t count_erasures(std::span<const int8_t> soft);

} // namespace gr::blindrx::fec
