// The vector steps that the polar encoder and searches share. A negative soft value means 1.

#if defined(BLINDRX_POLAR_OPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BLINDRX_POLAR_OPS_INL_H
#undef BLINDRX_POLAR_OPS_INL_H
#else
#define BLINDRX_POLAR_OPS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>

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

template <class V>
HWY_INLINE V magnitude(V soft)
{
    return hn::Max(soft, negate(soft));
}

/// The soft value of a xor b by min-sum: the smaller magnitude, with the product of the signs.
template <class V>
HWY_INLINE V check_node(V a, V b)
{
    return hn::Max(hn::Min(a, b), negate(hn::Max(a, b)));
}

template <class V>
HWY_INLINE auto is_one(V soft)
{
    return hn::Lt(soft, hn::Zero(hn::DFromV<V>()));
}

HWY_INLINE hn::Mask<wide_tag> ones_at(const uint8_t* bits)
{
    const wide_tag d;
    return hn::Ne(hn::LoadU(d, reinterpret_cast<const int8_t*>(bits)), hn::Zero(d));
}

/// From soft values as sent, positive for 1, to those of the word with the code's coset taken off.
HWY_INLINE hn::Vec<wide_tag> search_sign(hn::Vec<wide_tag> sent, hn::Mask<wide_tag> coset)
{
    return hn::IfThenElse(coset, sent, negate(sent));
}

/// The soft value of b, once it is known where a and b `differ`.
template <class V, class Mask>
HWY_INLINE V bit_node(V a, V b, Mask differ)
{
    return hn::IfThenElse(differ, hn::SaturatedSub(b, a), hn::SaturatedAdd(b, a));
}

/// The lowest bits of eight bytes to one byte, the first one highest. Works in whole vectors.
HWY_INLINE void pack_row(const int8_t* row, size_t size, uint8_t* bytes)
{
    const wide_tag d;
    const auto backwards = hn::Xor(hn::And(hn::Iota(d, 0), hn::Set(d, 15)), hn::Set(d, 7));
    for (size_t i = 0; i < size; i += wide_bytes) {
        const auto bits = hn::TableLookupBytes(hn::Load(d, row + i), backwards);
        hn::StoreMaskBits(d, hn::TestBit(bits, hn::Set(d, 1)), bytes + i / 8);
    }
}

template <class Pair, class V>
HWY_INLINE V xor_upper_into_lower(V bits)
{
    const hn::DFromV<V> d;
    const hn::Repartition<Pair, decltype(d)> pairs;
    return hn::Xor(bits,
                   hn::BitCast(d, hn::ShiftRight<4 * sizeof(Pair)>(hn::BitCast(pairs, bits))));
}

/// The stages of F^(kron n) that join bytes `Step` or more apart within one vector.
template <size_t Step, class V>
HWY_INLINE V transform_within(V bits)
{
    const hn::DFromV<V> d;
    if constexpr (Step >= hn::MaxLanes(decltype(d)())) {
        return bits;
    } else if constexpr (Step < 8) {
        return transform_within<2 * Step>(
            xor_upper_into_lower<hwy::UnsignedFromSize<2 * Step>>(bits));
    } else if constexpr (Step == 8) {
        return transform_within<16>(hn::Xor(bits, hn::ShiftRightBytes<8>(d, bits)));
    } else {
        const hn::Half<decltype(d)> half;
        const auto lower = transform_within<Step>(hn::LowerHalf(half, bits));
        const auto upper = transform_within<Step>(hn::UpperHalf(half, bits));
        return hn::Combine(d, upper, hn::Xor(lower, upper));
    }
}

/// Multiplies by F^(kron n), which is its own inverse, where a position takes `Step` bytes.
/// Less than a vector must be padded with zeros.
template <size_t Step>
HWY_INLINE void transform_bytes(int8_t* bits, size_t bytes)
{
    const wide_tag d;
    for (size_t i = 0; Step < wide_bytes && i < bytes; i += wide_bytes)
        hn::Store(transform_within<Step>(hn::Load(d, bits + i)), d, bits + i);
    for (size_t step = std::max(Step, wide_bytes); step < bytes; step *= 2)
        for (size_t i = 0; i < bytes; i = (i + step + wide_bytes) & ~step)
            hn::Store(hn::Xor(hn::Load(d, bits + i), hn::Load(d, bits + i + step)), d, bits + i);
}

} // namespace gr::blindrx::fec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
