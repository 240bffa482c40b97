#pragma once

#include "blocks/link_block.h"
#include "receiver/report.h"

namespace gr::blindrx
{

/// Puts the reports of parallel receivers back in order. Input 0 is the order from `branch_switch`,
/// so that it waits only for the branch that has the next packet.
class packet_merge : public durable_block
{
public:
    packet_merge(const phy::link::sptr& link, int branches);

private:
    int needs(int port) const override { return port == 0 || size_t(port) == d_awaited; }
    void begin_stream() override { d_awaited = 0; }
    void run(int room, const gr_vector_int& available, const gr_vector_const_void_star& in,
             gr_vector_void_star& out) override;
    size_t d_item_size;
    /// The input that the next report must come from, or 0 while that is not known.
    size_t d_awaited = 0;
};

} // namespace gr::blindrx
