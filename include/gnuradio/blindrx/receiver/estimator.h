#pragma once

#include <gnuradio/blindrx/receiver/beliefs.h>
#include <gnuradio/blindrx/receiver/smoother.h>

namespace gr::blindrx::receiver
{

/// Estimates channel and noise. `channel` is the estimate's part of a packet item, or a copy of it.
class estimator
{
public:
    explicit estimator(waveform::packet_layout layout);

    const waveform::packet_layout& layout() const { return d_seen.layout; }

    /// From the pilots alone. The noise is what they leave in directions that no channel reaches.
    void from_pilots(const float* item, float* channel);

    /// Improves an estimate with the decoder's soft symbols as further pilots, each weighted by
    /// how little interference it leaves. Without `beliefs`, it goes over the pilots again.
    void refine(const float* item, const symbol_beliefs* beliefs, float* channel);

    /// The true channel in place of an estimate. `response` is [antenna][layer][term][subcarrier],
    /// and like `noise` on the scale of the samples.
    void assume(const float* item, std::span<const waveform::sample> response, float noise,
                float* channel) const;

private:
    observations d_seen;
    /// One row for each layer and term.
    waveform::rows d_raw;
};

} // namespace gr::blindrx::receiver
