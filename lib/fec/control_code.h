#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace gr::blindrx::fec
{

/// A code for control information on the PUSCH (TS 36.212 5.2.2.6). Rate matching sends its coded
/// bits over and over. Bits are one a byte, and a positive LLR means 1.
class control_code
{
public:
    static constexpr int max_block_bits = 11, max_bits = 128;

    /// HARQ-ACK and RI: one bit as it is, two with their sum, and up to 11 in the (32, O) code.
    static control_code indicator(int bits);
    /// CQI: up to 11 bits in the (32, O) code, and more under a CRC in the convolutional code.
    static control_code report(int bits);

    int bits() const { return d_bits; }
    /// The bits of a field with its CRC, which one too long for the block code has.
    static int protected_bits(int bits);
    int coded_bits() const;

    void encode(std::span<const uint8_t> bits, std::span<uint8_t> coded) const;

    /// Finds the likeliest bits, and returns the log odds that they are right: those against the
    /// next likeliest, or with a CRC infinity if it holds and zero if not.
    float decode(std::span<const float> soft, std::span<uint8_t> bits) const;

private:
    control_code(int bits, std::vector<uint16_t> checks);
    float decode_block(std::span<const float> soft, std::span<uint8_t> bits) const;

    int d_bits;
    /// For each coded bit of a block code, the mask of the bits that it sums. Else empty.
    std::vector<uint16_t> d_checks;
    /// The convolutional code's circular buffer.
    std::vector<uint16_t> d_order;
};

} // namespace gr::blindrx::fec
