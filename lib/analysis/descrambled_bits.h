#pragma once

#include "analysis/device.h"

#include <span>

namespace gr::blindrx::analysis
{

/// A guess at one control field.
struct control_option {
    uint8_t bits = 0, beta = 0;
    /// Constellation symbols that it takes.
    int elements = 0;
    /// Its log probability beforehand, and with the signal's evidence added.
    float prior = 0, score = 0;
};

/// A transmission's soft bits under a guess at its RNTI, modulation and shortening, and the control
/// fields that they suggest. Soft bits are the mean of (-1)^bit.
class descrambled_bits
{
public:
    /// `soft` is in the order of sending.
    descrambled_bits(std::span<const float> soft, const phy::lte::grant& guess, int cell_id);

    /// The bits of the first of `blocks` code blocks, if the CQI takes so many elements. Those
    /// which HARQ-ACK and RI may have taken or moved are erased.
    std::span<const float> first_block(int cqi_elements, int blocks) const;

    /// The sizes that HARQ-ACK or RI may have in `guess`, none included, the likeliest first.
    std::vector<control_option> indicator_options(phy::lte::control_kind kind,
                                                  phy::lte::grant guess, int block_bits,
                                                  const device& sender) const;
    /// The log-likelihood ratio of a CQI of this size, against data.
    float cqi_evidence(const control_option& option) const;

private:
    void read_indicator(phy::lte::control_kind kind, std::span<const float> soft,
                        std::span<const uint8_t> flips);
    int likeliest_elements(phy::lte::control_kind kind) const;

    int d_rows, d_columns, d_bits;
    /// In the order in which the channel interleaver was filled.
    std::vector<float> d_soft;
    /// For HARQ-ACK and RI, for one bit and two, and by elements: the log-likelihood ratio of the
    /// field against data. It ends where that has become hopeless.
    std::array<std::array<std::vector<float>, 2>, 2> d_evidence;
};

/// The CQI's sizes, none included, whose prior is above `least`. A cell of `prbs` resource blocks
/// has its own size of subband report.
std::vector<control_option> cqi_options(phy::lte::grant guess, int block_bits, const device& sender,
                                        int prbs, float least);

/// The log-likelihood ratio of these bits against random ones.
float evidence_for(std::span<const float> soft, std::span<const uint8_t> bits);

} // namespace gr::blindrx::analysis
