#include "blocks/turbo_decoder.h"
#include <gnuradio/blindrx/require.h>

namespace gr::blindrx
{
namespace
{

/// Enough work for one call to fill the vector lanes many times and hide the scheduler's cost.
constexpr int batch_bits = 1 << 17;

} // namespace

std::shared_ptr<turbo_decoder> turbo_decoder::make(int block_size, int iterations,
                                                   const std::string& crc,
                                                   const std::string& soft_type)
{
    require(soft_type == "float" || soft_type == "int8",
            "soft_type must be 'float' or 'int8', not '", soft_type, "'");
    return gnuradio::make_block_sptr<turbo_decoder>(fec::turbo_codec(block_size, crc), iterations,
                                                    soft_type == "int8");
}

turbo_decoder::turbo_decoder(fec::turbo_codec codec, int iterations, bool takes_int8)
    : packet_block("turbo_decoder", {{takes_int8 ? 1 : int(sizeof(float)), codec.coded_size()}},
                   {{1, codec.payload_size()}}, 3 * batch_bits / codec.coded_size()),
      d_codec(std::move(codec)), d_iterations(iterations), d_takes_int8(takes_int8)
{
    fec::turbo_options{iterations}.check();
}

void turbo_decoder::process(int words, const gr_vector_const_void_star& in,
                            const gr_vector_void_star& out)
{
    const size_t values = size_t(words) * d_codec.coded_size();
    const std::span payloads(static_cast<uint8_t*>(out[0]), size_t(words) * d_codec.payload_size());
    d_outcomes.resize(d_codec.has_crc() ? words : 0);
    if (d_takes_int8)
        d_codec.decode<int8_t>({static_cast<const int8_t*>(in[0]), values}, d_iterations, payloads,
                               d_outcomes);
    else
        d_codec.decode<float>({static_cast<const float*>(in[0]), values}, d_iterations, payloads,
                              d_outcomes);
    for (size_t word = 0; word < d_outcomes.size(); ++word)
        add_item_tag(0, nitems_written(0) + word * d_codec.payload_size(), d_crc_key,
                     pmt::from_bool(d_outcomes[word].crc_ok));
}

gr::fec::generic_decoder::sptr turbo_fec_decoder(int block_size, int iterations,
                                                 const std::string& crc)
{
    fec::turbo_options{iterations}.check();
    const auto codec = std::make_shared<fec::turbo_codec>(block_size, crc);
    return make_fec_decoder(
        "turbo_decoder", codec->payload_size(), codec->coded_size(),
        [codec, iterations](auto soft, auto payload) { codec->decode(soft, iterations, payload); });
}

} // namespace gr::blindrx
