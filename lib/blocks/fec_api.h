// Any code of a fixed size as an encoder or decoder object of gr-fec, for fec.extended_encoder,
// fec.async_decoder and their kin. Bits are one a byte; soft values are floats, positive for 1.
//
// Python knows the two base classes once `gnuradio.fec` has been imported.
#pragma once

#include <gnuradio/fec/generic_decoder.h>
#include <gnuradio/fec/generic_encoder.h>

#include <cstdint>
#include <functional>
#include <span>
#include <string>

namespace gr::blindrx
{

/// Turns one word into one word of bits.
template <class Input>
using word_function = std::function<void(std::span<const Input>, std::span<uint8_t>)>;

gr::fec::generic_encoder::sptr make_fec_encoder(const std::string& name, int payload_size,
                                                int coded_size, word_function<uint8_t> encode);

gr::fec::generic_decoder::sptr make_fec_decoder(const std::string& name, int payload_size,
                                                int coded_size, word_function<float> decode);

} // namespace gr::blindrx
