#include "blocks/soft_pic_equalizer.h"

namespace gr::blindrx
{

soft_pic_equalizer::soft_pic_equalizer(const phy::packet_layout& layout)
    : packet_block(
          "soft_pic_equalizer",
          {{layout.bytes()}, {int(sizeof(float)) * layout.link().sent_bits(), 1, true, false}},
          {{sizeof(float), layout.link().sent_bits()},
           {sizeof(gr_complex), layout.link().layers() * layout.link().layer_symbols(), true}},
          layout.batch()),
      d_pass(layout)
{
}

void soft_pic_equalizer::process(int packets, const gr_vector_const_void_star& in,
                                 const gr_vector_void_star& out)
{
    d_pass.run(packets, static_cast<const float*>(in[0]),
               in.size() > 1 ? static_cast<const float*>(in[1]) : nullptr,
               static_cast<float*>(out[0]),
               out.size() > 1 ? static_cast<gr_complex*>(out[1]) : nullptr);
}

} // namespace gr::blindrx
