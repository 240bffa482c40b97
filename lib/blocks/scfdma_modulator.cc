#include "blocks/scfdma_modulator.h"

namespace gr::blindrx
{

scfdma_modulator::scfdma_modulator(const phy::link::sptr& link)
    : packet_block("scfdma_modulator", sample_ports(link->layers(), link->layer_symbols()),
                   sample_ports(link->layers(), link->packet_samples()), transmit_batch(*link)),
      d_link(link), d_modulator(*link)
{
}

void scfdma_modulator::process(int packets, const gr_vector_const_void_star& in,
                               const gr_vector_void_star& out)
{
    const auto numbers = packet_numbers(packets);
    for (int packet = 0; packet < packets; ++packet)
        d_modulator.add(d_link->plan_of(numbers[packet]),
                        samples_at<const gr_complex>(in, packet * d_link->layer_symbols()),
                        samples_at<gr_complex>(out, packet * d_link->packet_samples()));
    d_modulator.flush();
}

} // namespace gr::blindrx
