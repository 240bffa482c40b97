#include "blocks/polar_stream.h"
#include "blocks/polar_message.h"
#include <gnuradio/blindrx/require.h>

namespace gr::blindrx
{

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

polar_stream polar_stream::from_message(const pmt::pmt_t& message)
{
    polar_stream stream{polar_code_in(message),         count_in(message, "offset", 0),
                        count_in(message, "period", 0), name_in(message, "word_tag"),
                        flag_in(message, "inverted"),   count_in(message, "start", 0),
                        flag_in(message, "hard"),       flag_in(message, "listed")};
    const auto erased = pmt::dict_ref(message, pmt::intern("erased"), pmt::make_s32vector(0, 0));
    require(pmt::is_s32vector(erased), "erased must be an s32vector");
    stream.erased = pmt::s32vector_elements(erased);
    stream.check();
    return stream;
}

void polar_stream::check() const
{
    if (!code)
        return;
    require(step() >= uint64_t(code->sent_bits()), "period must be at least the length ",
            code->sent_bits(), ", not ", period);
    for (const int bit : erased)
        require(bit >= 0 && bit < code->sent_bits(), "erased holds ", bit,
                ", which is no sent bit");
}

} // namespace gr::blindrx
