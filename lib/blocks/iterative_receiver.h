#pragma once

#include "blocks/link_block.h"
#include "receiver/link_receiver.h"

namespace gr::blindrx
{

/// The equaliser-decoder loop. Estimated packet items in, and optionally the router's stream.
/// One report out for each packet. Under the policy "branch" it follows the `branch` tags of either
/// input, and a packet without one goes to the last branch. "adaptive" reads the predictions
/// in the router's stream, or else asks the router of `success`. On a link with several rv it
/// combines retransmissions.
class iterative_receiver : public packet_block
{
public:
    iterative_receiver(const phy::packet_layout& layout,
                       const receiver::policy& policy = receiver::policy("cascade"),
                       int turbo_iterations = 4, const receiver::success_estimator& success = {});

private:
    void process(int packets, const gr_vector_const_void_star& in,
                 const gr_vector_void_star& out) override;

    receiver::link_receiver d_receiver;
};

} // namespace gr::blindrx
