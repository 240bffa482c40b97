// Vectors of complex floats, with the real and imaginary parts apart as in dsp/rows.h.

#if defined(BLINDRX_COMPLEX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BLINDRX_COMPLEX_INL_H
#undef BLINDRX_COMPLEX_INL_H
#else
#define BLINDRX_COMPLEX_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <complex>

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::simd::HWY_NAMESPACE
{

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> floats;
constexpr int lanes = hn::MaxLanes(floats);
using real_vec = hn::Vec<decltype(floats)>;

HWY_INLINE real_vec all(float value)
{
    return hn::Set(floats, value);
}

HWY_INLINE float sum_lanes(real_vec values)
{
    return hn::GetLane(hn::SumOfLanes(floats, values));
}

/// Zero in the lanes from `count` on.
HWY_INLINE real_vec first_lanes(real_vec values, int count)
{
    if (count >= lanes) [[likely]]
        return values;
    return hn::IfThenElseZero(hn::FirstN(floats, count), values);
}

struct complex_vec {
    real_vec re, im;
};

HWY_INLINE complex_vec zero()
{
    return {hn::Zero(floats), hn::Zero(floats)};
}

HWY_INLINE complex_vec all(std::complex<float> value)
{
    return {all(value.real()), all(value.imag())};
}

/// `half` is the distance from the real to the imaginary parts.
HWY_INLINE complex_vec load(const float* real, ptrdiff_t half)
{
    return {hn::LoadU(floats, real), hn::LoadU(floats, real + half)};
}

HWY_INLINE void store(complex_vec values, float* real, ptrdiff_t half)
{
    hn::StoreU(values.re, floats, real);
    hn::StoreU(values.im, floats, real + half);
}

/// Up to `count` interleaved samples, and zeros after them.
HWY_INLINE complex_vec load_samples(const std::complex<float>* samples, int count)
{
    const auto* parts = reinterpret_cast<const float*>(samples);
    float padded[2 * lanes];
    if (count < lanes) [[unlikely]] {
        std::fill(std::copy_n(parts, 2 * count, padded), std::end(padded), 0.0f);
        parts = padded;
    }
    const auto low = hn::LoadU(floats, parts), high = hn::LoadU(floats, parts + lanes);
    return {hn::ConcatEven(floats, high, low), hn::ConcatOdd(floats, high, low)};
}

/// Writes at most `count` interleaved samples.
HWY_INLINE void store_samples(complex_vec values, std::complex<float>* samples, int count)
{
    if (count >= lanes) [[likely]] {
        hn::StoreInterleaved2(values.re, values.im, floats, reinterpret_cast<float*>(samples));
    } else {
        float padded[2 * lanes];
        hn::StoreInterleaved2(values.re, values.im, floats, padded);
        std::copy_n(padded, 2 * count, reinterpret_cast<float*>(samples));
    }
}

HWY_INLINE complex_vec operator+(complex_vec a, complex_vec b)
{
    return {a.re + b.re, a.im + b.im};
}

HWY_INLINE complex_vec operator-(complex_vec a, complex_vec b)
{
    return {a.re - b.re, a.im - b.im};
}

HWY_INLINE complex_vec operator*(complex_vec a, real_vec b)
{
    return {a.re * b, a.im * b};
}

HWY_INLINE complex_vec operator*(complex_vec a, complex_vec b)
{
    return {hn::NegMulAdd(a.im, b.im, a.re * b.re), hn::MulAdd(a.im, b.re, a.re * b.im)};
}

/// a b + c
HWY_INLINE complex_vec mul_add(complex_vec a, real_vec b, complex_vec c)
{
    return {hn::MulAdd(a.re, b, c.re), hn::MulAdd(a.im, b, c.im)};
}

HWY_INLINE complex_vec mul_add(complex_vec a, complex_vec b, complex_vec c)
{
    return {hn::NegMulAdd(a.im, b.im, hn::MulAdd(a.re, b.re, c.re)),
            hn::MulAdd(a.im, b.re, hn::MulAdd(a.re, b.im, c.im))};
}

/// conj(a) b + c
HWY_INLINE complex_vec conj_mul_add(complex_vec a, complex_vec b, complex_vec c)
{
    return {hn::MulAdd(a.im, b.im, hn::MulAdd(a.re, b.re, c.re)),
            hn::NegMulAdd(a.im, b.re, hn::MulAdd(a.re, b.im, c.im))};
}

/// conj(a) b
HWY_INLINE complex_vec conj_mul(complex_vec a, complex_vec b)
{
    return {hn::MulAdd(a.im, b.im, a.re * b.re), hn::NegMulAdd(a.im, b.re, a.re * b.im)};
}

HWY_INLINE real_vec norm(complex_vec a)
{
    return hn::MulAdd(a.im, a.im, a.re * a.re);
}

} // namespace gr::blindrx::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
