#pragma once

#include "phy/packet.h"

namespace gr::blindrx::receiver
{

/// The channels that a batch of a link's packets really met, in place of their estimates. To the
/// receiver, each symbol is then a hop of its own.
class true_channels
{
public:
    /// On the scale of the samples, `response` is [packet][symbol][antenna][layer][subcarrier], and
    /// `noise` is [packet][symbol][antenna].
    true_channels(const phy::packet_layout& layout, int packets, const float* items,
                  std::span<const sample> response, std::span<const float> noise);

    const float* channel(int packet) const { return &d_channels[packet * d_floats]; }

private:
    size_t d_floats;
    aligned_vector<float> d_channels;
};

} // namespace gr::blindrx::receiver
