// Steps on one word of a polar code, a byte for each position. A row is aligned and has room for
// whole vectors; a span need not.
#pragma once

#include <gnuradio/blindrx/fec/crc.h>

#include <span>

namespace gr::blindrx::fec
{

/// Multiplies by F^(kron n), which is its own inverse. A short row must be padded with zeros.
void transform_row(uint8_t* row, size_t length);

/// `out[j]` becomes `row[bitrev(j)]`.
void reverse_row(const uint8_t* row, size_t length, uint8_t* out);

constexpr int spread_run = 16;
constexpr uint8_t not_spread = 0x80;

/// Moves consecutive bits to some of the positions, and zeros to the others. For each position,
/// `plan` has `not_spread`, or how many bits went before it within its run of `spread_run`.
void spread_row(const uint8_t* bits, const uint8_t* plan, size_t length, uint8_t* row);

/// From packed bytes, first bit highest, to a bit a byte.
void unpack_row(const uint8_t* row, std::span<uint8_t> bits);

/// `crc::of_bits`, several times faster.
uint32_t crc_of_row(const crc& check, std::span<const uint8_t> row);

/// Copies soft values to a row with the sign that the searches use, and the opposite one where
/// `coset` has a 1. Large values are scaled down to the mean magnitude `mean`, since the searches
/// saturate. Returns how many values are not erased.
/// `soft` may lie in `row`.
int condition_row(std::span<const int8_t> soft, const uint8_t* coset, float mean, int8_t* row);

} // namespace gr::blindrx::fec
