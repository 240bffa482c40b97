#pragma once

#include "analysis/hypotheses.h"

#include "phy/lte/schedule.h"
#include "receiver/decoder.h"

namespace gr::blindrx::analysis
{

/// Tries a hypothesis by decoding. Many guesses wear out a CRC, so a block that passes is encoded
/// again and compared with what each transmission received.
class block_trial
{
public:
    struct transmission {
        /// With its control fields.
        phy::lte::grant grant;
        phy::plan plan;
        /// The received LLRs, and once the block is decoded the sent bits in the same layout.
        aligned_vector<float> llr_buffer, sent;
        /// It carries the block.
        bool is_confirmed = false;
    };

    block_trial();

    /// Completes the guess's grants with their likeliest control fields.
    void plan(const hypothesis& guess, const phy::lte::schedule& cell, int bandwidth_prb);
    /// Whether the latest transmission is confirmed. Its control fields are then those that fit
    /// the block best.
    bool decode(const hypothesis& guess, const phy::lte::schedule& cell);

    /// One for each part of the guess.
    std::span<const transmission> transmissions() const { return d_transmissions; }
    const known_block& block() const { return d_block; }

private:
    using options = std::array<std::vector<control_option>, 2>;

    bool decode_block();
    float compare(transmission& own) const;
    void confirm(transmission& own) const;
    void choose_indicators(const hypothesis& guess, const phy::lte::schedule& cell, int index);

    receiver::decoder d_decoder;
    receiver::user_decoding d_decoding;
    std::vector<transmission> d_transmissions;
    /// For each of them, the sizes of HARQ-ACK and RI that are nearly as likely as the likeliest.
    std::vector<options> d_options;
    std::vector<float> d_earlier;
    known_block d_block;
};

} // namespace gr::blindrx::analysis
