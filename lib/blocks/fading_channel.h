#pragma once

#include "blocks/link_block.h"
#include "channel/fading.h"

#include <atomic>

namespace gr::blindrx
{

/// A MIMO fading channel with noise: one input for each layer, and one output for each antenna.
///
/// With `packet_samples`, each packet fades independently and stays aligned, as in `simulate`.
/// With 0, the stream passes through one continuous process and comes out `delay()` samples late,
/// because the pulse of a fractional delay starts before its peak.
class fading_channel : public packet_block
{
public:
    fading_channel(const channel::fading_spec& channel, float snr_db, int packet_samples = 0);

    void set_snr_db(float snr_db);
    int delay() const { return d_packet_samples ? 0 : d_fading.lead(); }

private:
    void begin_stream() override;
    void process(int packets, const gr_vector_const_void_star& in,
                 const gr_vector_void_star& out) override;
    void process_stream(int count, const gr_vector_const_void_star& in,
                        const gr_vector_void_star& out);

    channel::fading d_fading;
    std::atomic<float> d_snr_db;
    int d_packet_samples;
    /// For each layer of a stream, the samples that the filter still needs.
    std::vector<std::vector<gr_complex>> d_recent;
};

} // namespace gr::blindrx
