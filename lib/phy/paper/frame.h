#pragma once

#include "phy/link.h"

namespace gr::blindrx::phy::paper
{

/// Our frame for the link of Radi et al.: pilot symbols, and one user on all layers.
struct frame {
    int fft_size = 128, subcarriers = 72, data_symbols = 3, layers = 2, bits_per_symbol = 2;
    int payload_bytes = 64;
    /// One redundancy version for each HARQ transmission.
    std::vector<int> rv{0};
    /// In place of the turbo code: one word on each layer.
    std::shared_ptr<const fec::polar_code> polar = nullptr;
    int list_size = 8;
    /// Layers that are scrambled alike have the same codebook, so one's word can leak into the
    /// other and pass its CRC there. Release 0.1 sent polar words like that.
    bool scrambled = true;
    int pilot_symbols = 1;
};

link make_link(const frame& settings);

} // namespace gr::blindrx::phy::paper
