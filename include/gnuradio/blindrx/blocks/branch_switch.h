#pragma once

#include <gnuradio/blindrx/blocks/packet_block.h>
#include <gnuradio/blindrx/receiver/loop.h>

namespace gr::blindrx
{

/// Fans packet items out by the `branch` tags on them, or on the router's stream at input 1.
/// A packet goes to the first of `branches` that is at least its tag, or else to the last.
/// Output 0 tells `packet_merge` the order, and one output for each branch follows.
class branch_switch : public gr::block
{
public:
    branch_switch(const waveform::packet_layout& layout, std::vector<int> branches);

    void forecast(int noutput_items, gr_vector_int& ninput_items_required) override;
    int general_work(int noutput_items, gr_vector_int& ninput_items,
                     gr_vector_const_void_star& input_items,
                     gr_vector_void_star& output_items) override;

private:
    std::vector<int> d_branches;
    size_t d_item_size;
};

} // namespace gr::blindrx
