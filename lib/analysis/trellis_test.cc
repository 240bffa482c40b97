#include "analysis/trellis_test.h"

#include "cache.h"
#include "fec/rate_matching.h"

#include <cmath>

namespace gr::blindrx::analysis
{
namespace
{

int buffer_length(int size, int fillers)
{
    return 3 * (size + 4) - 2 * fillers;
}

} // namespace

trellis_test::trellis_test(const fec::code_block& block)
    : d_size(8 * block.bytes), d_fillers(8 * block.filler_bytes), d_step(d_fillers)
{
}

void trellis_test::add(std::span<const float> soft, int rv)
{
    constexpr size_t most_bits = 1 << 22;
    static cache<std::array<int, 3>, positions> tables(most_bits);
    const auto make = [&] {
        const auto sources =
            fec::rate_matching(d_size, d_fillers, buffer_length(d_size, d_fillers), rv);
        positions made(3 * (d_size + 4));
        for (size_t position = 0; position < sources.size(); ++position)
            made[sources[position]] = position;
        return made;
    };
    d_transmissions.at(d_count++) = {soft, tables.get({d_size, d_fillers, rv}, make, d_size)};
}

float trellis_test::advance()
{
    const int steps = std::min(stride, d_size - d_step);
    const size_t period = buffer_length(d_size, d_fillers);
    // Each coded bit's likelihoods are even + odd for 0, and even - odd for 1.
    std::array<std::array<float, stride>, 2> even, odd{};
    for (const int stream : {0, 1}) {
        even[stream].fill(1);
        for (const auto& [soft, sent_at] : std::span(d_transmissions).first(d_count)) {
            const uint16_t* first = &(*sent_at)[stream * (d_size + 4) + d_step];
            for (int i = 0; i < steps; ++i)
                for (size_t at = first[i]; at < soft.size(); at += period) {
                    const float sum = even[stream][i] + odd[stream][i] * soft[at];
                    odd[stream][i] += even[stream][i] * soft[at];
                    even[stream][i] = sum;
                }
        }
    }

    // With the register (r1, r2, r3) and its next input a, the systematic bit is a + r2 + r3 and
    // the parity bit a + r1 + r3. Bit i of a mask picks r(i + 1). The sum over a leaves the terms
    // in which it occurs an even number of times.
    constexpr int systematic = 0b110, parity = 0b101;
    auto spectrum = d_spectrum;
    double product = 1;
    for (int i = 0; i < steps; ++i) {
        const float neither = even[0][i] * even[1][i], both = odd[0][i] * odd[1][i];
        const float first = odd[0][i] * even[1][i], second = even[0][i] * odd[1][i];
        std::array<float, 8> next;
        for (int old = 0; old < 4; ++old) {
            next[2 * old] = neither * spectrum[old] + both * spectrum[old ^ systematic ^ parity];
            next[2 * old + 1] =
                first * spectrum[old ^ systematic] + second * spectrum[old ^ parity];
        }
        // Rounding can leave a refuted guess with less than nothing.
        if (!(next[0] > 1e-6f * neither))
            return -INFINITY;
        product *= next[0];
        const float scale = 1 / next[0];
        for (int mask = 0; mask < 8; ++mask)
            spectrum[mask] = next[mask] * scale;
    }
    d_spectrum = spectrum;
    d_step += steps;
    return std::log(product);
}

} // namespace gr::blindrx::analysis
