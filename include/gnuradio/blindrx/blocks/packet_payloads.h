#pragma once

#include <gnuradio/blindrx/receiver/report.h>
#include <gnuradio/block.h>

namespace gr::blindrx
{

/// A receiver's reports in, and the bytes of the delivered payloads out, each user's in turn.
/// A packet's tags move to the first of its bytes, or are dropped with it.
class packet_payloads : public gr::block
{
public:
    explicit packet_payloads(const waveform::link::sptr& link);

    void forecast(int, gr_vector_int& required) override { required[0] = 1; }
    int general_work(int room, gr_vector_int& available, gr_vector_const_void_star& in,
                     gr_vector_void_star& out) override;

private:
    waveform::link::sptr d_link;
    receiver::report_layout d_layout;
};

} // namespace gr::blindrx
