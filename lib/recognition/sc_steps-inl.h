// The arithmetic of the recursion, with one word in each lane. Here positive means 0, so that the
// box-plus is a plain product, and a decided bit is a float of which only the sign is set.
// Every count is a whole number of vectors.

#if defined(BLINDRX_SC_STEPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BLINDRX_SC_STEPS_INL_H
#undef BLINDRX_SC_STEPS_INL_H
#else
#define BLINDRX_SC_STEPS_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::recognition::HWY_NAMESPACE
{

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> d;
constexpr size_t lanes = hn::MaxLanes(d);
using vec = hn::Vec<decltype(d)>;

/// |t| stays below 1, so that two certain values can disagree. This is an LLR of about 15.
constexpr float surest = 1 - 0x1p-21f;

HWY_INLINE vec inside(vec t)
{
    const vec limit = hn::Set(d, surest);
    return hn::Clamp(t, hn::Neg(limit), limit);
}

/// A product that never becomes subnormal, which many processors handle slowly.
HWY_INLINE vec product(vec a, vec b)
{
    return hn::MulAdd(a, b, hn::Set(d, 1e-18f));
}

/// Copies a row of `words` values into this sign convention, and pads it with erasures.
HWY_INLINE void load_row(const float* row, size_t words, float* out)
{
    size_t i = 0;
    for (; i + lanes <= words; i += lanes)
        hn::Store(inside(hn::Neg(hn::LoadU(d, row + i))), d, out + i);
    if (i == words)
        return;
    hn::Store(hn::Zero(d), d, out + i);
    if (words >= lanes) {
        hn::StoreU(inside(hn::Neg(hn::LoadU(d, row + words - lanes))), d, out + words - lanes);
    } else {
        std::copy_n(row, words, out);
        hn::Store(inside(hn::Neg(hn::Load(d, out))), d, out);
    }
}

HWY_INLINE void step_f(const float* soft, size_t half, float* out)
{
    for (size_t i = 0; i < half; i += lanes)
        hn::Store(product(hn::Load(d, soft + i), hn::Load(d, soft + half + i)), d, out + i);
}

HWY_INLINE void step_g(const float* soft, const float* bits, size_t half, float* out)
{
    for (size_t i = 0; i < half; i += lanes) {
        const vec a = hn::Xor(hn::Load(d, soft + i), hn::Load(d, bits + i));
        const vec b = hn::Load(d, soft + half + i);
        hn::Store(inside((a + b) / hn::MulAdd(a, b, hn::Set(d, 1))), d, out + i);
    }
}

HWY_INLINE void join_bits(const float* left, const float* right, size_t half, float* out)
{
    for (size_t i = 0; i < half; i += lanes) {
        const vec second = hn::Load(d, right + i);
        hn::Store(hn::Xor(hn::Load(d, left + i), second), d, out + i);
        hn::Store(second, d, out + half + i);
    }
}

/// The sum of ln(1 + w t). Five factors fit a float, and share one logarithm.
HWY_INLINE float weighted_evidence(const float* soft, const float* weights, size_t count)
{
    vec sum = hn::Zero(d);
    for (size_t i = 0; i < count;) {
        vec factors = hn::Set(d, 1);
        for (const size_t end = std::min(count, i + 5 * lanes); i < end; i += lanes)
            factors *= hn::MulAdd(hn::Load(d, weights + i), hn::Load(d, soft + i), hn::Set(d, 1));
        sum += hn::Log(d, factors);
    }
    return hn::GetLane(hn::SumOfLanes(d, sum));
}

/// The sum of ln(1 + t), with the right sign however small: a bare threshold acts on that sign.
HWY_INLINE float plain_evidence(const float* soft, size_t count)
{
    vec sum = hn::Zero(d);
    for (size_t i = 0; i < count; i += lanes)
        sum += hn::Log1p(d, hn::Load(d, soft + i));
    return hn::GetLane(hn::SumOfLanes(d, sum));
}

HWY_INLINE void decide(const float* soft, bool information, size_t count, float* bits)
{
    const vec sign = information ? hn::SignBit(d) : hn::Zero(d);
    for (size_t i = 0; i < count; i += lanes)
        hn::Store(hn::And(hn::Load(d, soft + i), sign), d, bits + i);
}

/// A decision may be wrong, which lowers w. A frozen bit that agrees vouches for those before it.
HWY_INLINE void reweigh(const float* soft, const float* weights, bool information, size_t count,
                        float* out)
{
    const vec one = hn::Set(d, 1), half = hn::Set(d, 0.5f);
    for (size_t i = 0; i < count; i += lanes) {
        const vec t = hn::Load(d, soft + i), w = hn::Load(d, weights + i);
        const vec factor =
            information ? hn::MulAdd(hn::Abs(t), half, half) : (one + t) / hn::MulAdd(w, t, one);
        hn::Store(hn::Min(product(w, factor), one), d, out + i);
    }
}

} // namespace gr::blindrx::recognition::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
