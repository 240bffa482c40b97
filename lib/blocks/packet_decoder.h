#pragma once

#include "blocks/link_block.h"
#include "receiver/single_pass.h"

namespace gr::blindrx
{

/// One decoder pass. The LLRs of the sent bits in. Out come a report for each packet and
/// optionally a vector of a posteriori LLRs, which is the next equaliser's prior.
class packet_decoder : public packet_block
{
public:
    explicit packet_decoder(const phy::link::sptr& link, int turbo_iterations = 4);

private:
    void process(int packets, const gr_vector_const_void_star& in,
                 const gr_vector_void_star& out) override;

    receiver::decoder_pass d_pass;
};

} // namespace gr::blindrx
