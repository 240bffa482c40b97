#include "routing/features.h"

namespace gr::blindrx::routing
{

using namespace dsp;
using namespace phy;

router_input::router_input(const packet_layout& layout, const std::string& name)
    : d_kind(name == "pilot"   ? pilot
             : name == "blind" ? blind
                               : raw),
      d_layout(layout), d_blind(layout)
{
    require(d_kind != raw || name == "raw", "input must be pilot, blind or raw, not '", name, "'");
}

int router_input::rows() const
{
    return std::array{pilot_features::rows, blind_features::rows, 2}[d_kind];
}

int router_input::columns() const
{
    return std::array{pilot_features::columns, blind_features::columns,
                      d_layout.link().fft_size()}[d_kind];
}

void router_input::from_items(int packets, const float* items, float* out)
{
    const bool alike = grant().has_alike_layers();
    for (int packet = 0; packet < packets; ++packet, out += floats()) {
        const float* item = d_layout.item(items, packet);
        d_pilot.extract(d_layout.received(item), item + d_layout.grid_floats(), alike, out);
    }
}

void router_input::from_samples(int packets, std::vector<const sample*> antennas, size_t stride,
                                float* out)
{
    for (int packet = 0; packet < packets; ++packet, out += floats()) {
        if (d_kind == blind)
            d_blind.add(antennas, out);
        else
            to_row(antennas[0] + d_layout.link().carrier().prefix_length(0), columns(), out);
        for (auto& samples : antennas)
            samples += stride;
    }
    d_blind.flush();
}

} // namespace gr::blindrx::routing
