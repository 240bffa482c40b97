#pragma once

#include "blocks/fec_api.h"
#include "blocks/packet_block.h"
#include <gnuradio/blindrx/fec/turbo_codec.h>

namespace gr::blindrx
{

/// Soft bits in, 3 (K + 4) a block, of any scale and positive for 1; payload bits out, one a byte.
class turbo_decoder : public packet_block
{
public:
    /// With a `crc`, blocks stop early, lose their CRC bits and get the tag `crc_ok`.
    /// `soft_type` is "float" or "int8".
    static std::shared_ptr<turbo_decoder> make(int block_size, int iterations = 6,
                                               const std::string& crc = "",
                                               const std::string& soft_type = "float");

    turbo_decoder(fec::turbo_codec codec, int iterations, bool takes_int8);

private:
    void process(int words, const gr_vector_const_void_star& in,
                 const gr_vector_void_star& out) override;

    fec::turbo_codec d_codec;
    int d_iterations;
    bool d_takes_int8;
    std::vector<fec::turbo_codec::outcome> d_outcomes;
    pmt::pmt_t d_crc_key = pmt::intern("crc_ok");
};

/// The same decoder as an object for gr-fec's blocks, which pass it one block at a time.
gr::fec::generic_decoder::sptr turbo_fec_decoder(int block_size, int iterations = 6,
                                                 const std::string& crc = "");

} // namespace gr::blindrx
