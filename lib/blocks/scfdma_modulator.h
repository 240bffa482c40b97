#pragma once

#include "blocks/link_block.h"
#include "phy/scfdma.h"

namespace gr::blindrx
{

/// Constellation symbols in and packets of samples out, back to back, on one port for each layer.
class scfdma_modulator : public packet_block
{
public:
    explicit scfdma_modulator(const phy::link::sptr& link);

private:
    void process(int packets, const gr_vector_const_void_star& in,
                 const gr_vector_void_star& out) override;

    phy::link::sptr d_link;
    phy::modulator d_modulator;
};

} // namespace gr::blindrx
