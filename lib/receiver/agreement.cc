#include "receiver/agreement.h"

#include <algorithm>
#include <cmath>

namespace gr::blindrx::receiver
{

namespace
{

/// Through a block in about `count` steps. The step is a prime, since the interleavers have
/// periods.
size_t step_for(const phy::bit_map& map, size_t count)
{
    constexpr std::array<size_t, 9> steps{1, 5, 7, 13, 29, 59, 127, 251, 509};
    return *std::prev(
        std::ranges::upper_bound(steps, std::max<size_t>(1, map.positions.size() / count)));
}

} // namespace

bool may_be_zeros(const phy::bit_map& map, const float* llr_buffer)
{
    // No code here corrects two fifths of its bits. Random data have so few ones once in 100.
    constexpr size_t tested_bits = 100;
    int ones = 0, count = 0;
    for (size_t i = 0, step = step_for(map, tested_bits); i < map.positions.size();
         i += step, ++count)
        ones += llr_buffer[map.positions[i]] > 0;
    return 5 * ones <= 2 * count;
}

void agreement::add(const phy::bit_map& map, const float* llr_buffer, const uint8_t* coded)
{
    // Enough for a sure verdict at the lowest code rate.
    constexpr size_t tested_bits = 1500;
    // Keeps a huge LLR within the range of a long.
    constexpr float far = 1e9f;
    for (size_t i = 0, step = step_for(map, tested_bits); i < map.positions.size(); i += step) {
        // The bits are random, so a branch on one would be mispredicted half of the time.
        const float sign = coded ? 1 - 2 * coded[map.sources[i]] : 1;
        const float against = steps * sign * llr_buffer[map.positions[i]];
        if (!std::isnan(against))
            ++d_counts[std::clamp<long>(std::lrint(std::min(against, far)), -steps * cap,
                                        steps * cap) +
                       steps * cap];
    }
}

double agreement::rival_score(double share) const
{
    // A noise estimate from 32 samples is 0.6 of the truth or less once in 200 packets, and every
    // LLR
    // that much too large.
    constexpr double caution = 0.6;
    double score = 0;
    for (int i = 0; i < std::ssize(d_counts); ++i)
        if (d_counts[i])
            score +=
                d_counts[i] * std::log1p(share * std::expm1(caution * (double(i) / steps - cap)));
    return score;
}

// A score reaches x under the true word with a chance of exp(-x) at most, and -x under the rival.

bool agreement::is_refuted() const
{
    // Two turbo words differ in about half of their parity bits, which are a sixth of the bits or
    // more in all but the highest rates.
    constexpr double differing_share = 1.0 / 12, least_score = 3;
    return rival_score(differing_share) > least_score;
}

bool agreement::is_confirmed() const
{
    // An unrelated word then passes about as seldom as it passes a CRC of 24 bits.
    constexpr double highest_score = -17;
    return !is_refuted() && rival_score(0.5) < highest_score;
}

} // namespace gr::blindrx::receiver
