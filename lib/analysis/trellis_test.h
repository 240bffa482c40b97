#pragma once

#include "fec/transport_code.h"

#include <array>

namespace gr::blindrx::analysis
{

/// Tests whether soft bits hold a turbo code block of a given size, at a small part of the cost of
/// decoding it.
///
/// It is the forward recursion of the first constituent code, whose sum over the states is the
/// likelihood ratio of "a codeword" against "random bits". The test is sequential: a wrong guess
/// loses a few nats at every other parity bit, so most are given up after some dozens of steps.
class trellis_test
{
public:
    static constexpr int most_transmissions = 4;

    explicit trellis_test(const fec::code_block& block);

    /// `soft` has the mean of (-1)^bit for each bit that one transmission sent of the block.
    void add(std::span<const float> soft, int rv);

    /// Goes on for some steps, and returns the log-likelihood ratio that they add.
    float advance();
    int steps() const { return d_step; }
    bool is_finished() const { return d_step == d_size; }

    /// Steps that `advance` makes. Rate matching has this period.
    static constexpr int stride = 32;

private:
    /// For each of the first two streams' bits, its first position in a transmission.
    using positions = std::vector<uint16_t>;
    struct transmission {
        std::span<const float> soft;
        std::shared_ptr<const positions> sent_at;
    };

    int d_size, d_fillers, d_step = 0, d_count = 0;
    std::array<transmission, most_transmissions> d_transmissions;
    /// The Walsh-Hadamard transform of the states' probabilities. The encoder starts in state 0.
    std::array<float, 8> d_spectrum{1, 1, 1, 1, 1, 1, 1, 1};
};

} // namespace gr::blindrx::analysis
