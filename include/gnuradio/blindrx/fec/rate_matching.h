#pragma once

#include <cstdint>
#include <vector>

namespace gr::blindrx::fec
{

constexpr int redundancy_versions = 4;

/// Turbo rate matching with the full circular buffer (TS 36.212 5.1.4.1), as a table: for each of
/// `sent_bits`, its index in the coded block. The transmitter gathers and the receiver adds up.
std::vector<uint16_t> rate_matching(int block_size, int filler_bits, int sent_bits, int rv);

} // namespace gr::blindrx::fec
