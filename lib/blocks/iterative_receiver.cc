#include <gnuradio/blindrx/blocks/iterative_receiver.h>

namespace gr::blindrx
{

iterative_receiver::iterative_receiver(const waveform::packet_layout& layout,
                                       const std::string& policy, int turbo_iterations)
    : packet_block("iterative_receiver",
                   {{layout.bytes()}, {receiver::max_passes * sizeof(float), 1, true}},
                   {{receiver::report_layout(layout.link()).bytes()}}, layout.batch()),
      d_scheduler(layout, receiver::policy(policy), turbo_iterations)
{
}

void iterative_receiver::process(int packets, const gr_vector_const_void_star& in,
                                 const gr_vector_void_star& out)
{
    std::vector<int> branches(packets, d_scheduler.policy().branches.back());
    for (const auto& [packet, tag] : tags())
        if (const auto k = branch_of(tag))
            branches[packet] = *k;
    d_scheduler.receive({packets, static_cast<const float*>(in[0]), static_cast<uint8_t*>(out[0])},
                        branches);
}

} // namespace gr::blindrx
