#include "fec/turbo/rows.h"

#include <gnuradio/blindrx/fec/bits.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fec/turbo/rows.cc"
#include <hwy/foreach_target.h>

#include "fec/turbo/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::fec::turbo::HWY_NAMESPACE
{

/// Sixteen rows of one column, and where their windows are in natural order.
class tile
{
public:
    tile(const lane_offsets& offsets, int steps, int step, int column)
        : d_offsets(&offsets[column]), d_column(column), d_starts{step, steps - part_lanes - step}
    {
    }

    HWY_INLINE int offset(size_t lane) const
    {
        return d_offsets[lane] + d_starts[(d_column + lane) / part_lanes % 2];
    }

    /// Reverses the order of steps in the odd windows, in transposed vectors.
    HWY_INLINE void reverse_odd(llrs* vectors) const
    {
        const auto reversed = mask_of(d8, reversed_lanes, d_column);
#pragma GCC unroll 8
        for (int i = 0; i < part_lanes / 2; ++i) {
            const llrs early = vectors[i], late = vectors[part_lanes - 1 - i];
            vectors[i] = hn::IfThenElse(reversed, late, early);
            vectors[part_lanes - 1 - i] = hn::IfThenElse(reversed, early, late);
        }
    }

private:
    const int* d_offsets;
    int d_column;
    int d_starts[2];
};

/// Calls `function(first row, column)`. The last tile overlaps the one before it.
template <class Function>
HWY_INLINE void for_tiles(int steps, lane_set lanes, const Function& function)
{
    for_columns(lanes, [&](int column) {
        for (int step = 0; step < steps; step += part_lanes)
            function(std::min(step, steps - part_lanes), column);
    });
}

void read_rows(const int8_t* blocks, const lane_offsets& offsets, lane_set lanes, rows& to)
{
    for_tiles(to.size(), lanes, [&, out = to.data()](int step, int column) {
        const tile where(offsets, to.size(), step, column);
        llrs vectors[part_lanes];
        simd::rows_to_lanes(
            d8, [&](size_t lane) { return blocks + where.offset(lane); }, vectors);
        where.reverse_odd(vectors);
#pragma GCC unroll 16
        for (int i = 0; i < part_lanes; ++i)
            store(vectors[i], out[step + i], column);
    });
}

void write_rows(const rows& from, lane_set lanes, const lane_offsets& offsets, int8_t* blocks)
{
    for_tiles(from.size(), lanes, [&](int step, int column) {
        const tile where(offsets, from.size(), step, column);
        llrs vectors[part_lanes];
#pragma GCC unroll 16
        for (int i = 0; i < part_lanes; ++i)
            vectors[i] = load(from[step + i], column);
        where.reverse_odd(vectors);
        simd::lanes_to_rows(d8, vectors, [&](size_t lane) { return blocks + where.offset(lane); });
    });
}

void copy_lanes(const rows& from, lane_set lanes, rows& to)
{
    for_columns(lanes, [&](int column) {
        const auto copied = mask_of(d8, lanes, column);
        row* out = to.data();
        for (const row& values : from)
            store(load(values, column), *out++, column, copied);
    });
}

void permute(const rows& from, const permutation& plan, lane_set lanes, rows& to)
{
    for_columns(lanes, [&](int column) {
        const scatter move(plan, to.data());
        int step = 0;
        for (const row& values : from)
            move(load(values, column), step++, column);
    });
}

bit_slices weigh_ones(const rows& values, const rows& weights, lane_set lanes)
{
    bit_slices result{};
    for_columns(lanes, [&](int column) {
        llrs sum = hn::Zero(d8);
        for (size_t step = 0; step < values.size(); ++step) {
            const auto ones = hn::Gt(load(values[step], column), hn::Zero(d8));
            sum = hn::Xor(sum, hn::IfThenElseZero(ones, load(weights[step], column)));
        }
#pragma GCC unroll 8
        for (lane_set& slice : result) {
            slice |= lanes_in(d8, hn::Lt(sum, hn::Zero(d8)), column);
            sum += sum;
        }
    });
    return result;
}

/// A mask has its first lane in the lowest bit of a byte.
template <class V>
HWY_INLINE V reverse_eights(V values)
{
    alignas(16) constexpr int8_t order[] = {7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8};
    return hn::BitCast(hn::DFromV<V>(), hn::TableLookupBytes(values, hn::LoadDup128(d8, order)));
}

void unpack(const uint8_t* bytes, std::span<uint8_t> bits)
{
    const hn::ScalableTag<uint8_t> d;
    size_t bit = 0;
    for (; bit + row_lanes <= bits.size(); bit += vector_lanes) {
        const auto ones = hn::IfThenElseZero(hn::LoadMaskBits(d, bytes + bit / 8), hn::Set(d, 1));
        hn::StoreU(reverse_eights(ones), d, &bits[bit]);
    }
    const size_t whole_bytes = (bits.size() - bit) / 8;
    unpack_bits({bytes + bit / 8, whole_bytes}, bits.subspan(bit));
    for (bit += 8 * whole_bytes; bit < bits.size(); ++bit)
        bits[bit] = bytes[bit / 8] >> (7 - bit % 8) & 1;
}

void decide(const int8_t* values, std::span<uint8_t> bytes)
{
    const auto pack = [&](size_t byte, uint8_t* to) {
        const llrs reversed = reverse_eights(hn::LoadU(d8, values + 8 * byte));
        hn::StoreMaskBits(d8, hn::Gt(reversed, hn::Zero(d8)), to);
    };
    size_t byte = 0;
    for (; byte + vector_lanes / 8 <= bytes.size(); byte += vector_lanes / 8)
        pack(byte, &bytes[byte]);
    if (byte < bytes.size()) {
        uint8_t last[8];
        pack(byte, last);
        std::copy_n(last, bytes.size() - byte, &bytes[byte]);
    }
}

} // namespace gr::blindrx::fec::turbo::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::fec::turbo
{

HWY_EXPORT(read_rows);
HWY_EXPORT(write_rows);
HWY_EXPORT(copy_lanes);
HWY_EXPORT(permute);
HWY_EXPORT(weigh_ones);
HWY_EXPORT(decide);
HWY_EXPORT(unpack);

void read_rows(const int8_t* blocks, const lane_offsets& offsets, lane_set lanes, rows& to)
{
    HWY_DYNAMIC_DISPATCH(read_rows)(blocks, offsets, lanes, to);
}

void write_rows(const rows& from, lane_set lanes, const lane_offsets& offsets, int8_t* blocks)
{
    HWY_DYNAMIC_DISPATCH(write_rows)(from, lanes, offsets, blocks);
}

void copy_lanes(const rows& from, lane_set lanes, rows& to)
{
    HWY_DYNAMIC_DISPATCH(copy_lanes)(from, lanes, to);
}

void permute(const rows& from, const permutation& plan, lane_set lanes, rows& to)
{
    HWY_DYNAMIC_DISPATCH(permute)(from, plan, lanes, to);
}

bit_slices weigh_ones(const rows& llrs, const rows& weights, lane_set lanes)
{
    return HWY_DYNAMIC_DISPATCH(weigh_ones)(llrs, weights, lanes);
}

void decide(const int8_t* llrs, std::span<uint8_t> bytes)
{
    HWY_DYNAMIC_DISPATCH(decide)(llrs, bytes);
}

void unpack(const uint8_t* bytes, std::span<uint8_t> bits)
{
    HWY_DYNAMIC_DISPATCH(unpack)(bytes, bits);
}

} // namespace gr::blindrx::fec::turbo
#endif
