#pragma once

#include <gnuradio/blindrx/fec/crc.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace gr::blindrx::fec
{

/// A polar code, x = u F^(kron n), and its encoder. It never changes, so threads may share it.
/// Bits are one a byte. The payload and then its CRC fill the information positions in ascending
/// order: those of u, or of x if the code is systematic.
class polar_code
{
public:
    static constexpr int min_length = 8, max_length = 32768;

    /// `bit_reversed` sends x[bitrev(j)] as bit j, which is gr-fec's order. `frozen_values` has one
    /// bit for each frozen position, ascending, or is empty for zeros. `crc_name` may be empty.
    polar_code(int length, std::vector<int> info_positions, bool bit_reversed = false,
               std::vector<uint8_t> frozen_values = {}, bool systematic = false,
               std::string crc_name = "");

    int length() const { return d_length; }
    /// K, which counts the CRC.
    int info_bits() const { return static_cast<int>(d_info_positions.size()); }
    int payload_bits() const { return info_bits() - (d_crc ? d_crc->width() : 0); }
    /// Ascending.
    const std::vector<int>& info_positions() const { return d_info_positions; }
    bool bit_reversed() const { return d_bit_reversed; }
    const std::vector<uint8_t>& frozen_values() const { return d_frozen_values; }
    bool systematic() const { return d_systematic; }
    const std::string& crc_name() const { return d_crc_name; }
    /// Null without a CRC.
    const crc* check() const { return d_crc; }
    /// The word that carries a payload of zeros, as sent. It is all that the frozen values change:
    /// every word is this one xor a word of the code with frozen zeros.
    std::span<const uint8_t> coset() const { return {d_coset.data(), size_t(d_length)}; }

    /// Any number of words: `payload_bits()` in and `length()` out for each.
    void encode(std::span<const uint8_t> payloads, std::span<uint8_t> words) const;

private:
    struct scratch;
    void plan_encoding();
    /// Adds to `rows.x` the word that makes it equal `rows.info` at the information positions.
    void encode_systematic(scratch& rows) const;
    void send(scratch& rows, uint8_t* word) const;

    int d_length;
    std::vector<int> d_info_positions;
    bool d_bit_reversed;
    std::vector<uint8_t> d_frozen_values;
    bool d_systematic;
    std::string d_crc_name;
    const crc* d_crc;
    /// Both are padded to whole vectors.
    std::vector<uint8_t> d_spread_plan, d_coset;
};

} // namespace gr::blindrx::fec
