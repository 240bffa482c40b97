#include "polar_rows.h"

#include <gnuradio/blindrx/fec/polar_code.h>
#include <gnuradio/blindrx/fec/quantize.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fec/polar_rows.cc"
#include <hwy/foreach_target.h>

#include "fec/polar_ops-inl.h"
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

constexpr auto reversed_bytes = [] {
    std::array<uint8_t, 256> table{};
    for (int byte = 1; byte < 256; ++byte)
        table[byte] = table[byte / 2] / 2 + byte % 2 * 128;
    return table;
}();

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

void unpack_row(const uint8_t* row, std::span<uint8_t> bits)
{
    const auto d = wide_bits;
    const hn::Repartition<uint64_t, wide_tag> eights;
    const auto byte_of_lane = hn::ShiftRight<3>(hn::Iota(d, 0));
    const auto bit_of_lane = hn::BitCast(d, hn::Set(eights, 0x0102040810204080));
    const auto unpack = [&](size_t first, uint8_t* to) {
        uint64_t bytes;
        std::memcpy(&bytes, row + first / 8, sizeof(bytes));
        const auto spread =
            hn::TableLookupBytes(hn::BitCast(d, hn::Set(eights, bytes)), byte_of_lane);
        hn::StoreU(hn::Min(hn::And(spread, bit_of_lane), hn::Set(d, 1)), d, to);
    };
    size_t first = 0;
    for (; first + wide_bytes <= bits.size(); first += wide_bytes)
        unpack(first, &bits[first]);
    if (first < bits.size()) {
        uint8_t rest[wide_bytes];
        unpack(first, rest);
        std::copy_n(rest, bits.size() - first, &bits[first]);
    }
}

uint32_t crc_of_row(const crc& check, std::span<const uint8_t> row)
{
    uint8_t bytes[polar_code::max_length / 8 + 8];
    pack_row(reinterpret_cast<const int8_t*>(row.data()), row.size(), bytes);
    const size_t whole = row.size() / 8;
    return check.of_bits(row.subspan(8 * whole), check.of_bytes({bytes, whole}));
}

/// Whether the mean magnitude exceeds `limit` even without the values at full scale, which may
/// mark known bits. It does if there are no others.
bool mean_exceeds(const int8_t* row, size_t length, int known, int total, float limit)
{
    const wide_tag d;
    int certain = 0;
    for (size_t i = 0; i < length; i += wide_bytes)
        certain += hn::CountTrue(d, hn::Eq(magnitude(hn::Load(d, row + i)), hn::Set(d, INT8_MAX)));
    return total - INT8_MAX * certain >= limit * float(known - certain);
}

int condition_row(std::span<const int8_t> soft, const uint8_t* coset, float mean, int8_t* row)
{
    const wide_tag d;
    const int8_t* from = soft.data();
    if (soft.size() < wide_bytes) {
        const auto used = hn::FirstN(d, soft.size());
        std::memmove(row, from, soft.size());
        hn::Store(hn::IfThenElseZero(used, hn::Load(d, row)), d, row);
        from = row;
    }
    const hn::Repartition<uint64_t, wide_tag> totals;
    auto sums = hn::Zero(totals);
    int known = 0;
    for (size_t i = 0; i < soft.size(); i += wide_bytes) {
        const auto value = hn::LoadU(d, from + i);
        const auto flipped = hn::Ne(hn::BitCast(d, hn::LoadU(wide_bits, coset + i)), hn::Zero(d));
        hn::Store(hn::IfThenElse(flipped, value, negate(value)), d, row + i);
        known += hn::CountTrue(d, hn::Ne(value, hn::Zero(d)));
        sums += hn::SumsOf8(hn::BitCast(wide_bits, hn::Abs(value)));
    }
    const auto total = static_cast<int>(hn::GetLane(hn::SumOfLanes(totals, sums)));
    const float limit = 1.5f * mean;
    if (total > limit * float(known) && mean_exceeds(row, soft.size(), known, total, limit))
        quantize(std::span<const int8_t>(row, soft.size()), mean, INT8_MAX, {row, soft.size()});
    return known;
}

} // namespace gr::blindrx::fec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::fec
{

HWY_EXPORT(transform_row);
HWY_EXPORT(reverse_row);
HWY_EXPORT(spread_row);
HWY_EXPORT(unpack_row);
HWY_EXPORT(crc_of_row);
HWY_EXPORT(condition_row);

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

void unpack_row(const uint8_t* row, std::span<uint8_t> bits)
{
    HWY_DYNAMIC_DISPATCH(unpack_row)(row, bits);
}

uint32_t crc_of_row(const crc& check, std::span<const uint8_t> row)
{
    return HWY_DYNAMIC_DISPATCH(crc_of_row)(check, row);
}

int condition_row(std::span<const int8_t> soft, const uint8_t* coset, float mean, int8_t* row)
{
    return HWY_DYNAMIC_DISPATCH(condition_row)(soft, coset, mean, row);
}

} // namespace gr::blindrx::fec
#endif
