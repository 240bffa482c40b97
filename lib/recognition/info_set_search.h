// Successive cancellation over many words at once, to learn which positions are frozen.
//
// Soft values are t = tanh(LLR / 2), in which the exact box-plus is a product. A frozen position
// adds ln(1 + w t) to a word's evidence, with t signed towards 0 and w the chance that the word's
// earlier decisions were right. The evidence is the log of a likelihood ratio against bits that
// are independent and even: for those, exp(evidence) has mean 1 whatever the set and however
// wrong the scale of the LLRs. That is what bounds false alarms.
#pragma once

#include "recognition/info_set_prior.h"

namespace gr::blindrx::recognition
{

constexpr int max_info_sets = 32;

/// Received words side by side: row j holds bit j of every word. Positive means 1.
struct word_rows {
    std::span<const float> soft;
    int words;
    /// The first w: the chance that a word is a codeword at all. With `unweighted`, w stays 1.
    float inlier_prob;
    /// Empty, or 1 at each shortened bit. That bit of x and of u is 0, and is no evidence.
    std::span<const uint8_t> shortened = {};

    static constexpr float unweighted = 1;
};

struct scored_info_set {
    info_set information;
    double evidence = 0;
    double cost = 0; ///< under the prior
};

/// The sets with the most evidence net of cost, best first, from a list of `list_size`.
std::vector<scored_info_set> search_info_sets(const word_rows& rows, const info_set_prior& prior,
                                              int list_size);

/// The evidence for each of the sets that lie end to end in `info_sets`.
std::vector<double> score_info_sets(const word_rows& rows, std::span<const uint8_t> info_sets);

/// Fills `bit_channels`, shaped like the rows, with w t at each position. Positive means 1.
void trace_info_set(const word_rows& rows, std::span<const uint8_t> information,
                    std::span<float> bit_channels);

/// For each offset, the net evidence of a greedy search whose bit j is row `offset + taps[j]`.
/// A negative tap stands for a bit that is not sent. The search ends at position `horizon`, or once
/// its score is hopeless.
std::vector<double> score_offsets(const word_rows& rows, const info_set_prior& prior,
                                  std::span<const int> taps, std::span<const int> offsets,
                                  int horizon);

} // namespace gr::blindrx::recognition
