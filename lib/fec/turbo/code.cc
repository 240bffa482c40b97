#include <gnuradio/blindrx/fec/bits.h>
#include <gnuradio/blindrx/fec/turbo.h>
#include <gnuradio/blindrx/require.h>

#include "fec/turbo/trellis.h"

#include <algorithm>
#include <array>

namespace gr::blindrx::fec
{
namespace
{

/// The interleaver reads position (f1 i + f2 i^2) mod size.
struct polynomial {
    int size, f1, f2;
};

/// TS 36.212 table 5.1.3-3.
constexpr polynomial polynomials[] = {
    {40, 3, 10},      {48, 7, 12},      {56, 19, 42},     {64, 7, 16},      {72, 7, 18},
    {80, 11, 20},     {88, 5, 22},      {96, 11, 24},     {104, 7, 26},     {112, 41, 84},
    {120, 103, 90},   {128, 15, 32},    {136, 9, 34},     {144, 17, 108},   {152, 9, 38},
    {160, 21, 120},   {168, 101, 84},   {176, 21, 44},    {184, 57, 46},    {192, 23, 48},
    {200, 13, 50},    {208, 27, 52},    {216, 11, 36},    {224, 27, 56},    {232, 85, 58},
    {240, 29, 60},    {248, 33, 62},    {256, 15, 32},    {264, 17, 198},   {272, 33, 68},
    {280, 103, 210},  {288, 19, 36},    {296, 19, 74},    {304, 37, 76},    {312, 19, 78},
    {320, 21, 120},   {328, 21, 82},    {336, 115, 84},   {344, 193, 86},   {352, 21, 44},
    {360, 133, 90},   {368, 81, 46},    {376, 45, 94},    {384, 23, 48},    {392, 243, 98},
    {400, 151, 40},   {408, 155, 102},  {416, 25, 52},    {424, 51, 106},   {432, 47, 72},
    {440, 91, 110},   {448, 29, 168},   {456, 29, 114},   {464, 247, 58},   {472, 29, 118},
    {480, 89, 180},   {488, 91, 122},   {496, 157, 62},   {504, 55, 84},    {512, 31, 64},
    {528, 17, 66},    {544, 35, 68},    {560, 227, 420},  {576, 65, 96},    {592, 19, 74},
    {608, 37, 76},    {624, 41, 234},   {640, 39, 80},    {656, 185, 82},   {672, 43, 252},
    {688, 21, 86},    {704, 155, 44},   {720, 79, 120},   {736, 139, 92},   {752, 23, 94},
    {768, 217, 48},   {784, 25, 98},    {800, 17, 80},    {816, 127, 102},  {832, 25, 52},
    {848, 239, 106},  {864, 17, 48},    {880, 137, 110},  {896, 215, 112},  {912, 29, 114},
    {928, 15, 58},    {944, 147, 118},  {960, 29, 60},    {976, 59, 122},   {992, 65, 124},
    {1008, 55, 84},   {1024, 31, 64},   {1056, 17, 66},   {1088, 171, 204}, {1120, 67, 140},
    {1152, 35, 72},   {1184, 19, 74},   {1216, 39, 76},   {1248, 19, 78},   {1280, 199, 240},
    {1312, 21, 82},   {1344, 211, 252}, {1376, 21, 86},   {1408, 43, 88},   {1440, 149, 60},
    {1472, 45, 92},   {1504, 49, 846},  {1536, 71, 48},   {1568, 13, 28},   {1600, 17, 80},
    {1632, 25, 102},  {1664, 183, 104}, {1696, 55, 954},  {1728, 127, 96},  {1760, 27, 110},
    {1792, 29, 112},  {1824, 29, 114},  {1856, 57, 116},  {1888, 45, 354},  {1920, 31, 120},
    {1952, 59, 610},  {1984, 185, 124}, {2016, 113, 420}, {2048, 31, 64},   {2112, 17, 66},
    {2176, 171, 136}, {2240, 209, 420}, {2304, 253, 216}, {2368, 367, 444}, {2432, 265, 456},
    {2496, 181, 468}, {2560, 39, 80},   {2624, 27, 164},  {2688, 127, 504}, {2752, 143, 172},
    {2816, 43, 88},   {2880, 29, 300},  {2944, 45, 92},   {3008, 157, 188}, {3072, 47, 96},
    {3136, 13, 28},   {3200, 111, 240}, {3264, 443, 204}, {3328, 51, 104},  {3392, 51, 212},
    {3456, 451, 192}, {3520, 257, 220}, {3584, 57, 336},  {3648, 313, 228}, {3712, 271, 232},
    {3776, 179, 236}, {3840, 331, 120}, {3904, 363, 244}, {3968, 375, 248}, {4032, 127, 168},
    {4096, 31, 64},   {4160, 33, 130},  {4224, 43, 264},  {4288, 33, 134},  {4352, 477, 408},
    {4416, 35, 138},  {4480, 233, 280}, {4544, 357, 142}, {4608, 337, 480}, {4672, 37, 146},
    {4736, 71, 444},  {4800, 71, 120},  {4864, 37, 152},  {4928, 39, 462},  {4992, 127, 234},
    {5056, 39, 158},  {5120, 39, 80},   {5184, 31, 96},   {5248, 113, 902}, {5312, 41, 166},
    {5376, 251, 336}, {5440, 43, 170},  {5504, 21, 86},   {5568, 43, 174},  {5632, 45, 176},
    {5696, 45, 178},  {5760, 161, 120}, {5824, 89, 182},  {5888, 323, 184}, {5952, 47, 186},
    {6016, 23, 94},   {6080, 47, 190},  {6144, 263, 480}};

constexpr auto sizes = [] {
    std::array<int, std::size(polynomials)> result{};
    std::ranges::transform(polynomials, result.begin(), &polynomial::size);
    return result;
}();

const polynomial& polynomial_for(int size)
{
    require(size >= sizes.front() && size <= sizes.back(), "block_size must be ", sizes.front(),
            " to ", sizes.back(), ", not ", size);
    const auto index = std::ranges::lower_bound(sizes, size) - sizes.begin();
    if (sizes[index] != size)
        require(false, "block_size ", size, " is not an LTE turbo size; the nearest are ",
                sizes[index - 1], " and ", sizes[index]);
    return polynomials[index];
}

struct byte_step {
    uint8_t parity, state;
};

/// [state][byte]: eight steps of a constituent encoder.
constexpr auto byte_steps = [] {
    std::array<std::array<byte_step, 256>, turbo::states> table{};
    for (int start = 0; start < turbo::states; ++start)
        for (int byte = 0; byte < 256; ++byte) {
            int state = start, parity = 0;
            for (int shift = 7; shift >= 0; --shift) {
                const int bit = byte >> shift & 1;
                parity |= turbo::parity_bit(state, bit) << shift;
                state = turbo::next_state(state, bit);
            }
            table[start][byte] = {uint8_t(parity), uint8_t(state)};
        }
    return table;
}();

/// Writes the parity of eight bits, and returns the state after them.
int encode_byte(int state, uint8_t byte, uint8_t* parity)
{
    const byte_step step = byte_steps[state][byte];
    unpack_bits({&step.parity, 1}, {parity, 8});
    return step.state;
}

void terminate(int encoder, int state, int size, uint8_t* coded)
{
    for (int step = 0; step < turbo::tail_steps; ++step) {
        const int bit = turbo::feedback(state);
        coded[turbo::tail_position(size, encoder, step, 0)] = bit;
        coded[turbo::tail_position(size, encoder, step, 1)] = turbo::parity_bit(state, bit);
        state = turbo::next_state(state, bit);
    }
}

void encode_block(const uint8_t* bits, std::span<const uint16_t> interleaver, uint8_t* coded)
{
    const int size = interleaver.size(), stream = size + 4;
    std::transform(bits, bits + size, coded, [](uint8_t bit) { return bit & 1; });
    int first = 0, second = 0;
    for (int i = 0; i < size; i += 8) {
        unsigned interleaved = 0;
        for (int bit = 0; bit < 8; ++bit)
            interleaved = 2 * interleaved + coded[interleaver[i + bit]];
        first = encode_byte(first, pack_byte(bits + i), coded + stream + i);
        second = encode_byte(second, interleaved, coded + 2 * stream + i);
    }
    terminate(0, first, size, coded);
    terminate(1, second, size, coded);
}

} // namespace

turbo_code::turbo_code(int block_size) : d_block_size(block_size)
{
    const auto [size, f1, f2] = polynomial_for(block_size);
    d_interleaver.resize(size);
    for (int i = 0; i < size; ++i)
        d_interleaver[i] = (f1 + f2 * i) % size * i % size;
}

std::span<const int> turbo_code::block_sizes()
{
    return sizes;
}

void turbo_code::encode(std::span<const uint8_t> bits, std::span<uint8_t> coded) const
{
    const size_t blocks = bits.size() / d_block_size;
    require(bits.size() == blocks * d_block_size && coded.size() == blocks * coded_size(),
            "bits and coded must hold the same whole number of blocks");
    for (size_t block = 0; block < blocks; ++block)
        encode_block(&bits[block * d_block_size], d_interleaver, &coded[block * coded_size()]);
}

} // namespace gr::blindrx::fec
