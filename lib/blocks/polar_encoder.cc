#include "blocks/polar_encoder.h"
#include <gnuradio/blindrx/require.h>

namespace gr::blindrx
{
namespace
{

/// Enough work for one call to hide the scheduler's cost.
constexpr int batch_items = 1 << 19;

} // namespace

std::shared_ptr<polar_encoder> polar_encoder::make(std::shared_ptr<const fec::polar_code> code)
{
    require(code != nullptr, "the encoder needs a code");
    return gnuradio::make_block_sptr<polar_encoder>(std::move(code));
}

polar_encoder::polar_encoder(std::shared_ptr<const fec::polar_code> code)
    : packet_block("polar_encoder", {{1, code->payload_bits()}}, {{1, code->sent_bits()}},
                   batch_items / code->sent_bits()),
      d_code(std::move(code))
{
}

void polar_encoder::process(int words, const gr_vector_const_void_star& in,
                            const gr_vector_void_star& out)
{
    d_code->encode({static_cast<const uint8_t*>(in[0]), size_t(words) * d_code->payload_bits()},
                   {static_cast<uint8_t*>(out[0]), size_t(words) * d_code->sent_bits()});
}

gr::fec::generic_encoder::sptr polar_fec_encoder(const std::shared_ptr<const fec::polar_code>& code)
{
    require(code != nullptr, "the encoder needs a code");
    return make_fec_encoder("polar_encoder", code->payload_bits(), code->sent_bits(),
                            [code](auto payload, auto word) { code->encode(payload, word); });
}

} // namespace gr::blindrx
