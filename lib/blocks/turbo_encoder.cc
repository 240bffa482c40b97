#include "blocks/turbo_encoder.h"

namespace gr::blindrx
{
namespace
{

/// Enough work for one call to hide the scheduler's cost.
constexpr int batch_bits = 1 << 17;

} // namespace

std::shared_ptr<turbo_encoder> turbo_encoder::make(int block_size, const std::string& crc)
{
    return gnuradio::make_block_sptr<turbo_encoder>(fec::turbo_codec(block_size, crc));
}

turbo_encoder::turbo_encoder(fec::turbo_codec codec)
    : packet_block("turbo_encoder", {{1, codec.payload_size()}}, {{1, codec.coded_size()}},
                   3 * batch_bits / codec.coded_size()),
      d_codec(std::move(codec))
{
}

void turbo_encoder::process(int words, const gr_vector_const_void_star& in,
                            const gr_vector_void_star& out)
{
    d_codec.encode({static_cast<const uint8_t*>(in[0]), size_t(words) * d_codec.payload_size()},
                   {static_cast<uint8_t*>(out[0]), size_t(words) * d_codec.coded_size()});
}

gr::fec::generic_encoder::sptr turbo_fec_encoder(int block_size, const std::string& crc)
{
    const auto codec = std::make_shared<fec::turbo_codec>(block_size, crc);
    return make_fec_encoder("turbo_encoder", codec->payload_size(), codec->coded_size(),
                            [codec](auto payload, auto coded) { codec->encode(payload, coded); });
}

} // namespace gr::blindrx
