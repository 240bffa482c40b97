// Successive cancellation on saturating bytes. A batch has one word in each lane; a lone word lies
// along the lanes. Either way a node is a run of bytes whose halves are its two inputs, so both
// walk the tree with the same code, and give the same bits.
#include "polar_search.h"

#include <algorithm>
#include <cstring>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fec/polar_sc.cc"
#include <hwy/foreach_target.h>

#include "fec/polar_ops-inl.h"
#include "simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::fec::HWY_NAMESPACE
{

namespace simd = gr::blindrx::simd::HWY_NAMESPACE;

/// One pass over the tree, for `Words` words at once: 1 or a whole vector of them.
template <size_t Words>
class sc_walk
{
    using tag = std::conditional_t<Words == 1, narrow_tag, wide_tag>;
    using vec = hn::Vec<tag>;
    static constexpr size_t lanes = hn::MaxLanes(tag());
    /// Nodes of this many vectors or fewer stay in registers.
    static constexpr size_t held = 8;
    /// A shorter code is the first part of a longer one, whose other bits are known zeros.
    static constexpr size_t min_leaves = std::max(held * lanes / Words, narrow_bytes);

public:
    explicit sc_walk(const polar_code& code)
        : d_code(code), d_leaves(std::max<size_t>(code.length(), min_leaves)),
          d_tree(decoding_tree(code, d_leaves)), d_soft(2 * d_leaves * Words),
          d_sums(d_leaves * Words), d_info(d_leaves * Words + narrow_bytes)
    {
    }

    /// Where the words go: position by position, `Words` bytes each.
    int8_t* input() { return &d_soft[d_leaves * Words]; }

    /// Returns the information bits in the same layout, as sign bits.
    const int8_t* run()
    {
        std::fill(input() + d_code.length() * Words, input() + d_leaves * Words, INT8_MAX);
        d_next = d_info.data();
        in_memory(1, d_leaves * Words, d_sums.data());
        if (d_code.systematic()) {
            int8_t* out = d_info.data();
            for (const int position : d_code.info_positions())
                out = std::copy_n(&d_sums[position * Words], Words, out);
        }
        return d_info.data();
    }

private:
    /// A node of b bytes has its soft values at d_soft[b]. It leaves its codeword in `sums`, and
    /// appends its information bits at d_next.
    void in_memory(size_t node, size_t bytes, int8_t* sums)
    {
        const size_t half = bytes / 2;
        int8_t* const child = &d_soft[half];
        const int8_t *a = child + half, *b = a + half;
        if (bytes == held * lanes)
            return load_node(node, a, sums);
        if (d_tree[node] == node_kind::info)
            return decide(a, bytes, sums);

        const wide_tag d;
        if (d_tree[2 * node] == node_kind::frozen) {
            for (size_t i = 0; i < half; i += wide_bytes)
                hn::Store(hn::SaturatedAdd(hn::Load(d, a + i), hn::Load(d, b + i)), d, child + i);
            in_memory(2 * node + 1, half, sums + half);
            std::memcpy(sums, sums + half, half);
            return;
        }
        for (size_t i = 0; i < half; i += wide_bytes)
            hn::Store(check_node(hn::Load(d, a + i), hn::Load(d, b + i)), d, child + i);
        in_memory(2 * node, half, sums);
        if (d_tree[2 * node + 1] == node_kind::frozen) {
            std::memset(sums + half, 0, half);
            return;
        }
        for (size_t i = 0; i < half; i += wide_bytes)
            hn::Store(bit_node(hn::Load(d, a + i), hn::Load(d, b + i), hn::Load(d, sums + i)), d,
                      child + i);
        in_memory(2 * node + 1, half, sums + half);
        xor_into(d, sums, sums + half, half);
    }

    /// With nothing frozen, the signs are the codeword.
    void decide(const int8_t* soft, size_t bytes, int8_t* sums)
    {
        int8_t* const info = std::exchange(d_next, d_next + bytes);
        std::memcpy(sums, soft, bytes);
        for (size_t i = 0; i < bytes; i += wide_bytes)
            hn::StoreU(transform_within<lanes / Words>(hn::Load(wide_tag(), soft + i)), wide_tag(),
                       info + i);
        transform_across(info, bytes, lanes);
    }

    HWY_NOINLINE void load_node(size_t node, const int8_t* soft, int8_t* sums)
    {
        vec values[held];
#pragma GCC unroll 8
        for (size_t i = 0; i < held; ++i)
            values[i] = hn::Load(tag(), soft + i * lanes);
        in_registers<held>(node, values);
#pragma GCC unroll 8
        for (size_t i = 0; i < held; ++i)
            hn::Store(values[i], tag(), sums + i * lanes);
    }

    /// Turns the soft values of a node that is not frozen into its codeword.
    template <size_t Count>
    HWY_INLINE void in_registers(size_t node, vec* values)
    {
        if (d_tree[node] == node_kind::info) {
            append<Count>(values);
        } else if constexpr (Count > 1) {
            constexpr size_t half = Count / 2;
            vec left[half] = {}, *a = values, *b = values + half;
            if (d_tree[2 * node] != node_kind::frozen) {
                for (size_t i = 0; i < half; ++i)
                    left[i] = check_node(a[i], b[i]);
                in_registers<half>(2 * node, left);
                for (size_t i = 0; i < half; ++i)
                    b[i] = bit_node(a[i], b[i], left[i]);
            } else {
                for (size_t i = 0; i < half; ++i)
                    b[i] = hn::SaturatedAdd(a[i], b[i]);
            }
            if (d_tree[2 * node + 1] != node_kind::frozen)
                in_registers<half>(2 * node + 1, b);
            else
                std::fill_n(b, half, hn::Zero(tag()));
            for (size_t i = 0; i < half; ++i)
                a[i] = hn::Xor(left[i], b[i]);
        } else if constexpr (Words == 1) {
            values[0] = in_vector(node, values[0]);
        }
    }

    template <size_t Count>
    HWY_INLINE void append(const vec* codeword)
    {
        vec bits[Count];
        for (size_t i = 0; i < Count; ++i)
            bits[i] = transform_within<lanes / Words>(codeword[i]);
#pragma GCC unroll 3
        for (size_t step = 1; step < Count; step *= 2)
#pragma GCC unroll 8
            for (size_t i = 0; i < Count; ++i)
                if (!(i & step))
                    bits[i] = hn::Xor(bits[i], bits[i | step]);
        int8_t* const info = std::exchange(d_next, d_next + Count * lanes);
        for (size_t i = 0; i < Count; ++i)
            hn::StoreU(bits[i], tag(), info + i * lanes);
    }

    HWY_NOINLINE vec in_vector(size_t node, vec soft)
    {
        return in_lanes<lanes>(node, soft);
    }

    /// A node of `Size` positions repeats across the vector, and so does its codeword. Joining two
    /// halves then takes no shuffle.
    template <size_t Size>
    HWY_INLINE vec in_lanes(size_t node, vec soft)
    {
        const tag d;
        if constexpr (Size > 1) {
            if (d_tree[node] == node_kind::mixed) {
                const vec index = hn::Iota(d, 0), half = hn::Set(d, Size / 2);
                const vec a = hn::TableLookupBytes(soft, hn::AndNot(half, index));
                const vec b = hn::TableLookupBytes(soft, hn::Or(half, index));
                vec left = hn::Zero(d), right = hn::SaturatedAdd(a, b);
                if (d_tree[2 * node] != node_kind::frozen) {
                    left = in_lanes<Size / 2>(2 * node, check_node(a, b));
                    right = bit_node(a, b, left);
                }
                right = d_tree[2 * node + 1] == node_kind::frozen
                            ? hn::Zero(d)
                            : in_lanes<Size / 2>(2 * node + 1, right);
                const vec in_first_half = hn::VecFromMask(d, hn::Not(hn::TestBit(index, half)));
                return hn::Xor(right, hn::And(left, in_first_half));
            }
        }
        hn::StoreU(transform_within<Size>(soft), d, std::exchange(d_next, d_next + Size));
        return soft;
    }

    const polar_code& d_code;
    size_t d_leaves;
    std::vector<node_kind> d_tree;
    aligned_vector<int8_t> d_soft, d_sums, d_info;
    int8_t* d_next = nullptr;
};

class sc_search final : public polar_search
{
public:
    explicit sc_search(const polar_code& code)
        : d_length(code.length()), d_info_bits(code.info_bits()), d_lone(code), d_batch(code)
    {
    }

    int width() const override { return wide_bytes; }

    void decode(const int8_t* soft, int count, uint8_t* info) override
    {
        if (count >= smallest_batch)
            return decode_batch(soft, info);
        for (int word = 0; word < count; ++word)
            decode_lone(soft + word * row_stride(d_length), info + word * row_stride(d_info_bits));
    }

private:
    /// Fewer words than this are faster one by one.
    static constexpr int smallest_batch = 2 + wide_bytes / 16;
    static constexpr hn::RebindToUnsigned<wide_tag> bits_tag{};

    static auto sign_bits(const int8_t* values)
    {
        return hn::ShiftRight<7>(hn::BitCast(bits_tag, hn::Load(wide_tag(), values)));
    }

    void decode_lone(const int8_t* soft, uint8_t* info)
    {
        std::memcpy(d_lone.input(), soft, d_length);
        const int8_t* signs = d_lone.run();
        for (size_t i = 0; i < d_info_bits; i += wide_bytes)
            hn::Store(sign_bits(signs + i), bits_tag, info + i);
    }

    void decode_batch(const int8_t* soft, uint8_t* info)
    {
        constexpr size_t tile = simd::tile_columns<wide_tag>;
        const size_t soft_stride = row_stride(d_length), info_stride = row_stride(d_info_bits);
        int8_t* const input = d_batch.input();
        for (size_t first = 0, end = d_length; first < end; first += tile) {
            hn::Vec<wide_tag> columns[tile];
            simd::rows_to_lanes(
                wide_tag(), [=](size_t row) { return soft + row * soft_stride + first; }, columns);
            for (size_t i = 0; i < tile; ++i)
                hn::Store(columns[i], wide_tag(), input + (first + i) * wide_bytes);
        }
        const int8_t* signs = d_batch.run();
        for (size_t first = 0, end = d_info_bits; first < end; first += tile) {
            hn::Vec<decltype(bits_tag)> columns[tile];
            for (size_t i = 0; i < tile; ++i)
                columns[i] = sign_bits(signs + (first + i) * wide_bytes);
            simd::lanes_to_rows(bits_tag, columns,
                                [=](size_t row) { return info + row * info_stride + first; });
        }
    }

    size_t d_length, d_info_bits;
    sc_walk<1> d_lone;
    sc_walk<wide_bytes> d_batch;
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
