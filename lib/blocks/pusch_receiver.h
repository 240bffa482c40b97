#pragma once

#include "blocks/durable_block.h"
#include "receiver/pusch_receiver.h"

namespace gr::blindrx
{

/// Its metadata are the transmission's fields, without those that are unknown.
pmt::pmt_t pdu_of(const receiver::transmission& sent);

/// A cell's resource grids in, and their arrivals from `burst_sync`. Each transport block comes
/// out of "pdus" once, when it is delivered, and every grant gives a PDU on "reports".
class pusch_receiver : public durable_block
{
public:
    pusch_receiver(const phy::lte::schedule::sptr& grants, int antennas = 1,
                   const receiver::policy& policy = receiver::policy("cascade"),
                   int turbo_iterations = 4, const receiver::success_estimator& success = {});

private:
    void run(int room, const gr_vector_int& available, const gr_vector_const_void_star& in,
             gr_vector_void_star& out) override;
    void begin_stream() override { d_kernel.reset(); }
    void publish(const receiver::transmission& sent);

    receiver::pusch_receiver d_kernel;
    int d_grid_bytes;
    const pmt::pmt_t d_pdus = pmt::intern("pdus"), d_reports = pmt::intern("reports");
};

} // namespace gr::blindrx
