// Successive cancellation over many words at once, to learn which positions are frozen.
//
// Soft values are t = tanh(LLR / 2), in which the exact box-plus is a product. A frozen position
// adds ln(1 + w t) to a word's evidence, with t signed towards 0 and w the chance that the word's
// earlier decisions were right. The evidence is the log of a likelihood ratio against bits that
// are independent and even: for those, exp(evidence) has mean 1 whatever the pattern and however
// wrong the scale of the LLRs. That is what bounds false alarms.
#pragma once

#include "recognition/pattern_prior.h"

namespace gr::blindrx::recognition
{

constexpr int max_patterns = 32;

/// Received words side by side: row j holds bit j of every word. Positive means 1.
struct word_rows {
    std::span<const float> soft;
    int words;
    /// The first w: the chance that a word is a codeword at all. With `unweighted`, w stays 1.
    float trust;
    /// Empty, or 1 at each shortened bit. That bit of x and of u is 0, and is no evidence.
    std::span<const uint8_t> shortened = {};

    static constexpr float unweighted = 1;
};

struct scored_pattern {
    pattern information;
    double evidence = 0;
    double cost = 0; ///< under the prior
};

/// The patterns with the most evidence net of cost, best first, from a list of `list_size`.
std::vector<scored_pattern> search_patterns(const word_rows& rows, const pattern_prior& prior,
                                            int list_size);

/// The evidence for each of the patterns that lie end to end in `patterns`.
std::vector<double> score_patterns(const word_rows& rows, std::span<const uint8_t> patterns);

/// Fills `leaves`, shaped like the rows, with w t at each position. Positive means 1.
void trace_pattern(const word_rows& rows, std::span<const uint8_t> information,
                   std::span<float> leaves);

/// For each offset, the net evidence of a greedy search whose bit j is row `offset + taps[j]`.
/// A negative tap stands for a bit that is not sent. The search ends at position `horizon`, or once
/// its score is hopeless.
std::vector<double> score_offsets(const word_rows& rows, const pattern_prior& prior,
                                  std::span<const int> taps, std::span<const int> offsets,
                                  int horizon);

} // namespace gr::blindrx::recognition
