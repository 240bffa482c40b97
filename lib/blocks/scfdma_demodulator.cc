#include <gnuradio/blindrx/blocks/scfdma_demodulator.h>

namespace gr::blindrx
{

scfdma_demodulator::scfdma_demodulator(const waveform::packet_layout& layout)
    : packet_block("scfdma_demodulator",
                   sample_ports(layout.antennas(), layout.link().packet_samples()),
                   {{layout.bytes()}}, layout.batch()),
      d_demodulator(layout)
{
}

void scfdma_demodulator::process(int packets, const gr_vector_const_void_star& in,
                                 const gr_vector_void_star& out)
{
    const auto& layout = d_demodulator.layout();
    const auto numbers = packet_numbers(packets);
    for (int packet = 0; packet < packets; ++packet)
        d_demodulator.add(numbers[packet],
                          samples_at<const gr_complex>(in, packet * layout.link().packet_samples()),
                          layout.item(static_cast<float*>(out[0]), packet));
    d_demodulator.flush();
}

} // namespace gr::blindrx
