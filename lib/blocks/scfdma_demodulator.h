#pragma once

#include "blocks/link_block.h"
#include "phy/scfdma.h"

namespace gr::blindrx
{

/// Aligned packets of samples in, back to back, on one port for each antenna. Out come a link's
/// packet items, with no channel estimate yet, or a carrier's resource grids.
class scfdma_demodulator : public packet_block
{
public:
    explicit scfdma_demodulator(const phy::packet_layout& layout);
    scfdma_demodulator(const phy::carrier& band, int antennas);

private:
    scfdma_demodulator(const phy::carrier& band, const phy::grid_layout& grid, int item_bytes);

    void process(int packets, const gr_vector_const_void_star& in,
                 const gr_vector_void_star& out) override;

    phy::demodulator d_demodulator;
    int d_packet_samples, d_grid_floats, d_item_floats;
};

} // namespace gr::blindrx
