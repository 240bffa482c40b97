#include "receiver/true_channels.h"

#include "receiver/stage_arrays.h"

namespace gr::blindrx::receiver
{

using namespace phy;

true_channels::true_channels(const packet_layout& layout, int packets, const float* items,
                             std::span<const sample> response, std::span<const float> noise)
{
    const auto& where = layout.link().allocation();
    const size_t width = where.subcarriers, rows = packets * where.symbols() * layout.antennas();
    require(noise.size() == rows && response.size() == rows * where.layers * width,
            "the true channel does not fit iq");
    d_floats = where.symbols() * layout.hop_floats();
    d_channels.resize(packets * d_floats);
    for (size_t i = 0; i < size_t(packets); ++i)
        write_channel(layout.received(layout.item(items, i)),
                      &response[i * response.size() / packets], &noise[i * noise.size() / packets],
                      &d_channels[i * d_floats]);
}

} // namespace gr::blindrx::receiver
