#include "blocks/iterative_receiver.h"

namespace gr::blindrx
{

iterative_receiver::iterative_receiver(const phy::packet_layout& layout,
                                       const receiver::policy& policy, int turbo_iterations,
                                       const receiver::success_estimator& success)
    : packet_block("iterative_receiver",
                   {{layout.bytes()}, {sizeof(receiver::success_probabilities), 1, true}},
                   {{receiver::report_layout(layout.link()).bytes()}}, layout.batch()),
      d_receiver(layout, policy, turbo_iterations, success)
{
}

void iterative_receiver::process(int packets, const gr_vector_const_void_star& in,
                                 const gr_vector_void_star& out)
{
    std::vector<int> branches(packets, d_receiver.policy().branches.back());
    for (const auto& [packet, tag] : tags())
        if (const auto k = branch_of(tag))
            branches[packet] = *k;
    std::span<const receiver::success_probabilities> predicted;
    if (in.size() > 1)
        predicted = {static_cast<const receiver::success_probabilities*>(in[1]), size_t(packets)};
    d_receiver.receive({.count = packets,
                        .items = static_cast<const float*>(in[0]),
                        .reports = static_cast<uint8_t*>(out[0]),
                        .threads = receiver::threads_for(d_receiver.layout().bytes())},
                       {branches, predicted, waiting() >= d_receiver.layout().batch()});
}

} // namespace gr::blindrx
