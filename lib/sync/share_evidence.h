#pragma once

#include <algorithm>
#include <cmath>

namespace gr::blindrx::sync
{

/// Nats for each complex dimension against noise, which on average puts `expected` of its energy
/// where `share` was found: the exponent of the beta distribution's tail. Leakage keeps a real
/// share below 0.99, so a higher one counts for no more.
inline float share_evidence(float share, float expected)
{
    if (!(share > expected))
        return 0;
    share = std::min(share, 0.99f);
    return expected * std::log(expected / share) +
           (1 - expected) * std::log((1 - expected) / (1 - share));
}

} // namespace gr::blindrx::sync
