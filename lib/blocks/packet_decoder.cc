#include "blocks/packet_decoder.h"

namespace gr::blindrx
{

packet_decoder::packet_decoder(const phy::link::sptr& link, int turbo_iterations)
    : packet_block("packet_decoder", {{sizeof(float), link->sent_bits()}},
                   {{receiver::report_layout(*link).bytes()},
                    {int(sizeof(float)) * link->sent_bits(), 1, true}},
                   transmit_batch(*link)),
      d_pass(link, turbo_iterations)
{
}

void packet_decoder::process(int packets, const gr_vector_const_void_star& in,
                             const gr_vector_void_star& out)
{
    d_pass.run(packet_numbers(packets), static_cast<const float*>(in[0]),
               static_cast<uint8_t*>(out[0]),
               out.size() > 1 ? static_cast<float*>(out[1]) : nullptr);
}

} // namespace gr::blindrx
