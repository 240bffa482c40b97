#include <gnuradio/blindrx/blocks/channel_estimator.h>

namespace gr::blindrx
{

channel_estimator::channel_estimator(const waveform::packet_layout& layout)
    : packet_block("channel_estimator", {{layout.bytes()}}, {{layout.bytes()}}, layout.batch()),
      d_estimator(layout)
{
}

void channel_estimator::process(int packets, const gr_vector_const_void_star& in,
                                const gr_vector_void_star& out)
{
    const auto& layout = d_estimator.layout();
    for (int packet = 0; packet < packets; ++packet) {
        float* item = layout.item(static_cast<float*>(out[0]), packet);
        std::copy_n(layout.item(static_cast<const float*>(in[0]), packet), layout.grid_floats(),
                    item);
        d_estimator.from_pilots(item, item + layout.grid_floats());
    }
}

} // namespace gr::blindrx
