#pragma once

#include "blocks/fec_api.h"
#include "blocks/packet_block.h"
#include <gnuradio/blindrx/fec/polar_code.h>

namespace gr::blindrx
{

/// Payload bits in and codewords out, one bit a byte. The code's CRC is appended here.
class polar_encoder : public packet_block
{
public:
    static std::shared_ptr<polar_encoder> make(std::shared_ptr<const fec::polar_code> code);

    explicit polar_encoder(std::shared_ptr<const fec::polar_code> code);

private:
    void process(int words, const gr_vector_const_void_star& in,
                 const gr_vector_void_star& out) override;

    std::shared_ptr<const fec::polar_code> d_code;
};

/// The same encoder as an object for gr-fec's blocks.
gr::fec::generic_encoder::sptr
polar_fec_encoder(const std::shared_ptr<const fec::polar_code>& code);

} // namespace gr::blindrx
