#pragma once

#include "phy/link.h"
#include <gnuradio/blindrx/phy/lte/grant.h>

#include <optional>

namespace gr::blindrx::analysis
{

constexpr int beta_indices = 16;

/// A transport block that was decoded, and so is recognised if it is sent again.
struct known_block {
    /// Its latest transmission.
    phy::lte::grant grant;
    std::vector<uint8_t> payload;
    /// The encoder's output for all its code blocks.
    std::vector<uint8_t> coded;
};

/// An RNTI that the user gave, and what has been learnt of its device.
struct device {
    /// Without `betas`, the offsets are learnt from the transmissions.
    device(uint16_t own_rnti, int most_bits, const std::optional<std::array<int, 3>>& betas);

    /// Makes the offsets likelier that give this grant's control fields their sizes.
    void learn(const phy::lte::grant& decoded);
    std::array<int, 3> likeliest_betas() const;

    uint16_t rnti;
    int most_bits_per_symbol;
    /// By `control_kind`, the log probability of each offset index.
    std::array<std::array<float, beta_indices>, phy::control_fields> beta_priors{};
    /// The sizes of its latest CQI reports.
    std::array<int, 2> cqi_sizes{};
    std::array<std::optional<known_block>, phy::link::harq_processes> processes;
};

} // namespace gr::blindrx::analysis
