#include <gnuradio/blindrx/blocks/packet_encoder.h>

namespace gr::blindrx
{

packet_encoder::packet_encoder(const waveform::link::sptr& link)
    : packet_block("packet_encoder", {{1, link->payload_bytes()}},
                   sample_ports(link->layers(), link->layer_symbols()), transmit_batch(*link)),
      d_encoder(link), d_payload_bytes(link->payload_bytes())
{
}

void packet_encoder::process(int packets, const gr_vector_const_void_star& in,
                             const gr_vector_void_star& out)
{
    const auto* payloads = static_cast<const uint8_t*>(in[0]);
    const auto numbers = packet_numbers(packets);
    for (int packet = 0; packet < packets; ++packet)
        d_encoder.encode(numbers[packet], 0, {payloads + packet * d_payload_bytes, d_payload_bytes},
                         samples_at<gr_complex>(out, packet * output_multiple()));
}

} // namespace gr::blindrx
