#pragma once

#include <gnuradio/blindrx/fec/crc.h>
#include <gnuradio/blindrx/fec/polar_chain.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace gr::blindrx::fec
{

/// A polar code, x = u F^(kron n), and its encoder. It never changes, so threads may share it.
/// Bits are one a byte. The payload and then its CRC fill the information positions in ascending
/// order: those of u, or of x if the code is systematic. A `polar_chain` adds steps around that.
class polar_code
{
public:
    static constexpr int min_length = 8, max_length = 32768;

    /// `bit_reversed` sends x[bitrev(j)] as bit j, which is gr-fec's order. `frozen_values` has one
    /// bit for each frozen position, ascending, or is empty for zeros. `crc_name` may be empty.
    /// A rate matching sets the order of the bits itself, and so excludes `bit_reversed`.
    polar_code(int length, std::vector<int> info_positions, bool bit_reversed = false,
               std::vector<uint8_t> frozen_values = {}, bool systematic = false,
               std::string crc_name = "", polar_chain chain = {});

    /// N.
    int length() const { return d_length; }
    /// E: the bits of a word as sent.
    int sent_bits() const { return rate_matched() ? int(d_chain.sources.size()) : d_length; }
    bool rate_matched() const { return !d_chain.sources.empty(); }
    /// K, which counts the CRC.
    int info_bits() const { return static_cast<int>(d_info_positions.size()); }
    /// K without the CRC.
    int segment_bits() const { return info_bits() - (d_crc ? d_crc->width() : 0); }
    int payload_bits() const { return d_chain.segments * segment_bits() - d_chain.filler_bits; }
    /// Ascending.
    const std::vector<int>& info_positions() const { return d_info_positions; }
    /// The position of each bit of a segment and its CRC.
    const std::vector<int>& message_positions() const { return d_message_positions; }
    const polar_chain& chain() const { return d_chain; }
    bool bit_reversed() const { return d_bit_reversed; }
    const std::vector<uint8_t>& frozen_values() const { return d_frozen_values; }
    bool systematic() const { return d_systematic; }
    const std::string& crc_name() const { return d_crc_name; }
    /// Null without a CRC.
    const crc* check() const { return d_crc.get(); }
    /// What `crc::of_bytes` gives for any good segment and its CRC, padded with zeros to bytes.
    uint32_t crc_residue() const { return d_crc_residue; }
    /// The word whose information bits are zeros, before rate matching. It is all that the frozen
    /// values change: every word is this one xor a word of the code with frozen zeros.
    std::span<const uint8_t> coset() const { return {d_coset.data(), size_t(d_length)}; }

    /// Any number of words: `payload_bits()` in and `sent_bits()` out for each.
    void encode(std::span<const uint8_t> payloads, std::span<uint8_t> words) const;

private:
    struct scratch;
    void plan_encoding();
    /// Adds to `rows.x` the word that makes it equal `rows.info` at the information positions.
    void encode_systematic(scratch& rows) const;
    void append_crc(uint8_t* segment) const;
    void add_parity_bits(uint8_t* u) const;
    void encode_segment(const uint8_t* segment, scratch& rows, uint8_t* word) const;
    void send(scratch& rows, uint8_t* word) const;

    int d_length;
    std::vector<int> d_info_positions;
    bool d_bit_reversed;
    std::vector<uint8_t> d_frozen_values;
    bool d_systematic;
    std::string d_crc_name;
    std::shared_ptr<const crc> d_crc;
    polar_chain d_chain;
    std::vector<int> d_message_positions;
    uint32_t d_crc_residue = 0;
    /// Both are padded to whole vectors.
    std::vector<uint8_t> d_spread_plan, d_coset;
};

} // namespace gr::blindrx::fec
