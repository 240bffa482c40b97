#include <gnuradio/blindrx/fec/gold.h>

namespace gr::blindrx::fec
{

std::vector<uint8_t> gold_sequence(uint32_t c_init, int length)
{
    constexpr int discarded = 1600;
    std::vector<uint8_t> sequence(length);
    uint32_t x1 = 1, x2 = c_init & 0x7FFFFFFF;
    for (int n = -discarded; n < length; ++n) {
        if (n >= 0)
            sequence[n] = (x1 ^ x2) & 1;
        x1 = x1 >> 1 | ((x1 ^ x1 >> 3) & 1) << 30;
        x2 = x2 >> 1 | ((x2 ^ x2 >> 1 ^ x2 >> 2 ^ x2 >> 3) & 1) << 30;
    }
    return sequence;
}

} // namespace gr::blindrx::fec
