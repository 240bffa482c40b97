#pragma once

#include <gnuradio/blindrx/blocks/packet_block.h>
#include <gnuradio/blindrx/receiver/report.h>

namespace gr::blindrx
{

/// Puts the reports of parallel receivers back in order. Input 0 is the order from `branch_switch`,
/// so that it waits only for the branch that has the next packet.
class packet_merge : public gr::block
{
public:
    packet_merge(const waveform::link::sptr& link, int branches);

    void forecast(int noutput_items, gr_vector_int& ninput_items_required) override;
    int general_work(int noutput_items, gr_vector_int& ninput_items,
                     gr_vector_const_void_star& input_items,
                     gr_vector_void_star& output_items) override;

private:
    size_t d_item_size;
    /// The input that the next report must come from, or 0 while that is not known.
    size_t d_awaited = 0;
};

} // namespace gr::blindrx
