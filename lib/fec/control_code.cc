#include "fec/control_code.h"

#include "fec/rate_matching.h"
#include <gnuradio/blindrx/fec/crc.h>
#include <gnuradio/blindrx/require.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace gr::blindrx::fec
{
namespace
{

/// Table 5.2.2.6.4-1: each basis sequence of the (32, O) code, its first bit highest.
constexpr uint32_t basis_sequences[] = {0xFFFFFFFF, 0xCC95A5D2, 0x5A7089BE, 0x39CC64B6,
                                        0x07C3E38E, 0x003FF07E, 0x2671B8CE, 0x0DAF22D6,
                                        0x371843BE, 0x62ED85B2, 0xFFFF0F42};

/// The tail-biting code of 5.1.3.1. In a register of seven bits, the newest is the highest.
constexpr std::array<unsigned, 3> generators{0133, 0171, 0165};
constexpr int memory = 6, states = 1 << memory, crc_bits = 8;

int parity(unsigned bits)
{
    return std::popcount(bits) & 1;
}

std::vector<uint16_t> reed_muller_checks(int bits)
{
    std::vector<uint16_t> checks(32);
    for (int i = 0; i < std::ssize(checks); ++i)
        for (int n = 0; n < bits; ++n)
            checks[i] |= (basis_sequences[n] >> (31 - i) & 1) << n;
    return checks;
}

/// The three streams, one after another.
std::vector<uint8_t> convolve(std::span<const uint8_t> bits)
{
    const int size = std::ssize(bits);
    std::vector<uint8_t> coded(generators.size() * size);
    unsigned shifted = 0;
    for (int i = -memory; i < size; ++i) {
        shifted = shifted >> 1 | bits[(i + size) % size] << memory;
        for (int stream = 0; i >= 0 && stream < std::ssize(generators); ++stream)
            coded[stream * size + i] = parity(shifted & generators[stream]);
    }
    return coded;
}

/// Viterbi's algorithm, once around the circle and `overlap` steps more at either end, in which it
/// finds the state that the word starts and ends in.
std::vector<uint8_t> viterbi(std::span<const float> soft)
{
    constexpr int overlap = 5 * memory, half = states / 2;
    // Every generator has its first and last tap, so a butterfly's four branches share one metric.
    static const auto signs = [] {
        std::array<std::array<float, half>, generators.size()> table{};
        for (size_t stream = 0; stream < generators.size(); ++stream)
            for (int low = 0; low < half; ++low)
                table[stream][low] = 2 * parity(2 * low & generators[stream]) - 1;
        return table;
    }();
    const int size = soft.size() / generators.size(), steps = size + 2 * overlap;
    const auto bit_at = [&](int step) { return (step + overlap * (size - 1)) % size; };

    std::array<float, states> metric{}, next{};
    std::vector<std::array<uint8_t, states>> from_odd(steps);
    for (int step = 0; step < steps; ++step) {
        const int i = bit_at(step);
        const float a = soft[i], b = soft[size + i], c = soft[2 * size + i];
        std::array<uint8_t, states> choices{};
        for (int low = 0; low < half; ++low) {
            const float branch = a * signs[0][low] + b * signs[1][low] + c * signs[2][low];
            const float even = metric[2 * low], odd = metric[2 * low + 1];
            choices[low] = odd - branch > even + branch;
            choices[low + half] = odd + branch > even - branch;
            next[low] = std::max(even + branch, odd - branch);
            next[low + half] = std::max(even - branch, odd + branch);
        }
        from_odd[step] = choices;
        metric = next;
    }
    std::vector<uint8_t> bits(size);
    int state = std::ranges::max_element(metric) - metric.begin();
    for (int step = steps - 1; step >= overlap; --step) {
        bits[bit_at(step)] = state / half;
        state = state % half * 2 + from_odd[step][state];
    }
    return bits;
}

} // namespace

control_code::control_code(int bits, std::vector<uint16_t> checks)
    : d_bits(bits), d_checks(std::move(checks))
{
    if (d_checks.empty())
        d_order = convolutional_buffer(protected_bits(d_bits));
}

control_code control_code::indicator(int bits)
{
    require(bits >= 1 && bits <= max_block_bits, "HARQ-ACK and RI have 1 to ", max_block_bits,
            " bits, not ", bits);
    if (bits > 2)
        return {bits, reed_muller_checks(bits)};
    return {bits, bits == 1 ? std::vector<uint16_t>{1} : std::vector<uint16_t>{1, 2, 3}};
}

control_code control_code::report(int bits)
{
    require(bits >= 1 && bits <= max_bits, "CQI has 1 to ", max_bits, " bits, not ", bits);
    return {bits, bits <= max_block_bits ? reed_muller_checks(bits) : std::vector<uint16_t>()};
}

int control_code::protected_bits(int bits)
{
    return bits + (bits > max_block_bits ? crc_bits : 0);
}

int control_code::coded_bits() const
{
    return d_checks.empty() ? std::ssize(d_order) : std::ssize(d_checks);
}

void control_code::encode(std::span<const uint8_t> bits, std::span<uint8_t> coded) const
{
    if (!d_checks.empty()) {
        unsigned word = 0;
        for (int n = 0; n < d_bits; ++n)
            word |= bits[n] << n;
        std::ranges::transform(d_checks, coded.begin(),
                               [&](unsigned check) { return parity(word & check); });
        return;
    }
    std::vector<uint8_t> checked(bits.begin(), bits.begin() + d_bits);
    const uint32_t remainder = crc::named("crc8").of_bits(checked);
    for (int bit = crc_bits - 1; bit >= 0; --bit)
        checked.push_back(remainder >> bit & 1);
    const auto streams = convolve(checked);
    std::ranges::transform(d_order, coded.begin(), [&](int index) { return streams[index]; });
}

float control_code::decode(std::span<const float> soft, std::span<uint8_t> bits) const
{
    if (!d_checks.empty())
        return decode_block(soft, bits);
    std::vector<float> streams(d_order.size());
    for (size_t i = 0; i < d_order.size(); ++i)
        streams[d_order[i]] = soft[i];
    const auto checked = viterbi(streams);
    std::copy_n(checked.begin(), d_bits, bits.begin());
    // Erasures decode to zeros, which pass any CRC.
    const bool enough = std::ssize(soft) - std::ranges::count(soft, 0.0f) >= protected_bits(d_bits);
    return enough && crc::named("crc8").of_bits(checked) == 0 ? INFINITY : 0;
}

/// A Walsh-Hadamard transform gives every word's correlation with the LLRs.
float control_code::decode_block(std::span<const float> soft, std::span<uint8_t> bits) const
{
    const int words = 1 << d_bits;
    std::vector<float> scores(words);
    for (size_t i = 0; i < d_checks.size(); ++i)
        scores[d_checks[i]] -= soft[i];
    for (int stride = 1; stride < words; stride *= 2)
        for (int first = 0; first < words; first += 2 * stride)
            for (int i = first; i < first + stride; ++i) {
                const float a = scores[i], b = scores[i + stride];
                scores[i] = a + b;
                scores[i + stride] = a - b;
            }
    const int word = std::ranges::max_element(scores) - scores.begin();
    for (int n = 0; n < d_bits; ++n)
        bits[n] = word >> n & 1;
    const float best = scores[word];
    scores[word] = -INFINITY;
    return (best - std::ranges::max(scores)) / 2;
}

} // namespace gr::blindrx::fec
