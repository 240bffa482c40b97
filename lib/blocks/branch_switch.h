#pragma once

#include "blocks/link_block.h"
#include "receiver/report.h"

namespace gr::blindrx
{

/// Fans packet items out by the `branch` tags on them, or on the router's stream at input 1.
/// A packet goes to the first of `branches` that is at least its tag, or else to the last.
/// Output 0 tells `packet_merge` the order, and one output for each branch follows.
class branch_switch : public durable_block
{
public:
    branch_switch(const phy::packet_layout& layout, std::vector<int> branches);

private:
    void run(int room, const gr_vector_int& available, const gr_vector_const_void_star& in,
             gr_vector_void_star& out) override;
    std::vector<int> d_branches;
    size_t d_item_size;
};

} // namespace gr::blindrx
