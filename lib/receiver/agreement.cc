#include <gnuradio/blindrx/receiver/agreement.h>

#include <algorithm>
#include <cmath>

namespace gr::blindrx::receiver
{

void agreement::add(std::span<const float> llrs, std::span<const uint8_t> coded)
{
    // A few thousand settle it. The step is odd, as the turbo code's interleaver has even periods.
    constexpr size_t enough = 3000;
    for (size_t i = 0, step = llrs.size() / enough | 1; i < llrs.size(); i += step) {
        const float against = coded.empty() || !coded[i] ? llrs[i] : -llrs[i];
        // An infinity is a filler bit, which is not received.
        if (std::isfinite(against))
            ++d_counts[int(steps * (std::clamp<float>(against, -cap, cap) + cap) + 0.5f)];
    }
}

double agreement::rival_score(double share) const
{
    double score = 0;
    for (int i = 0; i < std::ssize(d_counts); ++i)
        if (d_counts[i])
            score += d_counts[i] * std::log1p(share * std::expm1(double(i) / steps - cap));
    return score;
}

// A score reaches x under the true word with a chance of exp(-x) at most, and -x under the rival.

bool agreement::is_refuted() const
{
    // Two turbo words differ in about half of their parity bits, which are a sixth of the bits or
    // more in all but the highest rates.
    return rival_score(1.0 / 12) > 3;
}

bool agreement::is_confirmed() const
{
    return !is_refuted() && rival_score(0.5) < -17;
}

} // namespace gr::blindrx::receiver
