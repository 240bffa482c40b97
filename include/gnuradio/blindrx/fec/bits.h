// Between packed bytes, most significant bit first, and one bit a byte.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>

namespace gr::blindrx::fec
{

/// Multiplying by this moves bit 0 of each byte to the top byte, and the bits of a byte to bit 7
/// of each, in reversed order and without carries.
constexpr uint64_t bit_shuffle = 0x8040201008040201;
constexpr uint64_t low_bits = 0x0101010101010101;

inline uint8_t pack_byte(const uint8_t* bits)
{
    uint64_t word;
    std::memcpy(&word, bits, 8);
    return ((word & low_bits) * bit_shuffle) >> 56;
}

/// `bits` has 8 entries for each byte.
inline void unpack_bits(std::span<const uint8_t> bytes, std::span<uint8_t> bits)
{
    for (size_t i = 0; i < bytes.size(); ++i) {
        const uint64_t word = (bytes[i] * bit_shuffle >> 7) & low_bits;
        std::memcpy(&bits[8 * i], &word, 8);
    }
}

/// `bits` has 8 entries for each byte.
inline void pack_bits(std::span<const uint8_t> bits, std::span<uint8_t> bytes)
{
    for (size_t i = 0; i < bytes.size(); ++i)
        bytes[i] = pack_byte(&bits[8 * i]);
}

} // namespace gr::blindrx::fec
