#pragma once

#include "blocks/link_block.h"
#include "receiver/single_pass.h"

namespace gr::blindrx
{

/// One equaliser pass. Estimated packet items in, and optionally a vector of prior LLRs for each.
/// Out come the LLRs of the sent bits, user by user, and optionally the equalised symbols.
class soft_pic_equalizer : public packet_block
{
public:
    explicit soft_pic_equalizer(const phy::packet_layout& layout);

private:
    void process(int packets, const gr_vector_const_void_star& in,
                 const gr_vector_void_star& out) override;

    receiver::equalizer_pass d_pass;
};

} // namespace gr::blindrx
