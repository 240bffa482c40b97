// One 16-bit value for each path of a list. A word's paths fill one 128-bit block in each of
// `Groups` vectors, so every shuffle stays within a block, and wider vectors hold more words.

#if defined(BLINDRX_POLAR_PATHS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BLINDRX_POLAR_PATHS_INL_H
#undef BLINDRX_POLAR_PATHS_INL_H
#else
#define BLINDRX_POLAR_PATHS_INL_H
#endif

#include <hwy/highway.h>

#include <bit>

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::fec::HWY_NAMESPACE
{

namespace hn = hwy::HWY_NAMESPACE;

using path_tag = hn::ScalableTag<int16_t>;
using path_vec = hn::Vec<path_tag>;
constexpr int group_paths = 8;
constexpr int list_words = hn::MaxLanes(path_tag()) / group_paths;

template <int Groups>
struct paths {
    path_vec group[Groups];
    path_vec& operator[](int index) { return group[index]; }
    const path_vec& operator[](int index) const { return group[index]; }
};

HWY_INLINE path_vec all_paths(int value)
{
    return hn::Set(path_tag(), static_cast<int16_t>(value));
}

/// Braces would not do: on NEON a vector's default constructor leaves its lanes as they are.
template <int Groups>
HWY_INLINE paths<Groups> zero_paths()
{
    paths<Groups> zeros;
    for (int g = 0; g < Groups; ++g)
        zeros[g] = all_paths(0);
    return zeros;
}

HWY_INLINE path_vec path_numbers(int group)
{
    return hn::And(hn::Iota(path_tag(), 0), all_paths(group_paths - 1)) +
           all_paths(group * group_paths);
}

/// Path numbers in the form that `follow` takes: the indices of each path's two bytes.
HWY_INLINE path_vec as_origins(path_vec numbers)
{
    return numbers * all_paths(0x0202) + all_paths(0x0100);
}

template <int Groups>
HWY_INLINE paths<Groups> own_origins()
{
    paths<Groups> origins;
    for (int g = 0; g < Groups; ++g)
        origins[g] = as_origins(path_numbers(g));
    return origins;
}

/// The value of the path that `origins` names, for each lane.
template <int Groups>
HWY_INLINE path_vec follow(const paths<Groups>& values, path_vec origins)
{
    const path_vec within = Groups == 1 ? origins : hn::And(origins, all_paths(0x0F0F));
    path_vec result = hn::TableLookupBytes(values[0], within);
    for (int g = 1; g < Groups; ++g)
        result = hn::IfThenElse(hn::Gt(origins, all_paths(g * 0x1010)),
                                hn::TableLookupBytes(values[g], within), result);
    return result;
}

/// What path p xor `Partner` holds, for the paths p of one group.
template <int Partner, int Groups>
HWY_INLINE path_vec partner_of(const paths<Groups>& values, int group)
{
    const path_vec other = values[group ^ (Partner / group_paths)];
    if constexpr (Partner % group_paths == 0)
        return other;
    else
        return hn::TableLookupBytes(
            other, as_origins(hn::Xor(path_numbers(0), all_paths(Partner % group_paths))));
}

/// Each word's least value, in all its lanes.
template <int Groups>
HWY_INLINE path_vec least(const paths<Groups>& values)
{
    paths<1> best{values[0]};
    for (int g = 1; g < Groups; ++g)
        best[0] = hn::Min(best[0], values[g]);
    best[0] = hn::Min(best[0], partner_of<4>(best, 0));
    best[0] = hn::Min(best[0], partner_of<2>(best, 0));
    return hn::Min(best[0], partner_of<1>(best, 0));
}

/// Orders the pairs (p, p xor `Partner`), then those at each smaller power of two.
template <int Partner, int Groups>
HWY_INLINE void merge_bitonic(paths<Groups>& keys)
{
    constexpr int distance = std::bit_floor(unsigned{Partner});
    const paths<Groups> before = keys;
    for (int g = 0; g < Groups; ++g) {
        const path_vec other = partner_of<Partner>(before, g);
        const path_vec low = hn::Min(before[g], other), high = hn::Max(before[g], other);
        if constexpr (distance >= group_paths)
            keys[g] = g & (distance / group_paths) ? high : low;
        else
            keys[g] = hn::IfThenElse(hn::TestBit(path_numbers(0), all_paths(distance)), high, low);
    }
    if constexpr (distance > 1)
        merge_bitonic<distance / 2>(keys);
}

template <int Groups, int Run = Groups* group_paths>
HWY_INLINE void sort_paths(paths<Groups>& keys)
{
    if constexpr (Run > 2)
        sort_paths<Groups, Run / 2>(keys);
    merge_bitonic<Run - 1>(keys);
}

/// The lesser half of two sorted lists, sorted.
template <int Groups>
HWY_INLINE paths<Groups> best_of(paths<Groups> keys, const paths<Groups>& others)
{
    constexpr int size = Groups * group_paths;
    for (int g = 0; g < Groups; ++g)
        keys[g] = hn::Min(keys[g], partner_of<size - 1>(others, g));
    merge_bitonic<size / 2>(keys);
    return keys;
}

} // namespace gr::blindrx::fec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
