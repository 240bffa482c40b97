// LTE's rate matching (TS 36.212 5.1.4), as tables: for each sent bit, its index in the coded
// block. The transmitter gathers and the receiver adds up.
#pragma once

#include <cstdint>
#include <vector>

namespace gr::blindrx::fec
{

constexpr int redundancy_versions = 4;

/// For a turbo block, with the full circular buffer.
std::vector<uint16_t> rate_matching(int block_size, int filler_bits, int sent_bits, int rv);

/// One turn of the circular buffer for a convolutional code's three streams of `stream_size`.
std::vector<uint16_t> convolutional_buffer(int stream_size);

} // namespace gr::blindrx::fec
