// Access to one vector's worth of a row: its lanes from `column` on.

#if defined(BLINDRX_TURBO_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BLINDRX_TURBO_ROWS_INL_H
#undef BLINDRX_TURBO_ROWS_INL_H
#else
#define BLINDRX_TURBO_ROWS_INL_H
#endif

#include "fec/turbo/layout.h"
#include "simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::fec::turbo::HWY_NAMESPACE
{

namespace hn = hwy::HWY_NAMESPACE;
namespace simd = blindrx::simd::HWY_NAMESPACE;

constexpr hn::ScalableTag<int8_t> d8;
using llrs = hn::Vec<hn::ScalableTag<int8_t>>;
constexpr int vector_lanes = sizeof(llrs);

HWY_INLINE llrs load(const row& from, int column)
{
    return hn::Load(d8, from.lane + column);
}

HWY_INLINE void store(llrs values, row& to, int column)
{
    hn::Store(values, d8, to.lane + column);
}

template <class D>
HWY_INLINE hn::Mask<D> mask_of(D d, lane_set lanes, int column)
{
    lanes >>= column;
    return hn::LoadMaskBits(d, reinterpret_cast<const uint8_t*>(&lanes));
}

/// The inverse of `mask_of`.
template <class D>
HWY_INLINE lane_set lanes_in(D d, hn::Mask<D> mask, int column)
{
    lane_set lanes = 0;
    hn::StoreMaskBits(d, mask, reinterpret_cast<uint8_t*>(&lanes));
    return lanes << column;
}

/// Stores the given lanes and keeps the others.
HWY_INLINE void store(llrs values, row& to, int column, hn::Mask<hn::ScalableTag<int8_t>> lanes)
{
    store(hn::IfThenElse(lanes, values, load(to, column)), to, column);
}

/// A permutation's tables, held by value so that byte stores cannot be thought to change them.
class scatter
{
public:
    scatter(const permutation& plan, row* to)
        : d_order(plan.order.data()), d_targets(plan.targets.data()),
          d_to(reinterpret_cast<int8_t*>(to))
    {
    }

    HWY_INLINE void operator()(llrs values, ptrdiff_t step, int column) const
    {
        const uint16_t* targets = &d_targets[step][column / part_lanes];
        simd::store_blocks(
            hn::TableLookupBytes(values, load(d_order[step], column)), d8,
            [&](size_t lane) { return d_to + targets[lane / part_lanes]; }, 0);
    }

private:
    const row* d_order;
    const part_starts* d_targets;
    int8_t* d_to;
};

/// Calls `function(column)` for each vector that holds any of `lanes`.
template <class Function>
HWY_INLINE void for_columns(lane_set lanes, const Function& function)
{
#pragma GCC unroll 1
    for (int column = 0; column < row_lanes; column += vector_lanes)
        if (lanes >> column << (row_lanes - vector_lanes) != 0)
            function(column);
}

} // namespace gr::blindrx::fec::turbo::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
