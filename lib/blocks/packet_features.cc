#include <gnuradio/blindrx/blocks/packet_features.h>

namespace gr::blindrx
{

packet_features::packet_features(receiver::router_input input)
    : packet_block("packet_features", input_ports(input), {{int(input.floats() * sizeof(float))}},
                   input.layout().batch()),
      d_input(std::move(input))
{
}

std::vector<packet_block::port> packet_features::input_ports(const receiver::router_input& input)
{
    const auto& layout = input.layout();
    auto ports = input.reads_samples()
                     ? sample_ports(layout.antennas(), layout.link().packet_samples())
                     : std::vector<port>{{layout.bytes()}};
    ports[0].passes_tags = false;
    return ports;
}

void packet_features::process(int packets, const gr_vector_const_void_star& in,
                              const gr_vector_void_star& out)
{
    auto* features = static_cast<float*>(out[0]);
    if (d_input.reads_samples())
        d_input.from_samples(packets, samples_at<const gr_complex>(in, 0),
                             d_input.layout().link().packet_samples(), features);
    else
        d_input.from_items(packets, static_cast<const float*>(in[0]), features);
}

} // namespace gr::blindrx
