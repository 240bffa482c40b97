#pragma once

#include "blocks/link_block.h"
#include "receiver/report.h"

namespace gr::blindrx
{

/// A receiver's reports in, and the bytes of the delivered payloads out, each user's in turn.
///
/// The first byte after a gap gets the tag `lost_bytes`. A packet's tags move to the first of its
/// bytes. If it has none, other blocks' tags go on to the next packet that has.
class packet_payloads : public durable_block
{
public:
    explicit packet_payloads(const phy::link::sptr& link);

private:
    void begin_stream() override;
    void run(int room, const gr_vector_int& available, const gr_vector_const_void_star& in,
             gr_vector_void_star& out) override;
    void write_tags(uint64_t offset, std::span<const tag_t> own);

    phy::link::sptr d_link;
    receiver::report_layout d_layout;
    std::optional<uint64_t> d_last_number;
    uint64_t d_lost = 0;
    waiting_tags d_tags;
};

} // namespace gr::blindrx
