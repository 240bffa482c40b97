#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace gr::blindrx::fec
{

/// A CRC as 3GPP defines them: most significant bit first, register cleared, no final inversion.
/// A message followed by its parity bits has remainder 0, and so has a message of zeros.
class crc
{
public:
    /// `polynomial` leaves out its highest term. `width` is 1 to 32.
    crc(int width, uint32_t polynomial);

    /// One of `names()`: the polynomials of TS 36.212 5.1.1 and TS 38.212 5.1, and "crc32".
    static const crc& named(const std::string& name);
    static std::vector<std::string> names();
    /// A name, or a polynomial in hexadecimal with its highest term, such as "0x11021".
    static crc parse(const std::string& text);

    int width() const { return d_width; }
    uint32_t polynomial() const { return d_polynomial; }

    /// Whether a decoder may stop at its first result that passes. One wrong result in 2^width
    /// does, and going on would mend all but one in 100 to 1000 of them. So from 16 bits on,
    /// stopping adds at most a few errors in 100 to those of the whole search.
    bool may_stop_early() const { return d_width >= 16; }

    /// The parity bits, first one highest. `before` is the result for the preceding bytes.
    uint32_t of_bytes(std::span<const uint8_t> bytes, uint32_t before = 0) const;
    /// The same for one bit a byte.
    uint32_t of_bits(std::span<const uint8_t> bits, uint32_t before = 0) const;

private:
    int d_width;
    uint32_t d_polynomial;
    /// [n][b]: the register, left-aligned, after byte b and n zero bytes.
    std::array<std::array<uint32_t, 256>, 8> d_tables;
};

} // namespace gr::blindrx::fec
