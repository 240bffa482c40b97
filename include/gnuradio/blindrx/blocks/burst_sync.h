#pragma once

#include <gnuradio/blindrx/waveform/synchronizer.h>
#include <gnuradio/block.h>

namespace gr::blindrx
{

/// One stream for each antenna in; the packets found in them out, back to back and with no
/// frequency offset.
///
/// A packet whose number does not follow the last gets the tag `packet_number`. One more output
/// may be connected, for an item of `waveform::arrival` a packet. If it is not, packets get the
/// tags `rx_sample` and `freq_offset` instead, which cost more. The input's tags are dropped.
class burst_sync : public gr::block
{
public:
    static std::shared_ptr<burst_sync>
    make(const waveform::link::sptr& link, int antennas = 2,
         double max_offset = waveform::synchronizer::default_max_offset);

    burst_sync(std::unique_ptr<waveform::synchronizer> kernel, int packet_samples, int antennas);

    void forecast(int, gr_vector_int& required) override;
    int general_work(int room, gr_vector_int& available, gr_vector_const_void_star& in,
                     gr_vector_void_star& out) override;

private:
    bool input_has_ended() const;
    void write(const waveform::arrival& found, int index, gr_vector_void_star& out);

    std::unique_ptr<waveform::synchronizer> d_kernel;
    int d_packet_samples, d_antennas;
    uint64_t d_next_number = 0;
    /// Whether the kernel may hold more packets, and whether it knows that the input has ended.
    bool d_holding = false, d_finished = false;
    const pmt::pmt_t d_number_key = pmt::intern("packet_number"),
                     d_sample_key = pmt::intern("rx_sample"),
                     d_offset_key = pmt::intern("freq_offset");
};

} // namespace gr::blindrx
