#include "recognition/word_scorer.h"

#include "aligned.h"
#include <gnuradio/blindrx/require.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "recognition/word_scorer.cc"
#include <hwy/foreach_target.h>

#include "recognition/sc_steps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::recognition::HWY_NAMESPACE
{

/// One word in each lane, as LLRs at the lowest level that are positive for 0.
class word_lanes
{
public:
    explicit word_lanes(const word_model& model)
        : d_model(model), d_sent(model.sources.size() * lanes),
          d_coded(model.information.size() * lanes), d_soft(model.length * lanes),
          d_bits(model.length * lanes), d_information_before(model.information.size() + 1)
    {
        std::inclusive_scan(model.information.begin(), model.information.end(),
                            d_information_before.begin() + 1, std::plus(), 0);
        d_used = std::ranges::count_if(model.sources, [](int source) { return source >= 0; });
    }

    vec score(const float* soft, const int* starts)
    {
        const vec scale = load(soft, starts);
        const auto certainty = combine(scale);
        vec disagreement = hn::Zero(d);
        for (size_t first = 0; first < d_model.information.size(); first += d_model.length)
            disagreement += decode(&d_coded[first * lanes], d_model.length, first, d_bits.data());
        // A repeated bit disagrees by more than the sum of its copies shows.
        disagreement += hn::Set(d, 0.5f) * (hn::Load(d, d_magnitude.data()) - coded_magnitude());

        vec best = certainty[0] - disagreement;
        for (int level = 1; level < word_model::levels; ++level)
            best = hn::Max(best, certainty[level] - hn::Set(d, 1 << level) * disagreement);
        const int checks = int(d_used) - d_information_before.back();
        return best + hn::Set(d, checks * std::numbers::ln2_v<float> - level_cost);
    }

private:
    /// Neighbouring levels score alike, so the choice among four costs less than ln 4.
    static constexpr float level_cost = 1;
    /// Stands for a shortened bit. Sums of such values must stay finite.
    static constexpr float certain = 1e20f;

    /// Returns the factor that brings each word to the lowest level.
    vec load(const float* soft, const int* starts)
    {
        const auto indices = hn::LoadU(hn::RebindToSigned<decltype(d)>(), starts);
        const bool consecutive = std::adjacent_find(starts, starts + lanes, [](int a, int b) {
                                     return b != a + 1;
                                 }) == starts + lanes;
        vec sum = hn::Zero(d);
        for (size_t j = 0; j < d_model.sources.size(); ++j) {
            if (d_model.sources[j] < 0)
                continue;
            const vec y = consecutive ? hn::LoadU(d, soft + starts[0] + j)
                                      : hn::GatherIndex(d, soft + j, indices);
            hn::Store(d_model.coset[j] ? y : hn::Neg(y), d, &d_sent[j * lanes]);
            sum += hn::Abs(y);
        }
        const vec total = hn::Set(d, d_model.least_llr * d_used);
        const auto heard = hn::Gt(sum, hn::Set(d, 1e-30f));
        hn::Store(hn::IfThenElseZero(heard, total), d, d_magnitude.data());
        return hn::IfThenElseZero(heard, total / sum);
    }

    /// Fills the coded bits, and returns the sum of -ln(1 + exp(-|LLR|)) at each level.
    std::array<vec, word_model::levels> combine(vec scale)
    {
        // So many factors of at most 2 fit a float, and share one logarithm.
        constexpr size_t group = 120;
        std::ranges::fill(d_coded, 0.0f);
        std::array<vec, word_model::levels> sums, factors;
        sums.fill(hn::Zero(d));
        for (size_t j = 0; j < d_model.sources.size();) {
            factors.fill(hn::Set(d, 1));
            for (const size_t end = std::min(d_model.sources.size(), j + group); j < end; ++j) {
                if (d_model.sources[j] < 0)
                    continue;
                const vec llr = scale * hn::Load(d, &d_sent[j * lanes]);
                float* coded = &d_coded[d_model.sources[j] * lanes];
                hn::Store(hn::Load(d, coded) + llr, d, coded);
                // The bound keeps the eighth power a normal number.
                vec odds = hn::Exp(d, hn::Neg(hn::Min(hn::Abs(llr), hn::Set(d, 10))));
                for (int level = 0; level < word_model::levels; ++level) {
                    if (level > 0)
                        odds *= odds;
                    factors[level] = hn::MulAdd(factors[level], odds, factors[level]);
                }
            }
            for (int level = 0; level < word_model::levels; ++level)
                sums[level] -= hn::Log(d, factors[level]);
        }
        for (const int bit : d_model.shortened)
            hn::Store(hn::Set(d, certain), d, &d_coded[bit * lanes]);
        return sums;
    }

    vec coded_magnitude() const
    {
        vec sum = hn::Zero(d);
        for (size_t i = 0; i < d_coded.size(); i += lanes) {
            const vec size = hn::Abs(hn::Load(d, &d_coded[i]));
            sum += hn::IfThenElseZero(hn::Lt(size, hn::Set(d, certain)), size);
        }
        return sum;
    }

    /// Writes the node's decisions as signs, and returns the magnitudes that disagree with them.
    vec decode(const float* soft, int size, size_t first, float* bits)
    {
        const int information = d_information_before[first + size] - d_information_before[first];
        const size_t count = size * lanes, half = count / 2;
        vec disagreement = hn::Zero(d);
        if (information == 0 || information == size) {
            decide(soft, information > 0, count, bits);
            for (size_t i = 0; information == 0 && i < count; i += lanes)
                disagreement -= hn::Min(hn::Load(d, soft + i), hn::Zero(d));
            return disagreement;
        }
        float* const child = &d_soft[half];
        for (size_t i = 0; i < half; i += lanes) {
            const vec a = hn::Load(d, soft + i), b = hn::Load(d, soft + half + i);
            hn::Store(hn::CopySignToAbs(hn::Min(hn::Abs(a), hn::Abs(b)), hn::Xor(a, b)), d,
                      child + i);
        }
        disagreement = decode(child, size / 2, first, bits);
        for (size_t i = 0; i < half; i += lanes) {
            const vec a = hn::Xor(hn::Load(d, soft + i), hn::Load(d, bits + i));
            hn::Store(a + hn::Load(d, soft + half + i), d, child + i);
        }
        disagreement += decode(child, size / 2, first + size / 2, bits + half);
        join_bits(bits, bits + half, half, bits);
        return disagreement;
    }

    const word_model& d_model;
    aligned_vector<float> d_sent, d_coded, d_soft, d_bits;
    /// The sum of each word's |LLR|.
    aligned_vector<float> d_magnitude = aligned_vector<float>(lanes);
    std::vector<int> d_information_before;
    size_t d_used;
};

void score_all(const word_model& model, std::span<const float> soft, std::span<const int> starts,
               std::span<float> scores)
{
    word_lanes words(model);
    std::array<int, lanes> group{};
    std::array<float, lanes> results{};
    for (size_t first = 0; first < starts.size(); first += lanes) {
        const size_t count = std::min(lanes, starts.size() - first);
        std::copy_n(&starts[first], count, group.begin());
        hn::StoreU(words.score(soft.data(), group.data()), d, results.data());
        std::copy_n(results.begin(), count, &scores[first]);
    }
}

} // namespace gr::blindrx::recognition::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::recognition
{

HWY_EXPORT(score_all);

void score_words(const word_model& model, std::span<const float> soft, std::span<const int> starts,
                 std::span<float> scores)
{
    const auto coded = std::ssize(model.information), sent = std::ssize(model.sources);
    require(model.length > 0 && std::has_single_bit(unsigned(model.length)) &&
                coded % model.length == 0,
            "the positions must fill segments whose length is a power of two");
    require(std::ssize(model.coset) == sent && scores.size() == starts.size(),
            "there must be a bit of the coset for each sent bit, and a score for each start");
    for (const int source : model.sources)
        require(source < coded, "source ", source, " is no coded bit");
    for (const int bit : model.shortened)
        require(bit >= 0 && bit < coded, "shortened bit ", bit, " is no coded bit");
    for (const int start : starts)
        require(start >= 0 && start + sent <= std::ssize(soft), "the word at ", start,
                " lies outside the soft bits");
    HWY_DYNAMIC_DISPATCH(score_all)(model, soft, starts, scores);
}

} // namespace gr::blindrx::recognition
#endif
