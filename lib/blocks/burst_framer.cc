#include "blocks/burst_framer.h"

#include "dsp/samples.h"
#include "phy/paper/preamble.h"
#include <gnuradio/blindrx/require.h>

namespace gr::blindrx
{

burst_framer::burst_framer(const phy::link::sptr& link, double amplitude)
    : packet_block("burst_framer", sample_ports(link->layers(), link->packet_samples()),
                   sample_ports(link->layers(), phy::burst_length(*link)), transmit_batch(*link)),
      d_packet_samples(link->packet_samples()), d_preamble_samples(phy::preamble_length(*link)),
      d_scale(amplitude * std::sqrt(link->layers()))
{
    require(amplitude > 0 && amplitude <= 1, "amplitude must be above 0 and at most 1, not ",
            amplitude);
    for (int layer = 0; layer < link->layers(); ++layer) {
        auto& burst = d_empty_bursts.emplace_back(phy::burst_length(*link));
        dsp::add_scaled(phy::preamble(*link, layer), d_scale, burst.data());
    }
}

void burst_framer::process(int packets, const gr_vector_const_void_star& in,
                           const gr_vector_void_star& out)
{
    for (size_t layer = 0; layer < out.size(); ++layer) {
        const auto* packet = static_cast<const gr_complex*>(in[layer]);
        auto* burst = static_cast<gr_complex*>(out[layer]);
        for (int index = 0; index < packets; ++index, packet += d_packet_samples) {
            auto* next = std::ranges::copy(d_empty_bursts[layer], burst).out;
            dsp::add_scaled({packet, d_packet_samples}, d_scale, burst + d_preamble_samples);
            burst = next;
        }
    }
}

} // namespace gr::blindrx
