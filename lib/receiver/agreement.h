#pragma once

#include "phy/bit_map.h"

#include <array>

namespace gr::blindrx::receiver
{

/// Tests whether received LLRs are those of a given coded word.
///
/// A CRC cannot say so in two cases. Zeros pass every CRC, and a payload that is mostly zeros
/// decodes to them under a wrong block size. And a retransmission of a delivered block is not
/// decoded at all.
class agreement
{
public:
    /// One block's LLRs in a user's LLR buffer. `coded` has one bit a byte, and null stands for
    /// zeros.
    void add(const phy::bit_map& map, const float* llr_buffer, const uint8_t* coded);

    /// Whether another word, which differs in one bit of twelve, explains the LLRs far better.
    bool is_refuted() const;
    /// Whether it is not refuted, and explains them far better than an unrelated word does.
    bool is_confirmed() const;

private:
    /// LLRs are capped, so that a few distorted symbols do not decide, and counted in steps.
    static constexpr int cap = 8, steps = 8;

    using scores = std::array<double, 2 * cap * steps + 1>;
    /// For each step of the LLR, the log-likelihood ratio of a word with this share of other bits,
    /// against the word itself.
    static scores rival_scores(double share);
    double sum_of(const scores& each) const;

    /// By the LLR against the word's bit.
    std::array<int, std::tuple_size_v<scores>> d_counts{};
};

/// A glance at a few LLRs, which rules zeros out for nearly every block of other data.
bool may_be_zeros(const phy::bit_map& map, const float* llr_buffer);

} // namespace gr::blindrx::receiver
