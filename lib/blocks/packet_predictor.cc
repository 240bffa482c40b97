#include "blocks/packet_predictor.h"

namespace gr::blindrx
{

packet_predictor::packet_predictor(routing::router_input input, routing::network ask,
                                   std::vector<int> branches)
    : packet_block("packet_predictor", input_ports(input),
                   {{sizeof(receiver::success_probabilities)}}, input.layout().batch()),
      d_input(std::move(input)), d_network(std::move(ask)), d_branches(std::move(branches)),
      d_grants(d_input.layout().batch(), d_input.grant())
{
    for (const int k : d_branches)
        require(k >= 0 && k <= receiver::last_branch, "there is no branch ", k);
}

std::vector<packet_block::port> packet_predictor::input_ports(const routing::router_input& input)
{
    const auto& layout = input.layout();
    auto ports = input.reads_samples()
                     ? sample_ports(layout.antennas(), layout.link().packet_samples())
                     : std::vector<port>{{layout.bytes()}};
    ports[0].passes_tags = false;
    return ports;
}

void packet_predictor::process(int packets, const gr_vector_const_void_star& in,
                               const gr_vector_void_star& out)
{
    const auto& link = d_input.layout().link();
    d_features.resize(size_t(packets) * d_input.floats());
    if (d_input.reads_samples())
        d_input.from_samples(packets, samples_at<const gr_complex>(in, 0), link.packet_samples(),
                             d_features.data());
    else
        d_input.from_items(packets, static_cast<const float*>(in[0]), d_features.data());

    const std::span predicted(static_cast<receiver::success_probabilities*>(out[0]), packets);
    d_network(d_features, std::span(d_grants).first(packets), predicted);

    static const pmt::pmt_t key = pmt::intern("branch");
    for (int packet = 0; !d_branches.empty() && packet < packets; ++packet) {
        const auto k = routing::likely_branch(predicted[packet], link.users(), d_branches);
        add_item_tag(0, nitems_written(0) + packet, key,
                     pmt::from_long(k.value_or(d_branches.back())));
    }
}

} // namespace gr::blindrx
