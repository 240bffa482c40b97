#include "receiver/agreement.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gr::blindrx::receiver
{

namespace
{

/// Through a block in steps that meet about `count` bits. The step is a prime, since the
/// interleavers have periods.
size_t step_for(const phy::bit_map& map, size_t count)
{
    constexpr std::array<size_t, 9> steps{1, 5, 7, 13, 29, 59, 127, 251, 509};
    return *std::prev(
        std::ranges::upper_bound(steps, std::max<size_t>(1, map.sources.size() / count)));
}

} // namespace

bool may_be_zeros(const phy::bit_map& map, const float* llr_buffer)
{
    // No code here corrects two fifths of its bits. Random data have so few ones once in 100.
    constexpr size_t tested_bits = 100;
    int ones = 0, count = 0;
    const auto count_bit = [&](int, size_t position) {
        ones += llr_buffer[position] > 0;
        ++count;
    };
    map.for_each(count_bit, step_for(map, tested_bits));
    return 5 * ones <= 2 * count;
}

void agreement::add(const phy::bit_map& map, const float* llr_buffer, const uint8_t* coded)
{
    // Enough for a sure verdict at the lowest code rate.
    constexpr size_t tested_bits = 1500;
    // Keeps a huge LLR within the range of a long.
    constexpr float far = 1e9f;
    const auto count_bit = [&](int source, size_t position) {
        // The bits are random, so a branch on one would be mispredicted half of the time.
        const float sign = coded ? 1 - 2 * coded[source] : 1;
        const float against = steps * sign * llr_buffer[position];
        if (!std::isnan(against))
            ++d_counts[std::clamp<long>(std::lrint(std::min(against, far)), -steps * cap,
                                        steps * cap) +
                       steps * cap];
    };
    map.for_each(count_bit, step_for(map, tested_bits));
}

agreement::scores agreement::rival_scores(double share)
{
    // A noise estimate from 32 samples is 0.6 of the truth or less once in 200 packets, and every
    // LLR that much too large.
    constexpr double caution = 0.6;
    scores each{};
    for (int i = 0; i < std::ssize(each); ++i)
        each[i] = std::log1p(share * std::expm1(caution * (double(i) / steps - cap)));
    return each;
}

double agreement::sum_of(const scores& each) const
{
    return std::transform_reduce(each.begin(), each.end(), d_counts.begin(), 0.0);
}

// A score reaches x under the true word with a chance of exp(-x) at most, and -x under the rival.

bool agreement::is_refuted() const
{
    // Two turbo words differ in about half of their parity bits, which are a sixth of the bits or
    // more in all but the highest rates.
    constexpr double differing_share = 1.0 / 12, least_score = 3;
    static const scores of_near_word = rival_scores(differing_share);
    return sum_of(of_near_word) > least_score;
}

bool agreement::is_confirmed() const
{
    // An unrelated word then passes about as seldom as it passes a CRC of 24 bits.
    constexpr double highest_score = -17;
    static const scores of_unrelated_word = rival_scores(0.5);
    return !is_refuted() && sum_of(of_unrelated_word) < highest_score;
}

} // namespace gr::blindrx::receiver
