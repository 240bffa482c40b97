#include <gnuradio/blindrx/blocks/polar_framing.h>
#include <gnuradio/blindrx/require.h>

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

bool flag_in(const pmt::pmt_t& message, const std::string& key)
{
    return pmt::to_bool(entry(message, key, pmt::PMT_F, pmt::is_bool, "a boolean"));
}

std::string name_in(const pmt::pmt_t& message, const std::string& key)
{
    const auto is_symbol = [](pmt::pmt_t value) { return pmt::is_symbol(value); }; // NOLINT
    return pmt::symbol_to_string(entry(message, key, pmt::intern(""), is_symbol, "a string"));
}

} // namespace

uint64_t count_in(const pmt::pmt_t& message, const std::string& key, uint64_t absent)
{
    const pmt::pmt_t value = pmt::dict_ref(message, pmt::intern(key), pmt::PMT_NIL);
    if (pmt::is_null(value))
        return absent;
    require(pmt::is_uint64(value) ? pmt::to_uint64(value) <= INT64_MAX
                                  : pmt::is_integer(value) && pmt::to_long(value) >= 0,
            key, " must be a whole number, 0 or more");
    return pmt::to_uint64(value);
}

polar_framing polar_framing::from_message(const pmt::pmt_t& message)
{
    polar_framing framing{nullptr,
                          count_in(message, "offset", 0),
                          count_in(message, "period", 0),
                          name_in(message, "word_tag"),
                          flag_in(message, "inverted"),
                          count_in(message, "start", 0)};
    const uint64_t length = count_in(message, "length", UINT64_MAX);
    require(length <= fec::polar_code::max_length, "length is missing or above ",
            fec::polar_code::max_length);
    if (length == 0)
        return framing;

    const auto positions = entry(message, "info_positions", pmt::make_s32vector(0, 0),
                                 pmt::is_s32vector, "an s32vector");
    const auto values =
        entry(message, "frozen_values", pmt::make_u8vector(0, 0), pmt::is_u8vector, "a u8vector");
    framing.code = std::make_shared<fec::polar_code>(
        length, pmt::s32vector_elements(positions), flag_in(message, "bit_reversed"),
        pmt::u8vector_elements(values), flag_in(message, "systematic"), name_in(message, "crc"));
    framing.check();
    return framing;
}

void polar_framing::check() const
{
    if (code)
        require(step() >= uint64_t(code->length()), "period must be at least the length ",
                code->length(), ", not ", period);
}

} // namespace gr::blindrx
