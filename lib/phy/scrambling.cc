#include "phy/scrambling.h"

namespace gr::blindrx::phy
{
namespace
{

/// With a constant stride, the compiler makes vector code of it.
template <int Bits>
void deinterleave(const uint8_t* __restrict flips, int length, int8_t* __restrict signs)
{
    const int half = dsp::half_row(length);
    for (int bit = 0; bit < Bits; ++bit)
        for (int i = 0; i < length; ++i)
            signs[bit * half + i] = 1 - 2 * flips[i * Bits + bit];
}

} // namespace

aligned_vector<int8_t> scrambling_signs(const allocation& where, const codeword& bits,
                                        std::span<const uint8_t> flips)
{
    constexpr std::array by_bits{deinterleave<2>, deinterleave<4>, deinterleave<6>};
    const int half = dsp::half_row(where.subcarriers), per_symbol = bits.bits_per_symbol;
    aligned_vector<int8_t> signs(where.data_count() * per_symbol * half);
    for (int row = 0; row * where.subcarriers < std::ssize(flips); row += per_symbol)
        by_bits.at(per_symbol / 2 - 1)(&flips[row * where.subcarriers], where.subcarriers,
                                       &signs[row * half]);
    for (const uint32_t position : bits.placeholders)
        signs[position] = 1;
    for (const uint32_t position : bits.repetitions)
        signs[position] = signs[position - half];
    return signs;
}

} // namespace gr::blindrx::phy
