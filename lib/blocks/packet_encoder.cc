#include "blocks/packet_encoder.h"

namespace gr::blindrx
{

packet_encoder::packet_encoder(const phy::link::sptr& link)
    : packet_block("packet_encoder",
                   {{.item_size = 1, .items = link->payload_bytes(), .pads = true}},
                   sample_ports(link->layers(), link->layer_symbols()), transmit_batch(*link)),
      d_link(link), d_payload_bytes(link->payload_bytes())
{
}

void packet_encoder::process(int packets, const gr_vector_const_void_star& in,
                             const gr_vector_void_star& out)
{
    const auto* payloads = static_cast<const uint8_t*>(in[0]);
    const auto numbers = packet_numbers(packets);
    for (int packet = 0; packet < packets; ++packet)
        d_encoder.encode(d_link->plan_of(numbers[packet]),
                         {payloads + packet * d_payload_bytes, d_payload_bytes},
                         samples_at<gr_complex>(out, packet * output_multiple()));
}

} // namespace gr::blindrx
