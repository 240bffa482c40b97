#include <gnuradio/blindrx/waveform/rows.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "waveform/rows.cc"
#include <hwy/foreach_target.h>

#include "simd/complex-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::waveform::HWY_NAMESPACE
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

} // namespace gr::blindrx::waveform::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::waveform
{

HWY_EXPORT(to_row);
HWY_EXPORT(from_row);

void to_row(const sample* samples, int length, float* row)
{
    HWY_DYNAMIC_DISPATCH(to_row)(samples, length, row);
}

void from_row(const float* row, int length, sample* samples)
{
    HWY_DYNAMIC_DISPATCH(from_row)(row, length, samples);
}

} // namespace gr::blindrx::waveform
#endif
