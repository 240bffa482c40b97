// Blocks for flowgraphs in C++. docs/blocks.md has their ports, tags and parameters.
#pragma once

#include <gnuradio/blindrx/fec/polar_code.h>
#include <gnuradio/blindrx/phy/lte/grant.h>
#include <gnuradio/block.h>

namespace gr::blindrx
{

gr::block_sptr make_turbo_encoder(int block_size, const std::string& crc = "");
gr::block_sptr make_turbo_decoder(int block_size, int iterations = 6, const std::string& crc = "");
gr::block_sptr make_polar_encoder(const std::shared_ptr<const fec::polar_code>& code);
gr::block_sptr make_polar_decoder(const std::shared_ptr<const fec::polar_code>& code,
                                  int list_size = 1);

/// A cell's receiver is these three in a row. The synchroniser's output after the antennas goes to
/// the PUSCH receiver's second input. The grants are as for `uplink_receiver`.
gr::block_sptr make_burst_sync(const phy::lte::cell& cell, std::vector<phy::lte::grant> grants,
                               int antennas = 1);
gr::block_sptr make_scfdma_demodulator(const phy::lte::cell& cell, int antennas = 1);
gr::block_sptr make_pusch_receiver(const phy::lte::cell& cell, std::vector<phy::lte::grant> grants,
                                   int antennas = 1);

} // namespace gr::blindrx
