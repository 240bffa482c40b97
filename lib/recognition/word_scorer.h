// The log-likelihood ratio of single words of a known code, against bits that are independent and
// even. It tells where words lie: in random bits a word scores above s at most once in exp(s).
//
// Min-sum successive cancellation finds a codeword, and the magnitudes of the soft bits that
// disagree with it. Neither depends on the scale, so one pass serves several noise levels, and the
// best level counts. With LLRs L, the ratio is the sum of ln(1 + tanh(|L| / 2)) over all bits, less
// the sum of the |L| that disagree, less ln 2 for each information bit.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace gr::blindrx::recognition
{

struct word_model {
    /// N. Several segments of this length may lie end to end in `information`.
    int length;
    /// 1 at each position of u that varies.
    std::vector<uint8_t> information;
    /// The coded bit behind each sent bit, or -1 to ignore that bit.
    std::vector<int> sources;
    std::vector<int> shortened;
    /// Any one word of the code, as sent. Adding it takes off frozen values and scrambler.
    std::vector<uint8_t> coset;
    /// The mean |LLR| at the lowest noise level to try. Each further level has twice as much.
    float least_llr;

    static constexpr int levels = 4;
};

/// Fills `scores` for the words that start at each of `starts`. Positive soft bits mean 1.
/// Consecutive starts are the fastest.
void score_words(const word_model& model, std::span<const float> soft, std::span<const int> starts,
                 std::span<float> scores);

} // namespace gr::blindrx::recognition
