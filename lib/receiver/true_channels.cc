#include <gnuradio/blindrx/receiver/true_channels.h>

namespace gr::blindrx::receiver
{

using namespace phy;

true_channels::true_channels(const packet_layout& layout, int packets, const float* items,
                             std::span<const sample> response, std::span<const float> noise)
{
    const auto& where = layout.link().allocation();
    const size_t width = where.subcarriers,
                 readings = packets * where.symbols() * layout.antennas();
    require(noise.size() == readings && response.size() == readings * where.layers * width,
            "the true channel does not fit iq");
    d_floats = where.symbols() * layout.hop_floats();
    d_channels.resize(packets * d_floats);

    std::vector<sample> scaled(width);
    for (size_t i = 0; i < readings; ++i) {
        const size_t antenna = i % layout.antennas(), hop = i / layout.antennas();
        const float gain = header<grid_header>(layout.item(items, hop / where.symbols())).gain;
        float* channel = &d_channels[hop * layout.hop_floats()];
        auto& known = header<channel_header>(channel);
        float signal = 0;
        for (int layer = 0; layer < where.layers; ++layer) {
            for (size_t k = 0; k < width; ++k) {
                scaled[k] = response[(i * where.layers + layer) * width + k] * gain;
                known.power[antenna][layer] += std::norm(scaled[k]) / width;
            }
            dsp::to_row(scaled.data(), width, channel + layout.channel(antenna, layer, level));
            signal += known.power[antenna][layer];
        }
        known.set_noise(antenna, noise[i] * gain * gain, signal);
    }
}

plan true_channels::by_symbol(plan planned)
{
    const int symbols = planned.allocation.symbols();
    planned.allocation.hops.clear();
    for (int symbol = 0; symbol < symbols; ++symbol)
        planned.allocation.hops.push_back({symbol, 1});
    return planned;
}

} // namespace gr::blindrx::receiver
