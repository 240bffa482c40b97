#pragma once

#include "blocks/link_block.h"

namespace gr::blindrx
{

/// Back-to-back packets in, on one port for each layer. Bursts out: preamble, packet and silence.
/// LTE subframes stay back to back.
class burst_framer : public packet_block
{
public:
    static constexpr double default_amplitude = 0.2;

    /// `amplitude` is the RMS value of each output during a burst.
    explicit burst_framer(const phy::link::sptr& link, double amplitude = default_amplitude);

private:
    void process(int packets, const gr_vector_const_void_star& in,
                 const gr_vector_void_star& out) override;

    size_t d_packet_samples, d_preamble_samples;
    float d_scale;
    /// For each layer, a burst with zeros for its packet.
    std::vector<std::vector<gr_complex>> d_empty_bursts;
};

} // namespace gr::blindrx
