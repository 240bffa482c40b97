#pragma once

#include <gnuradio/blindrx/blocks/packet_block.h>
#include <gnuradio/blindrx/receiver/features.h>

namespace gr::blindrx
{

/// A router's input, one matrix of floats for each packet. "pilot" takes estimated packet items;
/// "blind" and "raw" take each antenna's aligned samples. Tags stay with the packets.
class packet_features : public packet_block
{
public:
    explicit packet_features(receiver::router_input input);

private:
    static std::vector<port> input_ports(const receiver::router_input& input);
    void process(int packets, const gr_vector_const_void_star& in,
                 const gr_vector_void_star& out) override;

    receiver::router_input d_input;
};

} // namespace gr::blindrx
