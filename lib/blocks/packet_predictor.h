#pragma once

#include "blocks/link_block.h"
#include "routing/features.h"
#include "routing/router.h"

namespace gr::blindrx
{

/// The inside of `packet_router`. The input "pilot" takes estimated packet items, and the others
/// each antenna's aligned samples. Each packet's prediction comes out, and if there are `branches`,
/// the tag `branch` with the first that is likely, or else the last. Other tags stay with the
/// packets.
class packet_predictor : public packet_block
{
public:
    packet_predictor(routing::router_input input, routing::network ask, std::vector<int> branches);

private:
    static std::vector<port> input_ports(const routing::router_input& input);
    void process(int packets, const gr_vector_const_void_star& in,
                 const gr_vector_void_star& out) override;

    routing::router_input d_input;
    routing::network d_network;
    std::vector<int> d_branches;
    std::vector<float> d_features;
    /// The link's, for each packet of a batch.
    std::vector<routing::grant_features> d_grants;
};

} // namespace gr::blindrx
