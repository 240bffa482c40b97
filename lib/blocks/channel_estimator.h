#pragma once

#include "blocks/link_block.h"
#include "receiver/estimator.h"

namespace gr::blindrx
{

/// Packet items in, and the same out with channel and noise estimated from the pilots.
class channel_estimator : public packet_block
{
public:
    explicit channel_estimator(const phy::packet_layout& layout);

private:
    void process(int packets, const gr_vector_const_void_star& in,
                 const gr_vector_void_star& out) override;

    phy::packet_layout d_layout;
    receiver::estimator d_estimator;
};

} // namespace gr::blindrx
