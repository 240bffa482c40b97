#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace gr::blindrx::fec
{

/// The steps around a polar transform, in the order in which a transmitter takes them. Those of
/// TS 38.212 are one instance. The defaults leave each step out.
struct polar_chain {
    /// Zeros go before the payload, which is then cut into equal segments. Each has its own CRC and
    /// transform, and the coded bits are numbered through all of them.
    int filler_bits = 0, segments = 1;
    /// Added to the CRC, first bit highest. Any start value or final XOR comes down to such a mask.
    uint32_t crc_mask = 0;
    /// The CRC reads each byte of a segment from its last bit to its first.
    bool crc_reflected = false;
    /// For each information position, ascending, the bit of the segment and its CRC that it takes.
    std::vector<int> interleaver = {};
    /// Frozen positions that take the sum of the information bits 5, 10, 15... positions earlier:
    /// the parity-check bits of TS 38.212 5.3.1.2.
    std::vector<int> parity_positions = {};
    /// Rate matching: the coded bit behind each sent bit, or -1 for a zero that carries nothing.
    std::vector<int> sources = {};
    /// Coded bits that are not sent because they are the same in every word.
    std::vector<int> shortened = {};
    /// Added to the sent bits of every word. It needs `sources`.
    std::vector<uint8_t> scrambler = {};

    static constexpr int parity_period = 5;
    static constexpr int max_segments = 16, max_sent_bits = 1 << 17;

    /// Throws std::invalid_argument unless the steps fit a code of these sizes.
    void check(int length, std::span<const int> info_positions, int crc_width) const;

    /// Rate matching and scrambling of one word. `coded[-1]` must be 0.
    void match(const uint8_t* coded, uint8_t* sent) const;

    /// Undoes them: repeated bits add up, and those that were not sent are 0. `coded[-1]` is
    /// overwritten, and `scratch` has room for a word as sent.
    template <class Soft>
    void recover(const Soft* sent, std::span<float> coded, float* scratch) const;
};

} // namespace gr::blindrx::fec
