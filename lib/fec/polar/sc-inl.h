// Successive cancellation on saturating bytes. A batch has one word in each lane; a lone word lies
// along the lanes. Either way a node is a run of bytes whose halves are its two inputs, so both
// walk the tree with the same code, and give the same bits.

#if defined(BLINDRX_POLAR_SC_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BLINDRX_POLAR_SC_INL_H
#undef BLINDRX_POLAR_SC_INL_H
#else
#define BLINDRX_POLAR_SC_INL_H
#endif

#include "fec/polar/ops-inl.h"
#include "fec/polar/search.h"

#include <algorithm>
#include <bit>

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::fec::HWY_NAMESPACE
{

/// For each node of up to 64 positions whose hard decisions are usually right as they stand, its
/// frozen positions as bits. A designed code has few frozen positions only where errors are rare.
inline std::vector<uint64_t> quick_checks(const std::vector<node_kind>& tree)
{
    constexpr int most_frozen = 7;
    const size_t leaves = tree.size() / 2;
    std::vector<uint64_t> frozen(tree.size()), checks(leaves);
    for (size_t node = leaves; node < tree.size(); ++node)
        frozen[node] = tree[node] == node_kind::frozen;
    for (size_t size = 2; size <= 64; size *= 2)
        for (size_t node = leaves / size; node < 2 * leaves / size; ++node) {
            frozen[node] = frozen[2 * node] | frozen[2 * node + 1] << size / 2;
            if (std::popcount(frozen[node]) <= std::min<int>(most_frozen, size / 2))
                checks[node] = frozen[node];
        }
    return checks;
}

/// One pass over the tree, for `Words` words at once: 1 or a whole vector of them.
template <size_t Words>
class sc_walk
{
    using tag = std::conditional_t<Words == 1, narrow_tag, wide_tag>;
    using vec = hn::Vec<tag>;
    static constexpr size_t lanes = hn::MaxLanes(tag());
    /// Nodes of this many vectors or fewer stay in registers.
    static constexpr size_t held = Words == 64 ? 16 : 8, held_bytes = held * lanes;
    /// A shorter code is the first part of a longer one, whose other bits are known zeros.
    static constexpr size_t min_leaves = std::max(held_bytes / Words, narrow_bytes);

public:
    explicit sc_walk(const polar_code& code)
        : d_used(code.length() * Words), d_bytes(std::max(d_used, min_leaves * Words)),
          d_tree(decoding_tree(code, d_bytes / Words)), d_soft(2 * d_bytes),
          d_codeword(row_stride(d_bytes / 8))
    {
        if (Words == 1)
            d_checks = quick_checks(d_tree);
    }

    /// Where the words go: position by position, `Words` bytes each.
    int8_t* input() { return &d_soft[d_bytes]; }

    /// Must follow the input of all words.
    void begin()
    {
        std::fill(input() + d_used, input() + d_bytes, INT8_MAX);
        prepare_left(1, input(), d_bytes);
    }

    /// In place of `begin`, in pieces, while they are still in the cache: `count` positions from
    /// `first` in both halves of the input. A piece is an even number of vectors.
    HWY_INLINE void begin(size_t first, size_t count)
    {
        if (needs_left(1, d_bytes))
            check_halves(input() + first * Words, d_bytes / 2, count * Words,
                         &d_soft[d_bytes / 2 + first * Words]);
    }

    /// Returns the codewords: a bit for each byte of the input, as `StoreMaskBits` packs them.
    uint8_t* run()
    {
        in_memory(1, input(), d_bytes, d_codeword.data());
        return d_codeword.data();
    }

private:
    /// Decodes a node that is not frozen, and whose left child has its soft values already. Those
    /// of a left child of n bytes are at d_soft[n]; a right child's replace its parent's.
    void in_memory(size_t node, int8_t* soft, size_t bytes, uint8_t* bits)
    {
        if (bytes == held_bytes)
            return load_node(node, soft, bits);
        if (d_tree[node] == node_kind::info)
            return for_vectors(bytes, [=](size_t i) { store_signs(at(soft + i), bits + i / 8); });

        const size_t half = bytes / 2;
        int8_t *const a = soft, *const b = soft + half, *const left = &d_soft[half];
        uint8_t* const right_bits = bits + half / 8;
        if (d_tree[2 * node] == node_kind::frozen) {
            right_child(2 * node + 1, b, half, right_bits,
                        [=](size_t i) { return hn::SaturatedAdd(at(a + i), at(b + i)); });
            std::copy_n(right_bits, half / 8, bits);
            return;
        }
        prepare_left(2 * node, left, half);
        in_memory(2 * node, left, half, bits);
        if (d_tree[2 * node + 1] == node_kind::frozen) {
            std::fill_n(right_bits, half / 8, 0);
            return;
        }
        right_child(2 * node + 1, b, half, right_bits, [=](size_t i) {
            return bit_node(at(a + i), at(b + i), hn::LoadMaskBits(wide_tag(), bits + i / 8));
        });
        const hn::CappedTag<uint8_t, held_bytes / 8> d;
        for (size_t i = 0; i < half / 8; i += hn::Lanes(d))
            hn::Store(hn::Xor(hn::Load(d, bits + i), hn::Load(d, right_bits + i)), d, bits + i);
    }

    template <class Source>
    HWY_INLINE void right_child(size_t node, int8_t* soft, size_t bytes, uint8_t* bits,
                                const Source& source)
    {
        if (d_tree[node] == node_kind::info)
            return for_vectors(bytes, [=](size_t i) { store_signs(source(i), bits + i / 8); });
        fill(node, soft, bytes, source);
        in_memory(node, soft, bytes, bits);
    }

    bool needs_left(size_t node, size_t bytes) const
    {
        return bytes > held_bytes && d_tree[node] == node_kind::mixed &&
               d_tree[2 * node] != node_kind::frozen;
    }

    HWY_INLINE void prepare_left(size_t node, const int8_t* soft, size_t bytes)
    {
        if (needs_left(node, bytes))
            check_halves(soft, bytes / 2, bytes / 2, &d_soft[bytes / 2]);
    }

    static HWY_INLINE void check_halves(const int8_t* soft, size_t half, size_t bytes, int8_t* left)
    {
        for_vectors(
            bytes, [=](size_t i) { put(check_node(at(soft + i), at(soft + half + i)), left + i); });
    }

    /// Gives a node its soft values and does `prepare_left` in the same pass: loads and stores,
    /// not arithmetic, bound the speed of a batch.
    template <class Source>
    HWY_INLINE void fill(size_t node, int8_t* soft, size_t bytes, const Source& source)
    {
        if (!needs_left(node, bytes))
            return for_vectors(bytes, [=](size_t i) { put(source(i), soft + i); });
        const size_t half = bytes / 2;
        int8_t* const left = &d_soft[half];
        for_vectors(half, [=](size_t i) {
            const auto a = source(i), b = source(half + i);
            put(a, soft + i);
            put(b, soft + half + i);
            put(check_node(a, b), left + i);
        });
    }

    HWY_NOINLINE void load_node(size_t node, const int8_t* soft, uint8_t* bits) const
    {
        vec values[held];
#pragma GCC unroll 16
        for (size_t i = 0; i < held; ++i)
            values[i] = hn::Load(tag(), soft + i * lanes);
        in_registers<held>(node, values);
#pragma GCC unroll 16
        for (size_t i = 0; i < held; ++i)
            store_signs(values[i], bits + i * lanes / 8);
    }

    /// Turns the soft values of a node that is not frozen into its codeword, as sign bits.
    template <size_t Count>
    HWY_INLINE void in_registers(size_t node, vec* values) const
    {
        if constexpr (Count > 1) {
            if (d_tree[node] == node_kind::info || is_codeword<Count * lanes>(node, values))
                return;
            constexpr size_t half = Count / 2;
            vec left[half], *a = values, *b = values + half;
            if (d_tree[2 * node] != node_kind::frozen) {
                for (size_t i = 0; i < half; ++i)
                    left[i] = check_node(a[i], b[i]);
                in_registers<half>(2 * node, left);
                for (size_t i = 0; i < half; ++i)
                    b[i] = bit_node(a[i], b[i], is_one(left[i]));
            } else {
                std::fill_n(left, half, hn::Zero(tag()));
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
            if (d_tree[node] == node_kind::mixed)
                values[0] = in_vector(node, values[0]);
        }
    }

    HWY_NOINLINE vec in_vector(size_t node, vec soft) const
    {
        return in_lanes<lanes>(node, soft);
    }

    /// A node of `Size` positions repeats across the vector, and so does its codeword. Joining two
    /// halves then takes no shuffle.
    template <size_t Size>
    HWY_INLINE vec in_lanes(size_t node, vec soft) const
    {
        if constexpr (Size > 1) {
            if (d_tree[node] == node_kind::mixed && !is_codeword<Size>(node, &soft)) {
                const tag d;
                const vec index = hn::Iota(d, 0), half = hn::Set(d, Size / 2);
                const vec a = hn::TableLookupBytes(soft, hn::AndNot(half, index));
                const vec b = hn::TableLookupBytes(soft, hn::Or(half, index));
                vec left = hn::Zero(d), right = hn::SaturatedAdd(a, b);
                if (d_tree[2 * node] != node_kind::frozen) {
                    left = in_lanes<Size / 2>(2 * node, check_node(a, b));
                    right = bit_node(a, b, is_one(left));
                }
                right = d_tree[2 * node + 1] == node_kind::frozen
                            ? hn::Zero(d)
                            : in_lanes<Size / 2>(2 * node + 1, right);
                const vec in_first_half = hn::VecFromMask(d, hn::Not(hn::TestBit(index, half)));
                return hn::Xor(right, hn::And(left, in_first_half));
            }
        }
        return soft;
    }

    /// Whether a lone word's hard decisions are a codeword of the node, with no tie among them.
    /// The search would then give just those. Its steps wait for each other, but the processor
    /// guesses this answer and goes on at once.
    template <size_t Size>
    HWY_INLINE bool is_codeword(size_t node, const vec* values) const
    {
        if constexpr (Words > 1 || Size < 4 || Size > 64) {
            return false;
        } else {
            if (!d_checks[node])
                return false;
            uint64_t bits = 0, ties = 0;
            for (size_t i = 0; i * lanes < Size; ++i) {
                bits |= as_bits(is_one(values[i])) << i * lanes;
                ties |= as_bits(hn::Eq(values[i], hn::Zero(tag())));
            }
#pragma GCC unroll 6
            for (size_t step = 1; step < Size; step *= 2)
                bits ^= bits >> step & UINT64_MAX / ((uint64_t{1} << step) + 1);
            return ((bits & d_checks[node]) | ties) == 0;
        }
    }

    static HWY_INLINE uint64_t as_bits(hn::Mask<narrow_tag> mask)
    {
        uint16_t bits[4];
        hn::StoreMaskBits(narrow_tag(), mask, reinterpret_cast<uint8_t*>(bits));
        return bits[0];
    }

    static HWY_INLINE auto at(const int8_t* from)
    {
        auto loaded = hn::Load(wide_tag(), from);
#if HWY_TARGET <= HWY_AVX2
        // Or else GCC loads it again for each use.
        asm("" : "+v"(loaded.raw));
#endif
        return loaded;
    }
    static HWY_INLINE void put(hn::Vec<wide_tag> v, int8_t* to)
    {
        hn::Store(v, wide_tag(), to);
    }

    template <class V>
    static HWY_INLINE void store_signs(V soft, uint8_t* bits)
    {
        hn::StoreMaskBits(hn::DFromV<V>(), is_one(soft), bits);
    }

    template <class Step>
    static HWY_INLINE void for_vectors(size_t bytes, const Step& step)
    {
        for (size_t i = 0; i < bytes; i += 2 * wide_bytes) {
            step(i);
            step(i + wide_bytes);
        }
    }

    size_t d_used, d_bytes;
    std::vector<node_kind> d_tree;
    std::vector<uint64_t> d_checks;
    aligned_vector<int8_t> d_soft;
    aligned_vector<uint8_t> d_codeword;
};

} // namespace gr::blindrx::fec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
