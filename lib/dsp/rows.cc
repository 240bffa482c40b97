#include "dsp/rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dsp/rows.cc"
#include <hwy/foreach_target.h>

#include "simd/complex-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::dsp::HWY_NAMESPACE
{

using namespace simd::HWY_NAMESPACE;

void to_row(const sample* samples, int length, float* row)
{
    for (int i = 0; i < length; i += lanes)
        store(load_samples(samples + i, length - i), row + i, half_row(length));
}

void from_row(const float* row, int length, sample* samples)
{
    for (int i = 0; i < length; i += lanes)
        store_samples(load(row + i, half_row(length)), samples + i, length - i);
}

float blend(float a, const float* p, float b, const float* q, int length, float* out)
{
    const int half = half_row(length);
    auto energy = all(0.0f);
    for (int k = 0; k < length; k += lanes) {
        const auto sum = mul_add(load(p + k, half), all(a), load(q + k, half) * all(b));
        store(sum, out + k, half);
        energy += norm(sum);
    }
    return sum_lanes(energy) / length;
}

} // namespace gr::blindrx::dsp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::dsp
{

HWY_EXPORT(to_row);
HWY_EXPORT(from_row);
HWY_EXPORT(blend);

void to_row(const sample* samples, int length, float* row)
{
    HWY_DYNAMIC_DISPATCH(to_row)(samples, length, row);
}

void from_row(const float* row, int length, sample* samples)
{
    HWY_DYNAMIC_DISPATCH(from_row)(row, length, samples);
}

float blend(float a, const float* p, float b, const float* q, int length, float* out)
{
    return HWY_DYNAMIC_DISPATCH(blend)(a, p, b, q, length, out);
}

} // namespace gr::blindrx::dsp
#endif
