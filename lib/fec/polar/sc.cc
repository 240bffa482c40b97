// Moves words into and out of the layouts that successive cancellation works in.
#include "fec/polar/rows.h"
#include "fec/polar/search.h"

#include <algorithm>
#include <array>
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fec/polar/sc.cc"
#include <hwy/foreach_target.h>

#include "fec/polar/sc-inl.h"
#include "simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::fec::HWY_NAMESPACE
{

namespace simd = gr::blindrx::simd::HWY_NAMESPACE;

/// The information positions among 16 adjacent ones, as the shuffle that brings them together.
struct info_run {
    std::array<int8_t, narrow_bytes> shuffle;
    int first, count;
};

std::vector<info_run> info_runs(const polar_code& code)
{
    std::vector<info_run> runs;
    for (const int position : code.message_positions()) {
        const int within = position % int{narrow_bytes};
        if (runs.empty() || runs.back().first != position - within)
            runs.push_back({{}, position - within, 0});
        runs.back().shuffle[runs.back().count++] = within;
    }
    return runs;
}

/// The position in x of each bit of a word as sent, padded to a whole vector.
std::vector<int> sent_positions(const polar_code& code)
{
    std::vector<int> positions(round_up(code.length(), wide_bytes));
    std::iota(positions.begin(), positions.end(), 0);
    for (int j = 1; code.bit_reversed() && j < code.length(); ++j)
        positions[j] = positions[j / 2] / 2 + j % 2 * code.length() / 2;
    return positions;
}

class sc_search final : public polar_search
{
public:
    explicit sc_search(const polar_code& code)
        : d_code(code), d_length(code.length()), d_info_bytes(info_bytes(code)), d_lone(code),
          d_batch(code), d_sent(sent_positions(code)), d_positions(code.message_positions()),
          d_runs(info_runs(code)), d_row(row_stride(d_length)), d_message(row_stride(d_length))
    {
        d_positions.resize(round_up(d_positions.size(), 8 * tile));
    }

    int width() const override { return wide_bytes; }

    void decode(const int8_t* soft, int count, uint8_t* info) override
    {
        if (count >= smallest_batch()) {
            load_batch(soft, count);
            return store_batch(d_batch.run(), info);
        }
        for (int word = 0; word < count; ++word)
            decode_lone(soft + word * d_length, info + word * row_stride(d_info_bytes));
    }

private:
    static constexpr size_t tile = simd::tile_columns<wide_tag>;

    /// Fewer words than this are faster one by one. A batch of long words leaves the cache.
    int smallest_batch() const { return static_cast<int>(8 + d_length * wide_bytes / 65536); }

    void decode_lone(const int8_t* soft, uint8_t* info)
    {
        int8_t* const row = d_row.data();
        search_row(d_code, soft, d_lone.input(), row);
        d_lone.begin();
        const uint8_t* codeword = d_lone.run();
        const wide_tag d;
        for (size_t i = 0, end = d_length; i < end; i += wide_bytes)
            hn::Store(hn::VecFromMask(d, hn::LoadMaskBits(d, codeword + i / 8)), d, row + i);
        if (!d_code.systematic())
            transform_bytes<1>(row, d_length);

        const narrow_tag narrow;
        int8_t* next = d_message.data();
        for (const info_run& run : d_runs) {
            const auto shuffle = hn::LoadU(narrow, run.shuffle.data());
            hn::StoreU(hn::TableLookupBytes(hn::Load(narrow, row + run.first), shuffle), narrow,
                       next);
            next += run.count;
        }
        pack_row(d_message.data(), d_code.info_bits(), info);
    }

    void load_batch(const int8_t* soft, size_t count)
    {
        const size_t half = d_length / 2;
        if (d_code.bit_reversed() || half < wide_bytes) {
            for (size_t first = 0; first < d_length; first += wide_bytes)
                load_square(soft, count, first);
            return d_batch.begin();
        }
        for (size_t first = 0; first < half; first += wide_bytes) {
            load_square(soft, count, first);
            load_square(soft, count, half + first);
            d_batch.begin(first, wide_bytes);
        }
    }

    /// Rows pass through a square of whole vectors, so that each cache line is fetched once, and
    /// the narrow loads of the transposition have fixed addresses.
    HWY_NOINLINE void load_square(const int8_t* soft, size_t count, size_t first)
    {
        constexpr size_t side = wide_bytes;
        const wide_tag d;
        const size_t length = d_length;
        const int* const positions = &d_sent[first];
        int8_t* const input = d_batch.input();
        const auto coset = ones_at(&d_code.coset()[first]);
        alignas(vector_bytes) int8_t square[side][side];
#pragma GCC unroll 4
        for (size_t row = 0; row < count; ++row)
            hn::Store(search_sign(hn::LoadU(d, soft + row * length + first), coset), d,
                      square[row]);
        for (size_t row = count; row < side; ++row)
            hn::Store(hn::Zero(d), d, square[row]);
        for (size_t column = 0; column < std::min(side, length); column += tile) {
            hn::Vec<wide_tag> columns[tile];
            simd::rows_to_lanes(
                d, [&](size_t row) { return &square[row][column]; }, columns);
            for (size_t i = 0; i < tile; ++i)
                hn::Store(columns[i], d, input + positions[column + i] * side);
        }
    }

    /// Packs while the words are still in lanes, which leaves an eighth to transpose.
    HWY_NOINLINE void store_batch(uint8_t* bits, uint8_t* info) const
    {
        constexpr size_t position_bytes = wide_bytes / 8;
        if (!d_code.systematic())
            transform_bytes<position_bytes>(reinterpret_cast<int8_t*>(bits),
                                            d_length * position_bytes);
        const hn::RebindToUnsigned<wide_tag> d;
        const size_t stride = row_stride(d_info_bytes);
        const int* position = d_positions.data();
        for (size_t first = 0, end = d_info_bytes; first < end; first += tile) {
            hn::Vec<decltype(d)> columns[tile];
            for (auto& column : columns) {
                auto byte = hn::Zero(d);
                for (int bit = 7; bit >= 0; --bit) {
                    const auto ones = hn::LoadMaskBits(d, bits + *position++ * position_bytes);
                    byte = hn::Or(byte, hn::IfThenElseZero(ones, hn::Set(d, 1 << bit)));
                }
                column = byte;
            }
            simd::lanes_to_rows(d, columns,
                                [=](size_t row) { return info + row * stride + first; });
        }
    }

    const polar_code& d_code;
    size_t d_length, d_info_bytes;
    sc_walk<1> d_lone;
    sc_walk<wide_bytes> d_batch;
    std::vector<int> d_sent;
    /// The message positions, padded to whole tiles.
    std::vector<int> d_positions;
    std::vector<info_run> d_runs;
    aligned_vector<int8_t> d_row, d_message;
};

std::unique_ptr<polar_search> make_sc_search(const polar_code& code)
{
    return std::make_unique<sc_search>(code);
}

} // namespace gr::blindrx::fec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::fec
{

HWY_EXPORT(make_sc_search);

std::unique_ptr<polar_search> make_sc_search(const polar_code& code)
{
    return HWY_DYNAMIC_DISPATCH(make_sc_search)(code);
}

} // namespace gr::blindrx::fec
#endif
