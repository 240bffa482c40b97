#pragma once

#include "receiver/soft_symbols.h"
#include <gnuradio/blindrx/phy/lte/grant.h>

namespace gr::blindrx::analysis
{

constexpr int modulations = 3, data_symbols = phy::max_symbols - 2;

/// One user's equalised symbols in a subframe, and what they show before any RNTI is known.
class equalized_user
{
public:
    /// `comb_odds` are the log odds of SRS or silence in the last symbol that its spectrum gives.
    /// The symbols of a user that `hops` are also freed of a frequency offset.
    equalized_user(const receiver::soft_symbols& soft, int layer, bool hops, float comb_odds);

    int subcarriers() const { return d_symbols.length(); }
    const dsp::rows& symbols() const { return d_symbols; }
    /// Radians a symbol that were taken out.
    float rotation() const { return d_rotation; }

    /// The log odds that they are any constellation in the noise that the pilots show, and not
    /// Gaussian.
    float constellation_odds() const { return d_constellation_odds; }
    /// Whether those are higher than any wrong DFT size or place makes them.
    bool is_clear() const;
    /// Log probabilities.
    float modulation_prior(int bits_per_symbol) const { return d_priors[bits_per_symbol / 2 - 1]; }
    float shortened_prior(bool shortened) const;
    int likeliest_bits_per_symbol() const;
    /// The RMS distance from that constellation.
    float evm() const;

    /// The LLR buffer of a single layer with this user's grant.
    void demap(const phy::plan& planned, float* llr_buffer) const;
    /// For each bit in the order of sending, and still scrambled: the mean of (-1)^bit, kept well
    /// away from certainty.
    std::vector<float> soft_bits(int bits_per_symbol) const;

private:
    void remove_rotation();
    void fit_constellations(float comb_odds);
    float demap_symbol(const phy::symbol_format& format, int index, float* llrs) const;

    dsp::rows d_symbols;
    /// As the equaliser predicts it for each symbol.
    std::array<float, data_symbols> d_error{};
    /// For each modulation: what the predicted error must be multiplied by, and its probability.
    std::array<float, modulations> d_error_factors{}, d_priors{};
    float d_shortened_odds = 0, d_constellation_odds = 0, d_rotation = 0;
};

/// The largest size of a soft bit. One symbol in some dozens may be control information or hit.
constexpr float surest_soft_bit = 0.98f;

} // namespace gr::blindrx::analysis
