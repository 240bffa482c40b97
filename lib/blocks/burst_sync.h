#pragma once

#include "blocks/link_block.h"
#include "sync/synchronizer.h"

namespace gr::blindrx
{

/// One stream for each antenna in; the packets found in them out, back to back and with no
/// frequency offset.
///
/// A packet whose number does not follow the last gets the tag `packet_number`. One more output
/// may be connected, for an item of `sync::arrival` a packet. If it is not, packets get the
/// tags `rx_sample` and `freq_offset` instead, which cost more. The first input's tags move to
/// the packet that they lie in, or else to the next.
class burst_sync : public durable_block
{
public:
    static std::shared_ptr<burst_sync>
    make(const phy::link::sptr& link, int antennas = 2,
         double max_offset = sync::synchronizer::default_max_offset);

    /// For the subframes in which a table has grants.
    static std::shared_ptr<burst_sync>
    make(const phy::lte::schedule::sptr& grants, int antennas = 2,
         double max_offset = sync::synchronizer::default_max_offset);

    using kernel_maker = std::function<std::unique_ptr<sync::synchronizer>()>;
    burst_sync(kernel_maker make_kernel, int antennas);

    bool start() override;

private:
    int needs(int port) const override;
    void begin_stream() override;
    void run(int room, const gr_vector_int& available, const gr_vector_const_void_star& in,
             gr_vector_void_star& out) override;
    bool input_has_ended() const;
    void write(const sync::arrival& found, int index, gr_vector_void_star& out);

    kernel_maker d_make_kernel;
    std::unique_ptr<sync::synchronizer> d_kernel;
    int d_packet_samples, d_antennas;
    /// The number that the blocks after this one will give the next packet, if that is known.
    std::optional<uint64_t> d_next_number = 0;
    /// With indices in the stream as offsets.
    waiting_tags d_tags;
    /// Whether the kernel may hold more packets, and whether it knows that the input has ended.
    bool d_holding = false, d_finished = false;
    const pmt::pmt_t d_number_key = pmt::intern("packet_number"),
                     d_sample_key = pmt::intern("rx_sample"),
                     d_offset_key = pmt::intern("freq_offset");
};

} // namespace gr::blindrx
