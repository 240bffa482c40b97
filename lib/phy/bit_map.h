#pragma once

#include "phy/mapping.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

namespace gr::blindrx::phy
{

/// Between a coded block and a user's LLR buffer: rate matching and channel interleaver in one
/// step.
struct bit_map {
    /// For each bit that is sent, its index in the coded block.
    std::vector<uint16_t> sources;
    /// For each constellation symbol, the position of its first bit in the LLR buffer.
    std::vector<uint32_t> elements;
    /// The bits that are taken of each symbol, 2, 4 or 6, and the distance between them.
    int bits, stride;
    /// Whether any coded bit is sent twice.
    bool repeats = false;

    /// Writes `values[c]` for each coded bit that is sent, where c is its byte in `coded`.
    void write(const uint8_t* coded, const float* values, float* llr_buffer) const
    {
        for_each([=](int source, size_t position) {
            std::memcpy(llr_buffer + position, values + coded[source], sizeof(float));
        });
    }

    /// Hard coded bits become LLRs or soft bits of the given size.
    void write_bits(const uint8_t* coded, float* llr_buffer, float size = certain) const
    {
        const float values[] = {-size, size};
        write(coded, values, llr_buffer);
    }

    /// Each coded bit's LLR: the sum of those received and, if there is one, the `earlier` one.
    void collect(const float* llr_buffer, const float* earlier, std::span<float> coded) const
    {
        if (earlier)
            std::copy_n(earlier, coded.size(), coded.begin());
        else
            std::ranges::fill(coded, 0.0f);
        float* const sums = coded.data();
        if (earlier || repeats)
            return for_each(
                [=](int source, size_t position) { sums[source] += llr_buffer[position]; });
        // As bytes, which keeps the copy out of the slower floating-point unit.
        for_each([=](int source, size_t position) {
            std::memcpy(sums + source, llr_buffer + position, sizeof(float));
        });
    }

    /// Calls `visit(source, position)` for the bits of every `step`th symbol, in the order sent.
    template <class Visit>
    void for_each(Visit visit, size_t step = 1) const
    {
        if (bits == 2)
            for_each_of<2>(visit, step);
        else if (bits == 4)
            for_each_of<4>(visit, step);
        else
            for_each_of<6>(visit, step);
    }

private:
    template <int Bits, class Visit>
    void for_each_of(Visit visit, size_t step) const
    {
        const auto* const from = sources.data();
        const auto* const to = elements.data();
        const size_t apart = stride;
#pragma GCC unroll 2
        for (size_t i = 0, count = elements.size(); i < count; i += step) {
            const size_t first = to[i];
#pragma GCC unroll 6
            for (int bit = 0; bit < Bits; ++bit)
                visit(from[i * Bits + bit], first + bit * apart);
        }
    }
};

} // namespace gr::blindrx::phy
