// List decoding by min-sum, with the paths of a few words side by side in the lanes.
//
// No path is ever copied. A node returns its origins: for each surviving path, the one that it came
// from. Its parent reads its own soft values through those origins. The two shortcuts, for nodes
// with everything or nothing frozen, keep exactly the paths that deciding bit by bit would keep.
#include "fec/polar/rows.h"
#include "fec/polar/search.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fec/polar/list.cc"
#include <hwy/foreach_target.h>

#include "fec/polar/ops-inl.h"
#include "fec/polar/paths-inl.h"
#include "simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::fec::HWY_NAMESPACE
{

template <int Groups, bool Parity>
class list_search final : public polar_search
{
    using list = paths<Groups>;
    /// Codewords are packed, this many positions to a lane with the first one highest.
    static constexpr int packed = 16;
    /// A sort key is a metric, above a bit for "against the soft value", above the path's number.
    static constexpr int against = Groups * group_paths, key_shift = std::bit_width(1U * against);
    static constexpr int max_metric = UINT16_MAX >> key_shift;

public:
    list_search(const polar_code& code, int list_size)
        : d_code(code), d_list_size(list_size), d_tree(decoding_tree(code, code.length())),
          d_soft(2 * size_t(code.length())), d_bits(round_up(code.length(), packed) / packed),
          d_rows((list_words + 1) * row_stride(code.length()))
    {
        for (int g = 0; g < Groups; ++g)
            d_floor[g] = hn::IfThenZeroElse(hn::Lt(path_numbers(g), all_paths(list_size)),
                                            all_paths(INT16_MAX));
    }

    int width() const override { return list_words; }

    void decode(const int8_t* soft, int count, uint8_t* info) override
    {
        load(soft, count);
        // All paths but the first start as copies that any real candidate displaces.
        for (int g = 0; g < Groups; ++g)
            d_metric[g] = hn::IfThenZeroElse(hn::Eq(path_numbers(g), all_paths(0)),
                                             hn::Max(d_floor[g], all_paths(max_metric)));
        d_sorted = true;
        d_parity = zero_paths<Groups>();
        decode_node(1, d_code.length(), d_bits.data());
        if (!d_code.systematic())
            transform_bits();

        list ranking = keys(d_metric, 0);
        sort_paths(ranking);
        for (int word = 0; word < count; ++word)
            choose(ranking, word, info + word * row_stride(info_bytes(d_code)));
    }

private:
    /// Spare lanes repeat the last word, so that they ask for no fork of their own.
    void load(const int8_t* soft, int count)
    {
        const int length = d_code.length();
        const size_t stride = row_stride(length);
        int8_t* const rows = d_rows.data();
        for (int word = 0; word < count; ++word)
            search_row(d_code, soft + word * length, rows + word * stride, rows + count * stride);
        list* const root = &d_soft[length];
        for (int first = 0; first < length; first += group_paths) {
            const auto row = [=](int byte) {
                return rows + std::min(byte / int{narrow_bytes}, count - 1) * stride + first;
            };
            const auto bytes = simd::HWY_NAMESPACE::load_blocks(wide_tag(), row, 0);
            for (int i = 0; i < group_paths; ++i) {
                const auto twice = hn::TableLookupBytes(bytes, hn::Set(wide_tag(), i));
                for (int g = 0; g < Groups; ++g)
                    root[first + i][g] = hn::ShiftRight<8>(hn::BitCast(path_tag(), twice));
            }
        }
    }

    /// A node of n positions has its soft values at d_soft[n]. Leaves the codewords in `bits`.
    HWY_INLINE list decode_node(int node, int size, list* bits)
    {
        const node_kind kind = d_tree[node];
        if (kind == node_kind::frozen)
            freeze(size, bits);
        else if (Parity && size == 1)
            return decode_with_parity(node - d_code.length(), kind, *bits);
        else if (kind == node_kind::info && needs_no_fork(size))
            decide(size, bits);
        else
            return size == 1 ? fork(*bits) : split(node, size / 2, bits);
        return own_origins<Groups>();
    }

    /// One bit of a code with parity-check bits, where each path keeps the sums that they take.
    list decode_with_parity(int position, node_kind kind, list& bits)
    {
        const int sum = position % polar_chain::parity_period;
        if (kind == node_kind::info) {
            const list origins = fork(bits), before = d_parity;
            for (int g = 0; g < Groups; ++g)
                d_parity[g] = hn::Xor(follow(before, origins[g]), shift_down(bits[g], sum));
            return origins;
        }
        // With the sum taken off the soft value, the bit is a frozen zero.
        list sums;
        for (int g = 0; g < Groups; ++g) {
            sums[g] = sign_bit(hn::ShiftLeftSame(d_parity[g], sum));
            d_soft[1][g] = hn::IfThenElse(is_one(sums[g]), negate(d_soft[1][g]), d_soft[1][g]);
        }
        freeze(1, &bits);
        bits = sums;
        return own_origins<Groups>();
    }

    HWY_NOINLINE list split(int node, int half, list* bits)
    {
        list* const child = &d_soft[half];
        const list *a = child + half, *b = a + half;
        for (int i = 0; i < half; ++i)
            for (int g = 0; g < Groups; ++g)
                child[i][g] = check_node(a[i][g], b[i][g]);
        const list left = decode_node(2 * node, half, bits);

        list sums = zero_paths<Groups>();
        for (int i = 0; i < half; ++i) {
            if (i % packed == 0)
                sums = bits[i / packed];
            const list first = a[i], second = b[i];
            for (int g = 0; g < Groups; ++g) {
                child[i][g] =
                    bit_node(follow(first, left[g]), follow(second, left[g]), is_one(sums[g]));
                sums[g] += sums[g];
            }
        }
        list short_bits;
        list* const right_bits = half < packed ? &short_bits : bits + half / packed;
        list origins = decode_node(2 * node + 1, half, right_bits);

        for (int i = 0; i * packed < half; ++i) {
            const list left_bits = bits[i];
            for (int g = 0; g < Groups; ++g)
                bits[i][g] = hn::Xor(follow(left_bits, origins[g]), right_bits[i][g]);
        }
        for (int g = 0; g < Groups; ++g) {
            if (half < packed)
                bits[0][g] = hn::Or(bits[0][g], shift_down(short_bits[g], half));
            origins[g] = follow(left, origins[g]);
        }
        return origins;
    }

    /// Each path pays for the soft values that speak for a 1.
    HWY_INLINE void freeze(int size, list* bits)
    {
        const list* soft = &d_soft[size];
        for (int first = 0; first < size; first += packed) {
            list metric = d_metric;
            for (int i = first; i < std::min(size, first + packed); ++i)
                for (int g = 0; g < Groups; ++g)
                    metric[g] = hn::SaturatedSub(metric[g], hn::Min(soft[i][g], all_paths(0)));
            const path_vec best = least(metric);
            for (int g = 0; g < Groups; ++g)
                d_metric[g] = hn::Max(metric[g] - best, d_floor[g]);
            bits[first / packed] = zero_paths<Groups>();
        }
        d_sorted = false;
    }

    /// Whether going against any soft value of the node would put any path below the last one.
    HWY_INLINE bool needs_no_fork(int size) const
    {
        if (!d_sorted)
            return false;
        const path_vec last = follow(d_metric, as_origins(all_paths(d_list_size - 1)));
        path_vec cheapest = all_paths(INT16_MAX);
        for (int g = 0; g < Groups; ++g) {
            path_vec weakest = all_paths(INT16_MAX);
            for (int i = 0; i < size; ++i)
                weakest = hn::Min(weakest, magnitude(d_soft[size + i][g]));
            cheapest = hn::Min(cheapest, hn::SaturatedAdd(d_metric[g], weakest));
        }
        return hn::AllTrue(path_tag(), hn::Gt(cheapest, last));
    }

    HWY_INLINE void decide(int size, list* bits) const
    {
        const list* soft = &d_soft[size];
        for (int first = 0; first < size; first += packed)
            for (int g = 0; g < Groups; ++g) {
                path_vec signs = all_paths(0);
                for (int i = std::min(size, first + packed) - 1; i >= first; --i)
                    signs = hn::Or(shift_down(signs, 1), sign_bit(soft[i][g]));
                bits[first / packed][g] = signs;
            }
    }

    /// Tries both values of one information bit on every path, and keeps the best in order.
    HWY_INLINE list fork(list& bits)
    {
        const list soft = d_soft[1];
        list penalised, origins;
        for (int g = 0; g < Groups; ++g)
            penalised[g] = hn::SaturatedAdd(d_metric[g], magnitude(soft[g]));
        list agreeing = keys(d_metric, 0), opposing = keys(penalised, against);
        if (!d_sorted)
            sort_paths(agreeing);
        sort_paths(opposing);
        const list kept = best_of(agreeing, opposing);
        for (int g = 0; g < Groups; ++g) {
            origins[g] = as_origins(hn::And(kept[g], all_paths(against - 1)));
            const path_vec flipped = hn::ShiftLeft<16 - key_shift>(kept[g]);
            bits[g] = sign_bit(hn::Xor(follow(soft, origins[g]), flipped));
            d_metric[g] = hn::Max(shift_down(flip_top(kept[g]), key_shift), d_floor[g]);
        }
        d_sorted = true;
        return origins;
    }

    /// The top bit is flipped because not every target compares unsigned lanes.
    static HWY_INLINE list keys(list metric, int mark)
    {
        for (int g = 0; g < Groups; ++g)
            metric[g] = hn::Xor(hn::ShiftLeft<key_shift>(hn::Min(metric[g], all_paths(max_metric))),
                                flip_top(path_numbers(g) + all_paths(mark)));
        return metric;
    }

    /// From x back to u, on all paths.
    void transform_bits()
    {
        for (list& bits : d_bits)
            for (path_vec& v : bits.group) {
                v = hn::Xor(v, hn::And(hn::ShiftLeft<1>(v), all_paths(0xAAAA)));
                v = hn::Xor(v, hn::And(hn::ShiftLeft<2>(v), all_paths(0xCCCC)));
                v = hn::Xor(v, hn::And(hn::ShiftLeft<4>(v), all_paths(0xF0F0)));
                v = hn::Xor(v, hn::ShiftLeft<8>(v));
            }
        transform_bytes<sizeof(list)>(reinterpret_cast<int8_t*>(d_bits.data()),
                                      d_bits.size() * sizeof(list));
    }

    /// The best path that passes the CRC, or else the best one.
    void choose(const list& ranking, int word, uint8_t* info) const
    {
        const auto read = [&](int rank) {
            const int path = lane(ranking, word, rank) % against;
            uint16_t chosen[polar_code::max_length / packed];
            for (size_t i = 0; i < d_bits.size(); ++i)
                chosen[i] = lane(d_bits[i], word, path);
            unsigned count = 0, latest = 0;
            for (const unsigned position : d_code.message_positions()) {
                latest = 2 * latest + (chosen[position / packed] >> (~position % packed) & 1);
                info[count++ / 8] = latest;
            }
            info[(count - 1) / 8] = latest << (-count % 8);
        };
        for (int rank = 0; rank < d_list_size; ++rank) {
            read(rank);
            if (crc_holds(d_code, info))
                return;
        }
        read(0);
    }

    static uint16_t lane(const list& values, int word, int path)
    {
        const auto* bytes = reinterpret_cast<const char*>(&values[path / group_paths]);
        uint16_t value;
        std::memcpy(&value, bytes + sizeof(value) * (word * group_paths + path % group_paths),
                    sizeof(value));
        return value;
    }

    static path_vec sign_bit(path_vec soft) { return hn::And(soft, all_paths(INT16_MIN)); }
    static path_vec flip_top(path_vec key) { return hn::Xor(key, all_paths(INT16_MIN)); }
    static path_vec shift_down(path_vec bits, int count)
    {
        const hn::RebindToUnsigned<path_tag> d;
        return hn::BitCast(path_tag(), hn::ShiftRightSame(hn::BitCast(d, bits), count));
    }

    /// The penalty of each path beyond the best one's.
    list d_metric = zero_paths<Groups>();
    /// Holds the metric of the lanes beyond the list size at its highest.
    list d_floor = zero_paths<Groups>();
    /// From the top bit down, the sums of the information bits so far at positions 0, 1... modulo
    /// the parity period.
    list d_parity = zero_paths<Groups>();
    const polar_code& d_code;
    int d_list_size;
    /// Whether the metrics are in order. That depends on the code alone, never on the words.
    bool d_sorted = true;
    std::vector<node_kind> d_tree;
    aligned_vector<list> d_soft, d_bits;
    aligned_vector<int8_t> d_rows;
};

template <int Groups>
std::unique_ptr<polar_search> make_list_of(const polar_code& code, int list_size)
{
    if (code.chain().parity_positions.empty())
        return std::make_unique<list_search<Groups, false>>(code, list_size);
    return std::make_unique<list_search<Groups, true>>(code, list_size);
}

std::unique_ptr<polar_search> make_list_search(const polar_code& code, int list_size)
{
    if (list_size <= group_paths)
        return make_list_of<1>(code, list_size);
    if (list_size <= 2 * group_paths)
        return make_list_of<2>(code, list_size);
    return make_list_of<4>(code, list_size);
}

} // namespace gr::blindrx::fec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::fec
{

HWY_EXPORT(make_list_search);

std::unique_ptr<polar_search> make_list_search(const polar_code& code, int list_size)
{
    return HWY_DYNAMIC_DISPATCH(make_list_search)(code, list_size);
}

} // namespace gr::blindrx::fec
#endif
