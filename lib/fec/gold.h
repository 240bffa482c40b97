#pragma once

#include <cstdint>
#include <vector>

namespace gr::blindrx::fec
{

/// The pseudo-random sequence c(n) of TS 36.211 7.2, one bit a byte.
std::vector<uint8_t> gold_sequence(uint32_t c_init, int length);

} // namespace gr::blindrx::fec
