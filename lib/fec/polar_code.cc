#include "polar_bits.h"

#include <gnuradio/blindrx/fec/polar_code.h>
#include <gnuradio/blindrx/require.h>

#include <algorithm>
#include <bit>

namespace gr::blindrx::fec
{

polar_code::polar_code(int length, std::vector<int> info_positions, bool bit_reversed,
                       std::vector<uint8_t> frozen_values, bool systematic, std::string crc_name)
    : d_length(length), d_info_positions(std::move(info_positions)), d_bit_reversed(bit_reversed),
      d_frozen_values(std::move(frozen_values)), d_systematic(systematic),
      d_crc_name(std::move(crc_name)), d_crc(d_crc_name.empty() ? nullptr : &crc::named(d_crc_name))
{
    require(length >= min_length && length <= max_length && std::has_single_bit(unsigned(length)),
            "length must be a power of two from ", min_length, " to ", max_length, ", not ",
            length);
    require(!d_info_positions.empty(), "info_positions is empty");
    std::ranges::sort(d_info_positions);
    for (const int end : {d_info_positions.front(), d_info_positions.back()})
        require(end >= 0 && end < length, "info_positions holds ", end,
                ", which is out of range: positions are 0 to ", length - 1);
    const auto twice = std::ranges::adjacent_find(d_info_positions);
    if (twice != d_info_positions.end())
        require(false, "info_positions holds a duplicate: ", *twice);
    require(payload_bits() > 0, "crc ", d_crc_name, " leaves no payload in ", info_bits(),
            " information bits");

    const size_t frozen = length - info_bits();
    if (d_frozen_values.empty())
        d_frozen_values.resize(frozen);
    require(d_frozen_values.size() == frozen, "frozen_values needs one bit for each of the ",
            frozen, " frozen positions, not ", d_frozen_values.size());
    require(std::ranges::all_of(d_frozen_values, [](uint8_t bit) { return bit <= 1; }),
            "frozen_values must be 0 or 1");
}

void polar_code::encode(std::span<const uint8_t> payloads, std::span<uint8_t> words) const
{
    const size_t count = words.size() / d_length;
    require(words.size() == count * d_length && payloads.size() == count * payload_bits(),
            "each word takes ", payload_bits(), " bits and gives ", d_length);
    std::vector<uint8_t> info(info_bits()), u(d_length), x;
    for (size_t word = 0; word < count; ++word) {
        const auto payload = payloads.subspan(word * payload_bits(), payload_bits());
        std::ranges::copy(payload, info.begin());
        const uint32_t parity = d_crc ? d_crc->of_bits(payload) : 0;
        for (int k = payload_bits(); k < info_bits(); ++k)
            info[k] = parity >> (info_bits() - 1 - k);
        for (int i = 0, k = 0; i < d_length; ++i)
            u[i] = k < info_bits() && d_info_positions[k] == i ? info[k++] & 1
                                                               : d_frozen_values[i - k];
        for (bool wrong = true; wrong;) {
            x = u;
            polar_transform(x);
            wrong = false;
            for (int k = 0; d_systematic && k < info_bits(); ++k) {
                const uint8_t error = (x[d_info_positions[k]] ^ info[k]) & 1;
                u[d_info_positions[k]] ^= error;
                wrong |= error;
            }
        }
        for (int i = 0; i < d_length; ++i)
            words[word * d_length + i] = x[d_bit_reversed ? reverse_index(i, d_length) : i];
    }
}

} // namespace gr::blindrx::fec
