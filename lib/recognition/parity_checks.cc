#include "recognition/parity_checks.h"

#include <gnuradio/blindrx/require.h>

#include <algorithm>
#include <cmath>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "recognition/parity_checks.cc"
#include <hwy/foreach_target.h>

#include "recognition/sc_steps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::recognition::HWY_NAMESPACE
{

/// Several vectors at a time hide the latency of the multiplications.
constexpr size_t stride = 4 * lanes;

void multiply(const float* soft, std::span<const int> taps, size_t first, size_t last, float* out)
{
    for (size_t i = first; i < last; i += stride) {
        vec a = hn::Set(d, 1), b = a, c = a, e = a;
        for (const int tap : taps) {
            const float* at = soft + i + tap;
            a = product(a, hn::LoadU(d, at));
            b = product(b, hn::LoadU(d, at + lanes));
            c = product(c, hn::LoadU(d, at + 2 * lanes));
            e = product(e, hn::LoadU(d, at + 3 * lanes));
        }
        hn::StoreU(a, d, out + i);
        hn::StoreU(b, d, out + i + lanes);
        hn::StoreU(c, d, out + i + 2 * lanes);
        hn::StoreU(e, d, out + i + 3 * lanes);
    }
}

float fold(const float* products, size_t period, size_t words)
{
    vec excess = hn::Zero(d), variance = excess, total = excess;
    for (size_t place = 0; place < period; place += lanes) {
        // The floor keeps the square of the energy a normal number.
        vec sum = hn::Zero(d), energy = hn::Set(d, 1e-12f);
        for (size_t word = 0; word < words; ++word) {
            const vec check = hn::LoadU(d, products + word * period + place);
            sum += check;
            energy = hn::MulAdd(check, check, energy);
        }
        const auto inside = hn::FirstN(d, period - place);
        excess += hn::IfThenElseZero(inside, hn::MulSub(sum, sum, energy));
        variance += hn::IfThenElseZero(inside, energy * energy);
        total += hn::IfThenElseZero(inside, sum);
    }
    const auto sum = [](vec v) HWY_ATTR { return hn::GetLane(hn::SumOfLanes(d, v)); };
    // A check that holds everywhere alike, as in biased bits, shows no period.
    return (sum(excess) - sum(total) * sum(total) / period) / std::sqrt(2 * sum(variance));
}

void fold_all(std::span<const float> soft, std::span<const int> taps, std::span<const int> periods,
              int most_words, std::span<float> scores)
{
    const size_t weight = taps.size() / periods.size();
    std::vector<float> padded(soft.size() + stride), products(soft.size() + 2 * stride);
    std::ranges::copy(soft, padded.begin());
    size_t multiplied = 0;
    for (size_t row = 0; row < periods.size(); ++row) {
        const auto own = taps.subspan(row * weight, weight);
        if (row > 0 && !std::ranges::equal(own, taps.subspan((row - 1) * weight, weight)))
            multiplied = 0;
        const size_t reach = std::min<size_t>(std::ranges::max(own), soft.size());
        const size_t words = std::min<size_t>(most_words, (soft.size() - reach) / periods[row]);
        multiply(padded.data(), own, multiplied, words * periods[row], products.data());
        multiplied = std::max(multiplied, words * periods[row]);
        scores[row] = words > 1 ? fold(products.data(), periods[row], words) : 0;
    }
}

// The compiler makes each target's vector code of these two.

void add_rows(std::span<const uint8_t> bits, std::span<const uint32_t> table, size_t count,
              std::span<uint32_t> syndromes)
{
    const size_t length = table.size() / count;
    std::ranges::fill(syndromes, 0);
    for (size_t word = 0; word < syndromes.size() / count; ++word)
        for (size_t bit = 0; bit < length; ++bit) {
            const uint32_t mask = bits[word * length + bit] ? UINT32_MAX : 0;
            const uint32_t* __restrict row = &table[bit * count];
            uint32_t* __restrict sums = &syndromes[word * count];
            for (size_t column = 0; column < count; ++column)
                sums[column] ^= mask & row[column];
        }
}

void compare_rows(std::span<const uint32_t> syndromes, std::span<uint32_t> repeats)
{
    const size_t count = repeats.size();
    std::vector<uint32_t> equal(count);
    std::ranges::fill(repeats, 0);
    for (size_t word = 0; word < syndromes.size(); word += count) {
        std::ranges::fill(equal, 0);
        for (size_t other = 0; other < word; other += count)
            for (size_t column = 0; column < count; ++column)
                equal[column] += syndromes[word + column] == syndromes[other + column];
        for (size_t column = 0; column < count; ++column)
            repeats[column] = std::max(repeats[column], equal[column]);
    }
}

} // namespace gr::blindrx::recognition::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::recognition
{

HWY_EXPORT(fold_all);
HWY_EXPORT(add_rows);
HWY_EXPORT(compare_rows);

void fold_checks(std::span<const float> soft, std::span<const int> taps,
                 std::span<const int> periods, int most_words, std::span<float> scores)
{
    if (periods.empty())
        return;
    require(!taps.empty() && taps.size() % periods.size() == 0 && scores.size() == periods.size(),
            "there must be a row of taps and a score for each period");
    require(std::ranges::min(taps) >= 0 && std::ranges::min(periods) > 0 && most_words > 0,
            "taps must be 0 or more, and periods and words 1 or more");
    HWY_DYNAMIC_DISPATCH(fold_all)(soft, taps, periods, most_words, scores);
}

void sum_syndromes(std::span<const uint8_t> bits, std::span<const uint32_t> table, size_t count,
                   std::span<uint32_t> syndromes)
{
    require(count > 0 && table.size() >= count, "the table is empty");
    const size_t length = table.size() / count, words = syndromes.size() / count;
    require(bits.size() == words * length, "the table needs a row for each bit of a word");
    HWY_DYNAMIC_DISPATCH(add_rows)(bits, table, count, syndromes);
}

void count_repeats(std::span<const uint32_t> syndromes, std::span<uint32_t> repeats)
{
    require(!repeats.empty() && syndromes.size() % repeats.size() == 0,
            "each word needs a syndrome for each code");
    HWY_DYNAMIC_DISPATCH(compare_rows)(syndromes, repeats);
}

} // namespace gr::blindrx::recognition
#endif
