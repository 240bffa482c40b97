// From values on subcarriers to the entries of a router's input.

#if defined(BLINDRX_POOLING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BLINDRX_POOLING_INL_H
#undef BLINDRX_POOLING_INL_H
#else
#define BLINDRX_POOLING_INL_H
#endif

#include "simd/complex-inl.h"

#include <hwy/contrib/math/math-inl.h>

#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::routing::HWY_NAMESPACE
{

using namespace simd::HWY_NAMESPACE;

/// The means of `count` values over `bands` equal stretches. It reads up to a vector beyond them.
inline void pool(const float* values, int count, int bands, float* means)
{
    for (int band = 0; band < bands; ++band) {
        const int first = band * count / bands;
        const int width = std::max((band + 1) * count / bands - first, 1);
        auto sum = all(0.0f);
        for (int k = 0; k < width; k += lanes)
            sum += first_lanes(hn::LoadU(floats, values + first + k), width - k);
        means[band] = sum_lanes(sum) / width;
    }
}

/// Replaces power ratios by their logarithms to base 10, within -`limit` and `limit`.
inline void to_bels(float* ratios, int count, float limit)
{
    const auto convert = [&](float* values) HWY_ATTR {
        const auto bels = hn::Log(floats, hn::Max(hn::LoadU(floats, values), all(1e-30f))) *
                          all(std::numbers::log10e_v<float>);
        hn::StoreU(hn::Clamp(bels, all(-limit), all(limit)), floats, values);
    };
    int i = 0;
    for (; i + lanes <= count; i += lanes)
        convert(ratios + i);
    float rest[lanes] = {};
    std::copy_n(ratios + i, count - i, rest);
    convert(rest);
    std::copy_n(rest, count - i, ratios + i);
}

} // namespace gr::blindrx::routing::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
