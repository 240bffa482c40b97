#include "fec/polar/rows.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fec/polar/rows.cc"
#include <hwy/foreach_target.h>

#include "fec/polar/ops-inl.h"
#include "simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::fec::HWY_NAMESPACE
{

constexpr hn::ScalableTag<uint8_t> wide_bits;
constexpr hn::Full128<uint8_t> narrow_bits;

void transform_row(uint8_t* row, size_t length)
{
    transform_bytes<1>(reinterpret_cast<int8_t*>(row), length);
}

/// Reversing an index swaps its top and bottom four bits, which transposes a 16 x 16 tile.
void reverse_row(const uint8_t* row, size_t length, uint8_t* out)
{
    constexpr size_t side = narrow_bytes;
    const size_t tiles = length / (side * side), stride = length / side;
    const int unused_bits = 8 - std::countr_zero(tiles == 0 ? length : tiles);
    if (tiles == 0)
        for (size_t i = 0; i < length; ++i)
            out[i] = row[reversed_bytes[i] >> unused_bits];
    for (size_t tile = 0; tile < tiles; ++tile) {
        const uint8_t* from = row + side * (reversed_bytes[tile] >> unused_bits);
        hn::Vec<decltype(narrow_bits)> columns[side];
        simd::HWY_NAMESPACE::rows_to_lanes(
            narrow_bits, [=](size_t i) { return from + stride * reversed_bytes[side * i]; },
            columns);
#pragma GCC unroll 16
        for (size_t i = 0; i < side; ++i)
            hn::StoreU(columns[i], narrow_bits,
                       out + side * tile + stride * reversed_bytes[side * i]);
    }
}

void spread_row(const uint8_t* bits, const uint8_t* plan, size_t length, uint8_t* row)
{
    const auto d = narrow_bits;
    for (size_t i = 0; i < length; i += narrow_bytes) {
        const auto source = hn::LoadU(d, plan + i);
        hn::Store(hn::TableLookupBytesOr0(hn::LoadU(d, bits), source), d, row + i);
        bits += hn::CountTrue(d, hn::Ne(source, hn::Set(d, not_spread)));
    }
}

void unpack_rows(const uint8_t* rows, size_t stride, size_t size, std::span<uint8_t> bits)
{
    const auto d = wide_bits;
    const hn::Repartition<uint64_t, wide_tag> eights;
    const auto byte_of_lane = hn::ShiftRight<3>(hn::Iota(d, 0));
    const auto bit_of_lane = hn::BitCast(d, hn::Set(eights, 0x0102040810204080));
    const auto unpack = [&](const uint8_t* from, uint8_t* to) {
        uint64_t bytes;
        std::memcpy(&bytes, from, sizeof(bytes));
        const auto spread =
            hn::TableLookupBytes(hn::BitCast(d, hn::Set(eights, bytes)), byte_of_lane);
        hn::StoreU(hn::Min(hn::And(spread, bit_of_lane), hn::Set(d, 1)), d, to);
    };
    // A word's last vector spills into the next word, which is written later.
    for (size_t start = 0; start < bits.size(); start += size, rows += stride)
        for (size_t first = 0; first < size; first += wide_bytes) {
            const size_t room = bits.size() - start - first;
            if (room >= wide_bytes) [[likely]] {
                unpack(rows + first / 8, &bits[start + first]);
            } else {
                uint8_t rest[wide_bytes];
                unpack(rows + first / 8, rest);
                std::copy_n(rest, room, &bits[start + first]);
            }
        }
}

uint32_t crc_of_row(const crc& check, std::span<const uint8_t> row)
{
    uint8_t bytes[polar_code::max_length / 8 + 8];
    pack_row(reinterpret_cast<const int8_t*>(row.data()), row.size(), bytes);
    const size_t whole = row.size() / 8;
    return check.of_bits(row.subspan(8 * whole), check.of_bytes({bytes, whole}));
}

void search_row(const polar_code& code, const int8_t* word, int8_t* row, int8_t* spare)
{
    const wide_tag d;
    const std::span<const uint8_t> coset = code.coset();
    int8_t* const as_sent = code.bit_reversed() ? spare : row;
    for (size_t i = 0; i < coset.size(); i += wide_bytes)
        hn::Store(search_sign(hn::LoadU(d, word + i), ones_at(&coset[i])), d, as_sent + i);
    if (code.bit_reversed())
        reverse_row(reinterpret_cast<uint8_t*>(spare), coset.size(),
                    reinterpret_cast<uint8_t*>(row));
}

} // namespace gr::blindrx::fec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::fec
{

HWY_EXPORT(transform_row);
HWY_EXPORT(reverse_row);
HWY_EXPORT(spread_row);
HWY_EXPORT(unpack_rows);
HWY_EXPORT(crc_of_row);
HWY_EXPORT(search_row);

void transform_row(uint8_t* row, size_t length)
{
    HWY_DYNAMIC_DISPATCH(transform_row)(row, length);
}

void reverse_row(const uint8_t* row, size_t length, uint8_t* out)
{
    HWY_DYNAMIC_DISPATCH(reverse_row)(row, length, out);
}

void spread_row(const uint8_t* bits, const uint8_t* plan, size_t length, uint8_t* row)
{
    HWY_DYNAMIC_DISPATCH(spread_row)(bits, plan, length, row);
}

void unpack_rows(const uint8_t* rows, size_t stride, size_t size, std::span<uint8_t> bits)
{
    HWY_DYNAMIC_DISPATCH(unpack_rows)(rows, stride, size, bits);
}

uint32_t crc_of_row(const crc& check, std::span<const uint8_t> row)
{
    return HWY_DYNAMIC_DISPATCH(crc_of_row)(check, row);
}

void search_row(const polar_code& code, const int8_t* word, int8_t* row, int8_t* spare)
{
    HWY_DYNAMIC_DISPATCH(search_row)(code, word, row, spare);
}

} // namespace gr::blindrx::fec
#endif
