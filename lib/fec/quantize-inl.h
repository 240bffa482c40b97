// The vector step that turns floats into the decoders' bytes.

#if defined(BLINDRX_QUANTIZE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BLINDRX_QUANTIZE_INL_H
#undef BLINDRX_QUANTIZE_INL_H
#else
#define BLINDRX_QUANTIZE_INL_H
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::fec::HWY_NAMESPACE
{

namespace hn = hwy::HWY_NAMESPACE;

using byte_vector = hn::Vec<hn::ScalableTag<int8_t>>;
using short_vector = hn::Vec<hn::ScalableTag<int16_t>>;
using float_vector = hn::Vec<hn::ScalableTag<float>>;

// Highway 1.0.3 lacks x86's narrowing of two vectors at once, and guards each rounding against
// overflow. That would double the time, so the two widest targets use their own instructions.

/// Narrows with saturation. Each 128-bit block takes that block of `low`, and then that of `high`.
HWY_INLINE byte_vector narrow_blocks(short_vector low, short_vector high)
{
#if HWY_TARGET == HWY_AVX3
    return {_mm512_packs_epi16(low.raw, high.raw)};
#elif HWY_TARGET == HWY_AVX2
    return {_mm256_packs_epi16(low.raw, high.raw)};
#else
    const hn::Full64<int8_t> half;
    return hn::Combine(hn::Full128<int8_t>(), hn::DemoteTo(half, high), hn::DemoteTo(half, low));
#endif
}

/// The integers nearest to the floats of `quarter(0)` to `quarter(3)`, with saturation. The floats
/// must lie within the range of 32-bit integers.
template <class Quarter>
HWY_INLINE byte_vector nearest_bytes(const Quarter& quarter)
{
    const auto shorts = [&](size_t first) {
        const auto nearest = [](float_vector values) -> hn::Vec<hn::ScalableTag<int32_t>> {
#if HWY_TARGET == HWY_AVX3
            return {_mm512_cvtps_epi32(values.raw)};
#elif HWY_TARGET == HWY_AVX2
            return {_mm256_cvtps_epi32(values.raw)};
#else
            return hn::NearestInt(values);
#endif
        };
        return hn::ReorderDemote2To(hn::ScalableTag<int16_t>(), nearest(quarter(first)),
                                    nearest(quarter(first + 1)));
    };
    // Block b now holds four values of each quarter, so this is a transposition of those fours.
    const hn::ScalableTag<int32_t> fours;
    constexpr int blocks = sizeof(byte_vector) / 16;
    int32_t order[4 * blocks];
    for (int i = 0; i < 4 * blocks; ++i)
        order[i] = i % blocks * 4 + i / blocks;
    const auto mixed = hn::BitCast(fours, narrow_blocks(shorts(0), shorts(2)));
    return hn::BitCast(hn::ScalableTag<int8_t>(),
                       hn::TableLookupLanes(mixed, hn::SetTableIndices(fours, order)));
}

} // namespace gr::blindrx::fec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
