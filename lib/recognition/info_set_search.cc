#include "recognition/info_set_search.h"
#include "aligned.h"
#include <gnuradio/blindrx/require.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "recognition/info_set_search.cc"
#include <hwy/foreach_target.h>

#include "recognition/sc_steps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::recognition::HWY_NAMESPACE
{

/// A path this many nats behind the best is dropped, so that clear signals need no list.
constexpr double beam = 24;
/// A code's first positions are frozen and gain evidence, where random bits lose about a nat at
/// each.
constexpr double hopeless = -40;

/// The decoding tree, for a list of paths. All words of a path share its set.
class tree
{
public:
    tree(const word_rows& rows, int length, int list_size)
        : d_rows(rows), d_length(length), d_list_size(list_size),
          d_width(round_up<size_t>(rows.words, lanes)), d_root(length * d_width),
          d_scratch(list_size), d_paths(list_size)
    {
        for (path& each : d_paths) {
            each.found.information.resize(length);
            each.weights.resize(d_width);
        }
        d_next = d_paths;
    }

    void load(std::span<const int> taps, int offset)
    {
        for (int j = 0; j < d_length; ++j) {
            float* const out = &d_root[j * d_width];
            if (is_shortened(j) || (!taps.empty() && taps[j] < 0)) {
                std::fill_n(out, d_width, is_shortened(j) ? surest : 0);
                continue;
            }
            const size_t row = taps.empty() ? j : offset + taps[j];
            load_row(&d_rows.soft[row * d_rows.words], d_rows.words, out);
        }
    }

    /// Searches under `prior`, or without one follows `given`.
    void run(const info_set_prior* prior, std::span<const uint8_t> given = {},
             std::span<float> bit_channels = {})
    {
        d_prior = prior, d_given = given, d_bit_channels = bit_channels, d_count = 0;
        grow(1);
        d_paths[0].found.evidence = d_paths[0].found.cost = 0;
        std::ranges::fill(d_paths[0].weights, d_rows.inlier_prob);
        node(d_length, 0, 0);
    }

    /// From now on a search ends early. Its set is then incomplete.
    void screen_up_to(int horizon) { d_horizon = horizon; }

    int count() const { return d_count; }
    const scored_info_set& result(int rank) const { return d_paths[rank].found; }

private:
    using floats = aligned_vector<float>;
    /// For each path that leaves a node, the one that it continues.
    using origins = std::array<uint8_t, max_info_sets>;

    struct path {
        scored_info_set found;
        floats weights;
    };
    struct branch {
        double evidence, cost;
        int origin;
        bool information;

        double score() const { return evidence - cost; }
    };

    /// A path holds, for each node size below the root, soft values and the bits of two siblings.
    float* soft(int size, int p)
    {
        return size == d_length ? d_root.data() : &d_scratch[p][3 * size * d_width];
    }
    float* bits(int size, int side, int p) { return soft(size, p) + (1 + side) * size * d_width; }

    bool is_shortened(int bit) const { return !d_rows.shortened.empty() && d_rows.shortened[bit]; }

    void grow(int count)
    {
        for (; d_count < count; ++d_count)
            d_scratch[d_count].resize(3 * d_length * d_width);
        d_count = count;
    }

    origins node(int size, int first, int side)
    {
        if (size == 1)
            return leaf(first, side);
        const int half = size / 2;
        for (int p = 0; p < d_count; ++p)
            step_f(soft(size, p), half * d_width, soft(half, p));
        const origins left = node(half, first, 0);
        if (d_horizon &&
            (first + half >= d_horizon || result(0).evidence - result(0).cost < hopeless))
            return left;
        for (int p = 0; p < d_count; ++p)
            step_g(soft(size, left[p]), bits(half, 0, p), half * d_width, soft(half, p));
        origins right = node(half, first + half, 1);
        for (int p = 0; p < d_count; ++p) {
            if (size < d_length)
                join_bits(bits(half, 0, right[p]), bits(half, 1, p), half * d_width,
                          bits(size, side, p));
            right[p] = left[right[p]];
        }
        return right;
    }

    origins leaf(int position, int side)
    {
        for (int p = 0; is_shortened(position) && p < d_count; ++p)
            std::fill_n(soft(1, p), d_width, 0.0f);
        if (!d_bit_channels.empty())
            for (int m = 0; m < d_rows.words; ++m)
                d_bit_channels[size_t(position) * d_rows.words + m] =
                    -d_paths[0].weights[m] * soft(1, 0)[m];
        grow(branch_out(position));
        origins from{};
        for (int p = 0; p < d_count; ++p) {
            from[p] = d_branches[p].origin;
            if (d_list_size > 1)
                std::copy_n(d_paths[from[p]].found.information.begin(), position,
                            d_next[p].found.information.begin());
            follow(d_branches[p], position, bits(1, side, p),
                   d_list_size > 1 ? d_next[p] : d_paths[0]);
        }
        if (d_list_size > 1)
            d_paths.swap(d_next);
        return from;
    }

    float frozen_evidence(int p)
    {
        return d_rows.inlier_prob == word_rows::unweighted
                   ? plain_evidence(soft(1, p), d_width)
                   : weighted_evidence(soft(1, p), d_paths[p].weights.data(), d_width);
    }

    /// Puts the branches to keep first in `d_branches`, and returns their number.
    int branch_out(int position)
    {
        if (!d_prior) {
            const bool information = d_given[position];
            const double gain = information ? 0 : frozen_evidence(0);
            d_branches[0] = {d_paths[0].found.evidence + gain, 0, 0, information};
            return 1;
        }
        for (int p = 0; p < d_count; ++p) {
            const scored_info_set& found = d_paths[p].found;
            const auto costs = d_prior->at(position, found.information);
            const float gain = frozen_evidence(p);
            auto* pair = &d_branches[2 * p];
            pair[0] = {found.evidence + gain, found.cost + costs.frozen, p, false};
            pair[1] = {found.evidence, found.cost + costs.information, p, true};
            // Judged apart from the running sums, in which a faint gain would be lost.
            if (gain < costs.frozen - costs.information)
                std::swap(pair[0], pair[1]);
        }
        if (d_list_size == 1)
            return 1;
        const auto all = std::span(d_branches).first(2 * d_count);
        std::ranges::sort(all, std::greater(), &branch::score);
        int kept = 1;
        while (kept < std::min(d_list_size, 2 * d_count) &&
               all[kept].score() > all[0].score() - beam)
            ++kept;
        return kept;
    }

    void follow(const branch& taken, int position, float* decided, path& next)
    {
        const float* t = soft(1, taken.origin);
        decide(t, taken.information, d_width, decided);
        if (d_rows.inlier_prob != word_rows::unweighted)
            reweigh(t, d_paths[taken.origin].weights.data(), taken.information, d_width,
                    next.weights.data());
        next.found.information[position] = taken.information;
        next.found.evidence = taken.evidence;
        next.found.cost = taken.cost;
    }

    const word_rows& d_rows;
    const int d_length, d_list_size;
    const size_t d_width;
    floats d_root;
    std::vector<floats> d_scratch;
    std::vector<path> d_paths, d_next;
    std::array<branch, 2 * max_info_sets> d_branches{};
    int d_count = 0, d_horizon = 0;
    const info_set_prior* d_prior = nullptr;
    std::span<const uint8_t> d_given;
    std::span<float> d_bit_channels;
};

std::vector<scored_info_set> search(const word_rows& rows, const info_set_prior& prior,
                                    int list_size)
{
    tree paths(rows, prior.length(), list_size);
    paths.load({}, 0);
    paths.run(&prior);
    std::vector<scored_info_set> found(paths.count());
    for (int rank = 0; rank < paths.count(); ++rank)
        found[rank] = paths.result(rank);
    return found;
}

std::vector<double> follow(const word_rows& rows, int length, std::span<const uint8_t> info_sets,
                           std::span<float> bit_channels)
{
    tree path(rows, length, 1);
    path.load({}, 0);
    std::vector<double> evidence;
    for (; !info_sets.empty(); info_sets = info_sets.subspan(length)) {
        path.run(nullptr, info_sets, bit_channels);
        evidence.push_back(path.result(0).evidence);
    }
    return evidence;
}

std::vector<double> slide(const word_rows& rows, const info_set_prior& prior,
                          std::span<const int> taps, std::span<const int> offsets, int horizon)
{
    tree path(rows, prior.length(), 1);
    path.screen_up_to(horizon);
    std::vector<double> scores;
    for (const int offset : offsets) {
        path.load(taps, offset);
        path.run(&prior);
        scores.push_back(path.result(0).evidence - path.result(0).cost);
    }
    return scores;
}

} // namespace gr::blindrx::recognition::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::recognition
{

HWY_EXPORT(search);
HWY_EXPORT(follow);
HWY_EXPORT(slide);

namespace
{

int count_rows(const word_rows& rows)
{
    require(rows.words > 0 && rows.soft.size() % rows.words == 0, "there must be whole words");
    require(rows.inlier_prob > 0 && rows.inlier_prob <= 1, "inlier_prob must be in (0, 1], not ",
            rows.inlier_prob);
    return static_cast<int>(rows.soft.size() / rows.words);
}

int word_length(const word_rows& rows)
{
    const unsigned length = count_rows(rows);
    require(length > 1 && std::has_single_bit(length), "the length must be a power of two, not ",
            length);
    require(rows.shortened.empty() || rows.shortened.size() == length,
            "there must be a flag for each bit, or none");
    return static_cast<int>(length);
}

} // namespace

std::vector<scored_info_set> search_info_sets(const word_rows& rows, const info_set_prior& prior,
                                              int list_size)
{
    require(word_length(rows) == prior.length(), "the prior is for another length");
    require(list_size >= 1 && list_size <= max_info_sets, "list_size must be 1 to ", max_info_sets,
            ", not ", list_size);
    return HWY_DYNAMIC_DISPATCH(search)(rows, prior, list_size);
}

std::vector<double> score_info_sets(const word_rows& rows, std::span<const uint8_t> info_sets)
{
    const int length = word_length(rows);
    require(info_sets.size() % length == 0, "an information set needs ", length, " positions");
    return HWY_DYNAMIC_DISPATCH(follow)(rows, length, info_sets, {});
}

void trace_info_set(const word_rows& rows, std::span<const uint8_t> information,
                    std::span<float> bit_channels)
{
    const int length = word_length(rows);
    require(std::ssize(information) == length, "an information set needs ", length, " positions");
    require(bit_channels.size() == rows.soft.size(),
            "the bit_channels must be shaped like the rows");
    HWY_DYNAMIC_DISPATCH(follow)(rows, length, information, bit_channels);
}

std::vector<double> score_offsets(const word_rows& rows, const info_set_prior& prior,
                                  std::span<const int> taps, std::span<const int> offsets,
                                  int horizon)
{
    require(prior.length() > 1 && std::ssize(taps) == prior.length(),
            "there must be one tap for each position, and two or more");
    require(rows.shortened.empty() || rows.shortened.size() == taps.size(),
            "there must be a flag for each tap, or none");
    const int highest = std::ranges::max(taps);
    const int count = count_rows(rows);
    for (const int64_t offset : offsets)
        require(offset >= 0 && offset + highest < count, "offset ", offset,
                " lies outside the rows");
    return HWY_DYNAMIC_DISPATCH(slide)(rows, prior, taps, offsets, horizon);
}

} // namespace gr::blindrx::recognition
#endif
