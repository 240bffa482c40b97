#include "blocks/channel_estimator.h"

namespace gr::blindrx
{

channel_estimator::channel_estimator(const phy::packet_layout& layout)
    : packet_block("channel_estimator", {{layout.bytes()}}, {{layout.bytes()}}, layout.batch()),
      d_layout(layout)
{
}

void channel_estimator::process(int packets, const gr_vector_const_void_star& in,
                                const gr_vector_void_star& out)
{
    for (int packet = 0; packet < packets; ++packet) {
        float* item = d_layout.item(static_cast<float*>(out[0]), packet);
        std::copy_n(d_layout.item(static_cast<const float*>(in[0]), packet), d_layout.grid_floats(),
                    item);
        d_estimator.from_pilots(d_layout.received(item), item + d_layout.grid_floats());
    }
}

} // namespace gr::blindrx
