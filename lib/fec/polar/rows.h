// Steps on one word of a polar code, a byte for each position. A row is aligned and has room for
// whole vectors; a span need not.
#pragma once

#include <gnuradio/blindrx/fec/polar_code.h>

#include <array>
#include <span>

namespace gr::blindrx::fec
{

inline constexpr auto reversed_bytes = [] {
    std::array<uint8_t, 256> table{};
    for (int byte = 1; byte < 256; ++byte)
        table[byte] = table[byte / 2] / 2 + byte % 2 * 128;
    return table;
}();

/// Multiplies by F^(kron n), which is its own inverse. A short row must be padded with zeros.
void transform_row(uint8_t* row, size_t length);

/// `out[j]` becomes `row[bitrev(j)]`.
void reverse_row(const uint8_t* row, size_t length, uint8_t* out);

constexpr int spread_run = 16;
constexpr uint8_t not_spread = 0x80;

/// Moves consecutive bits to some of the positions, and zeros to the others. For each position,
/// `plan` has `not_spread`, or how many bits went before it within its run of `spread_run`.
void spread_row(const uint8_t* bits, const uint8_t* plan, size_t length, uint8_t* row);

/// From rows of packed bytes, first bit highest, to a bit a byte and `size` of them a word.
void unpack_rows(const uint8_t* rows, size_t stride, size_t size, std::span<uint8_t> bits);

/// `crc::of_bits`, several times faster.
uint32_t crc_of_row(const crc& check, std::span<const uint8_t> row);

/// From the soft values of a word as sent, which are read in whole vectors, to those that a search
/// works on. `spare` is another row.
void search_row(const polar_code& code, const int8_t* word, int8_t* row, int8_t* spare);

} // namespace gr::blindrx::fec
