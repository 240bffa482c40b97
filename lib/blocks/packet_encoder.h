#pragma once

#include "blocks/link_block.h"
#include "phy/encoder.h"

namespace gr::blindrx
{

/// Payload bytes in, each user's in turn. Constellation symbols out, on one port for each layer.
/// Zeros complete a stream's last packet.
class packet_encoder : public packet_block
{
public:
    explicit packet_encoder(const phy::link::sptr& link);

private:
    void process(int packets, const gr_vector_const_void_star& in,
                 const gr_vector_void_star& out) override;

    phy::link::sptr d_link;
    phy::encoder d_encoder;
    size_t d_payload_bytes;
};

} // namespace gr::blindrx
