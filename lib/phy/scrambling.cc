#include "phy/scrambling.h"

namespace gr::blindrx::phy
{

std::vector<int8_t> sign_planes(std::span<const uint8_t> flips, int bits_per_symbol)
{
    const size_t length = flips.size() / bits_per_symbol;
    std::vector<int8_t> planes(flips.size());
    for (int bit = 0; bit < bits_per_symbol; ++bit)
        for (size_t i = 0; i < length; ++i)
            planes[bit * length + i] = 1 - 2 * flips[i * bits_per_symbol + bit];
    return planes;
}

aligned_vector<int8_t> scrambling_signs(const allocation& where, const codeword& bits,
                                        std::span<const int8_t> planes, int symbols)
{
    const int half = dsp::half_row(where.subcarriers), per_symbol = bits.bits_per_symbol;
    const size_t length = planes.size() / per_symbol;
    aligned_vector<int8_t> signs(where.data_count() * per_symbol * half);
    for (int symbol = 0; symbol < symbols; ++symbol)
        for (int bit = 0; bit < per_symbol; ++bit)
            std::copy_n(&planes[bit * length + symbol * where.subcarriers], where.subcarriers,
                        &signs[(symbol * per_symbol + bit) * half]);
    for (const uint32_t position : bits.placeholders)
        signs[position] = 1;
    for (const uint32_t position : bits.repetitions)
        signs[position] = signs[position - half];
    return signs;
}

} // namespace gr::blindrx::phy
