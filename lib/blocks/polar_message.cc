#include "blocks/polar_message.h"
#include "blocks/polar_stream.h"
#include <gnuradio/blindrx/require.h>

#include <utility>

namespace gr::blindrx
{
namespace
{

/// The value under `key`, which must be of the type that `is_type` tests for.
pmt::pmt_t entry(const pmt::pmt_t& message, const std::string& key, const pmt::pmt_t& absent,
                 bool (*is_type)(pmt::pmt_t), const char* type)
{
    const pmt::pmt_t value = pmt::dict_ref(message, pmt::intern(key), pmt::PMT_NIL);
    require(pmt::is_null(value) || is_type(value), key, " must be ", type);
    return pmt::is_null(value) ? absent : value;
}

std::vector<int> indices_in(const pmt::pmt_t& message, const std::string& key)
{
    return pmt::s32vector_elements(
        entry(message, key, pmt::make_s32vector(0, 0), pmt::is_s32vector, "an s32vector"));
}

std::vector<uint8_t> bits_in(const pmt::pmt_t& message, const std::string& key)
{
    return pmt::u8vector_elements(
        entry(message, key, pmt::make_u8vector(0, 0), pmt::is_u8vector, "a u8vector"));
}

template <class Number>
Number number_in(const pmt::pmt_t& message, const std::string& key, Number absent)
{
    const uint64_t value = count_in(message, key, absent);
    require(std::in_range<Number>(value), key, " is too large");
    return static_cast<Number>(value);
}

} // namespace

bool flag_in(const pmt::pmt_t& message, const std::string& key)
{
    return pmt::to_bool(entry(message, key, pmt::PMT_F, pmt::is_bool, "a boolean"));
}

std::string name_in(const pmt::pmt_t& message, const std::string& key)
{
    const auto is_symbol = [](pmt::pmt_t value) { return pmt::is_symbol(value); }; // NOLINT
    return pmt::symbol_to_string(entry(message, key, pmt::intern(""), is_symbol, "a string"));
}

std::shared_ptr<const fec::polar_code> polar_code_in(const pmt::pmt_t& message)
{
    const uint64_t length = count_in(message, "length", UINT64_MAX);
    require(length <= fec::polar_code::max_length, "length is missing or above ",
            fec::polar_code::max_length);
    if (length == 0)
        return nullptr;
    fec::polar_chain chain{.filler_bits = number_in(message, "filler_bits", 0),
                           .segments = number_in(message, "segments", 1),
                           .crc_mask = number_in(message, "crc_mask", 0U),
                           .crc_reflected = flag_in(message, "crc_reflected"),
                           .interleaver = indices_in(message, "interleaver"),
                           .parity_positions = indices_in(message, "parity_positions"),
                           .sources = indices_in(message, "sources"),
                           .shortened = indices_in(message, "shortened"),
                           .scrambler = bits_in(message, "scrambler")};
    return std::make_shared<fec::polar_code>(
        length, indices_in(message, "info_positions"), flag_in(message, "bit_reversed"),
        bits_in(message, "frozen_values"), flag_in(message, "systematic"), name_in(message, "crc"),
        std::move(chain));
}

} // namespace gr::blindrx
