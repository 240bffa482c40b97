// Tries a set of parity checks at every offset of a period at once.
//
// The product of the soft bits tanh(LLR / 2) in a check is summed over the words. A check that
// holds gives the same sign in each, whichever the polarity and the scrambler, so that sum's energy
// counts. Without a scrambler the checks are added first, which shows weaker ones.
//
// A soft bit is one byte: its sign on top of -ln|soft bit|. A product is then a sum of bytes.
#pragma once

#include "recognition/light_checks.h"

#include <array>
#include <cstdint>

namespace gr::blindrx::recognition
{

class offset_scan
{
public:
    /// Sums over the words have 16 bits.
    static constexpr int most_words = 256;

    /// `typical` are those of the soft bits that lie in no erased stretch. Such a stretch takes
    /// whole checks away, and leaves the others as strong as they were.
    offset_scan(std::span<const float> soft_bits, std::span<const float> typical,
                int longest_period);

    /// Fills `evidence` with the nats by which each offset of a period speaks for the checks.
    /// Taps lie within the period. With `centred`, a check counts only as far as its sum changes
    /// with the offset, which a period of another length cannot bring about.
    void scan(const check_set& set, bool centred, std::span<float> evidence) const;

    /// The whole periods in the stream, up to `most_words`.
    int words(int period) const;

private:
    /// -ln|soft bit| in quarters, up to this, which stands for an erasure.
    static constexpr int erased = 15;

    int d_size, d_longest_period;
    /// Erasures follow the stream, so that each offset has as many words.
    std::vector<uint8_t> d_bytes;
    std::array<int8_t, erased + 1> d_magnitudes{};
    /// For each weight, the mean square of a product in random bits.
    std::vector<float> d_variance;
};

} // namespace gr::blindrx::recognition
