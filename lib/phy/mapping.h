// QPSK, 16QAM and 64QAM (TS 36.211 7.1), between symbols and soft bits.
//
// An LLR buffer has, for each SC-FDMA symbol and each bit of the constellation, a row of
// `half_row(length)` floats. Scrambling has the same layout: -1 for a flipped bit, 1 for another,
// and 0 in the padding.
#pragma once

#include <cstdint>
#include <span>

namespace gr::blindrx::phy
{

/// The size of a known bit, as an LLR and as a soft bit.
constexpr float certain = 100;

/// Replaces LLRs by soft bits: tanh(LLR / 2), the mean of -1 for a zero and 1 for a one.
void to_soft_bits(std::span<float> llrs);

struct symbol_format {
    int length;
    int bits_per_symbol;
    const int8_t* scrambling;
};

/// Writes the row of expected symbols, and returns their mean variance. Soft bits beyond -1 and 1
/// count as those.
float map_soft(const symbol_format& format, const float* soft_bits, float* row);

/// Max-log LLRs of a row in noise of the given variance. Returns the mean squared distance to the
/// nearest constellation point.
float demap(const symbol_format& format, const float* row, float variance, float* llrs);

/// The variance of noise whose deviation on each axis is half the distance between two points.
constexpr float unit_variance(int bits_per_symbol)
{
    return 3.0f / ((1 << bits_per_symbol) - 1);
}

/// The mean squared distance to the nearest point in noise of this variance, and its inverse.
float nearest_distance(int bits_per_symbol, float variance);
float variance_behind(int bits_per_symbol, float nearest_distance);

/// Whether so few symbols lie nearer to another point than to the sent one that the EVM to the
/// nearest points is within 1% of that to the sent ones.
bool nearest_is_sent(int bits_per_symbol, float nearest_distance);

} // namespace gr::blindrx::phy
