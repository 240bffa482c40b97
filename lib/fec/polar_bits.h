#pragma once

#include <cstdint>
#include <span>

namespace gr::blindrx::fec
{

/// Multiplies by F^(kron n), which is its own inverse.
inline void polar_transform(std::span<uint8_t> bits)
{
    for (size_t half = 1; half < bits.size(); half *= 2)
        for (size_t first = 0; first < bits.size(); first += 2 * half)
            for (size_t i = first; i < first + half; ++i)
                bits[i] ^= bits[i + half];
}

inline int reverse_index(int index, int length)
{
    int reversed = 0;
    for (int bit = 1; bit < length; bit *= 2)
        reversed = 2 * reversed + ((index & bit) != 0);
    return reversed;
}

} // namespace gr::blindrx::fec
