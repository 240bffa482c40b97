// The vector steps that the polar encoder and searches share. A negative soft value means 1.

#if defined(BLINDRX_POLAR_OPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BLINDRX_POLAR_OPS_INL_H
#undef BLINDRX_POLAR_OPS_INL_H
#else
#define BLINDRX_POLAR_OPS_INL_H
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::fec::HWY_NAMESPACE
{

namespace hn = hwy::HWY_NAMESPACE;

using wide_tag = hn::ScalableTag<int8_t>;
using narrow_tag = hn::Full128<int8_t>;
constexpr size_t wide_bytes = hn::MaxLanes(wide_tag()), narrow_bytes = 16;

template <class V>
HWY_INLINE V negate(V soft)
{
    return hn::SaturatedSub(hn::Zero(hn::DFromV<V>()), soft);
}

/// The soft value of a xor b by min-sum: the smaller magnitude, with the product of the signs.
template <class V>
HWY_INLINE V check_node(V a, V b)
{
    return hn::Max(hn::Min(a, b), negate(hn::Max(a, b)));
}

/// The soft value of b, once a xor b is known to be the sign bit of `sum`.
template <class V>
HWY_INLINE V bit_node(V a, V b, V sum)
{
    const auto differ = hn::Lt(sum, hn::Zero(hn::DFromV<V>()));
    return hn::IfThenElse(differ, hn::SaturatedSub(b, a), hn::SaturatedAdd(b, a));
}

template <class Pair, class V>
HWY_INLINE V xor_upper_into_lower(V bits)
{
    const hn::DFromV<V> d;
    const hn::Repartition<Pair, decltype(d)> pairs;
    return hn::Xor(bits,
                   hn::BitCast(d, hn::ShiftRight<4 * sizeof(Pair)>(hn::BitCast(pairs, bits))));
}

/// Multiplies each run of `Size` bytes, up to 16, by F^(kron n).
template <size_t Size, class V>
HWY_INLINE V transform_within(V bits)
{
    if constexpr (Size > 1)
        bits = xor_upper_into_lower<uint16_t>(bits);
    if constexpr (Size > 2)
        bits = xor_upper_into_lower<uint32_t>(bits);
    if constexpr (Size > 4)
        bits = xor_upper_into_lower<uint64_t>(bits);
    if constexpr (Size > 8)
        bits = hn::Xor(bits, hn::ShiftRightBytes<8>(hn::DFromV<V>(), bits));
    return bits;
}

template <class D>
HWY_INLINE void xor_into(D d, int8_t* lower, const int8_t* upper, size_t bytes)
{
    for (size_t i = 0; i < bytes; i += hn::Lanes(d))
        hn::StoreU(hn::Xor(hn::LoadU(d, lower + i), hn::LoadU(d, upper + i)), d, lower + i);
}

/// The stages of F^(kron n) that join bits `step` or more bytes apart; `step` is 16 or more.
HWY_INLINE void transform_across(int8_t* bits, size_t bytes, size_t step)
{
    for (; step < bytes && step < wide_bytes; step *= 2)
        for (size_t i = 0; i < bytes; i += 2 * step)
            xor_into(narrow_tag(), bits + i, bits + i + step, step);
    for (; step < bytes; step *= 2)
        for (size_t i = 0; i < bytes; i += 2 * step)
            xor_into(wide_tag(), bits + i, bits + i + step, step);
}

} // namespace gr::blindrx::fec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
