// Moves data between rows in memory and the lanes of vectors, for any lane type and vector width.
// Kernels whose recursions cannot be vectorised along a row work on one row in each lane instead.

#if defined(BLINDRX_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BLINDRX_TRANSPOSE_INL_H
#undef BLINDRX_TRANSPOSE_INL_H
#else
#define BLINDRX_TRANSPOSE_INL_H
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::simd::HWY_NAMESPACE
{

namespace hn = hwy::HWY_NAMESPACE;

/// Columns moved at once: the lanes in 128 bits, within which shuffles are cheap.
template <class D>
constexpr size_t tile_columns = 16 / sizeof(hn::TFromD<D>);

/// Transposes the square in each 128-bit block of `tile_columns` vectors.
template <class D, size_t N = tile_columns<D>>
HWY_INLINE void transpose_blocks(D d, hn::Vec<D>* tile)
{
#pragma GCC unroll 4
    for (size_t stage = 1; stage < N; stage *= 2) {
        hn::Vec<D> next[N];
#pragma GCC unroll 8
        for (size_t i = 0; i < N / 2; ++i) {
            next[2 * i] = hn::InterleaveLower(d, tile[i], tile[i + N / 2]);
            next[2 * i + 1] = hn::InterleaveUpper(d, tile[i], tile[i + N / 2]);
        }
#pragma GCC unroll 16
        for (size_t i = 0; i < N; ++i)
            tile[i] = next[i];
    }
}

template <class D, class Row>
HWY_INLINE hn::Vec<D> load_blocks(D d, const Row& row, size_t first)
{
    if constexpr (hn::MaxLanes(D()) == tile_columns<D>) {
        return hn::LoadU(d, row(first));
    } else {
        const hn::Half<D> half;
        return hn::Combine(d, load_blocks(half, row, first + hn::Lanes(half)),
                           load_blocks(half, row, first));
    }
}

template <class D, class Row>
HWY_INLINE void store_blocks(hn::Vec<D> blocks, D d, const Row& row, size_t first)
{
    if constexpr (hn::MaxLanes(D()) == tile_columns<D>) {
        hn::StoreU(blocks, d, row(first));
    } else {
        const hn::Half<D> half;
        store_blocks(hn::LowerHalf(half, blocks), half, row, first);
        store_blocks(hn::UpperHalf(half, blocks), half, row, first + hn::Lanes(half));
    }
}

/// Lane r of `columns[c]` becomes `row(r)[c]`, for c below `tile_columns`.
template <class D, class Row>
HWY_INLINE void rows_to_lanes(D d, const Row& row, hn::Vec<D>* columns)
{
#pragma GCC unroll 16
    for (size_t i = 0; i < tile_columns<D>; ++i)
        columns[i] = load_blocks(d, row, i);
    transpose_blocks(d, columns);
}

/// The inverse of `rows_to_lanes`. It overwrites `columns`.
template <class D, class Row>
HWY_INLINE void lanes_to_rows(D d, hn::Vec<D>* columns, const Row& row)
{
    transpose_blocks(d, columns);
#pragma GCC unroll 16
    for (size_t i = 0; i < tile_columns<D>; ++i)
        store_blocks(columns[i], d, row, i);
}

} // namespace gr::blindrx::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
