// Many parity checks at once: on soft bits to find the period of the words, and on decoded bits to
// find their CRC.
#pragma once

#include <cstdint>
#include <span>

namespace gr::blindrx::recognition
{

/// Tests whether a parity check holds at some fixed places in each period, whichever they are.
///
/// The product of the soft bits t = tanh(LLR / 2) at `taps` from each sample is summed over at most
/// `most_words` periods. The energy of those sums is returned as a z-score, which for random bits
/// has mean 0 and variance 1. `taps` has one row for each of `periods`, and equal rows that follow
/// one another share their products.
void fold_checks(std::span<const float> soft, std::span<const int> taps,
                 std::span<const int> periods, int most_words, std::span<float> scores);

/// For each row of `bits`, the exclusive or of those rows of `table` at which it has a 1.
/// `table` has `count` columns, and so has `syndromes`.
void sum_syndromes(std::span<const uint8_t> bits, std::span<const uint32_t> table, size_t count,
                   std::span<uint32_t> syndromes);

/// For each code, how often its commonest syndrome comes again after the first time.
void count_repeats(std::span<const uint32_t> syndromes, std::span<uint32_t> repeats);

} // namespace gr::blindrx::recognition
