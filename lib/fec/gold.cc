#include "fec/gold.h"

#include <gnuradio/blindrx/fec/bits.h>

namespace gr::blindrx::fec
{

std::vector<uint8_t> gold_sequence(uint32_t c_init, int length)
{
    // Both recursions reach back 28 bits or more, so each step can make 16 at once.
    constexpr int discarded = 1600, step = 16;
    std::vector<uint8_t> sequence(length + step);
    uint32_t x1 = 1, x2 = c_init & 0x7FFFFFFF;
    for (int n = -discarded; n < length; n += step) {
        for (int byte = 0; n >= 0 && byte < step; byte += 8) {
            const uint64_t reversed = (uint8_t((x1 ^ x2) >> byte) * bit_shuffle >> 7) & low_bits;
            const uint64_t bits = __builtin_bswap64(reversed);
            std::memcpy(&sequence[n + byte], &bits, sizeof bits);
        }
        x1 = x1 >> step | ((x1 ^ x1 >> 3) & 0xFFFF) << (31 - step);
        x2 = x2 >> step | ((x2 ^ x2 >> 1 ^ x2 >> 2 ^ x2 >> 3) & 0xFFFF) << (31 - step);
    }
    sequence.resize(length);
    return sequence;
}

} // namespace gr::blindrx::fec
