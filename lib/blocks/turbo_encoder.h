#pragma once

#include "blocks/fec_api.h"
#include "blocks/packet_block.h"
#include <gnuradio/blindrx/fec/turbo_codec.h>

namespace gr::blindrx
{

/// Bits in, one a byte; the streams d0, d1 and d2 of each block out, 3 (K + 4) bits in all.
class turbo_encoder : public packet_block
{
public:
    /// A `crc` is appended to each payload, and counts towards `block_size`.
    static std::shared_ptr<turbo_encoder> make(int block_size, const std::string& crc = "");

    explicit turbo_encoder(fec::turbo_codec codec);

private:
    void process(int words, const gr_vector_const_void_star& in,
                 const gr_vector_void_star& out) override;

    fec::turbo_codec d_codec;
};

/// The same encoder as an object for gr-fec's blocks.
gr::fec::generic_encoder::sptr turbo_fec_encoder(int block_size, const std::string& crc = "");

} // namespace gr::blindrx
