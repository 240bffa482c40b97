#include "blocks/scfdma_demodulator.h"

namespace gr::blindrx
{

scfdma_demodulator::scfdma_demodulator(const phy::packet_layout& layout)
    : scfdma_demodulator(layout.link().carrier(), layout, layout.bytes())
{
}

scfdma_demodulator::scfdma_demodulator(const phy::carrier& band, int antennas)
    : scfdma_demodulator(band, {band, antennas}, phy::grid_layout(band, antennas).grid_bytes())
{
}

scfdma_demodulator::scfdma_demodulator(const phy::carrier& band, const phy::grid_layout& grid,
                                       int item_bytes)
    : packet_block("scfdma_demodulator", sample_ports(grid.antennas(), band.packet_samples()),
                   {{item_bytes}}, phy::batch_of(item_bytes)),
      d_demodulator(band, grid.antennas()), d_packet_samples(band.packet_samples()),
      d_grid_floats(grid.grid_floats()), d_item_floats(item_bytes / sizeof(float))
{
}

void scfdma_demodulator::process(int packets, const gr_vector_const_void_star& in,
                                 const gr_vector_void_star& out)
{
    const auto numbers = packet_numbers(packets);
    for (int packet = 0; packet < packets; ++packet) {
        float* item = static_cast<float*>(out[0]) + size_t(packet) * d_item_floats;
        d_demodulator.add(numbers[packet],
                          samples_at<const gr_complex>(in, packet * d_packet_samples), item);
        // No noise level means no estimate.
        const int header_floats = sizeof(phy::channel_header) / sizeof(float);
        std::fill_n(item + d_grid_floats, std::min(header_floats, d_item_floats - d_grid_floats),
                    0.0f);
    }
    d_demodulator.flush();
}

} // namespace gr::blindrx
