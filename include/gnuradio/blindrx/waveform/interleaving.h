// Between a code block and a packet's planes: rate matching and channel interleaver in one step.
#pragma once

#include <gnuradio/blindrx/waveform/link.h>

#include <algorithm>
#include <cstring>

namespace gr::blindrx::waveform
{

class block_interleaver
{
public:
    block_interleaver(const link& link, int user, const fec::code_block& block, int transmission)
        : d_count(block.sent_bits),
          d_repeats(block.sent_bits > block.coded_bits - 16 * block.filler_bytes),
          d_sources(&link.routes(user, transmission).sources[block.first_sent]),
          d_places(&link.routes(user, transmission).places[block.first_sent])
    {
    }

    /// Hard coded bits become certain LLRs.
    void place_bits(const uint8_t* coded, float* planes) const
    {
        static constexpr float llr[] = {-certain, certain};
#pragma GCC unroll 8
        for (int i = 0; i < d_count; ++i)
            planes[d_places[i]] = llr[coded[d_sources[i]]];
    }

    void place_soft(const int8_t* coded, float step, float* planes) const
    {
#pragma GCC unroll 8
        for (int i = 0; i < d_count; ++i)
            planes[d_places[i]] = coded[d_sources[i]] * step;
    }

    /// Each coded bit's LLR: the sum of those received and, if there is one, the `earlier` one.
    void collect(const float* planes, const float* earlier, std::span<float> coded) const
    {
        if (earlier)
            std::copy_n(earlier, coded.size(), coded.begin());
        else
            std::fill(coded.begin(), coded.end(), 0.0f);
        if (earlier || d_repeats) {
            for (int i = 0; i < d_count; ++i)
                coded[d_sources[i]] += planes[d_places[i]];
            return;
        }
        // As bytes, which keeps the copy out of the slower floating-point unit.
        const auto* const sources = d_sources;
        const auto* const places = d_places;
#pragma GCC unroll 8
        for (int i = 0, count = d_count; i < count; ++i)
            std::memcpy(&coded[sources[i]], &planes[places[i]], sizeof(float));
    }

private:
    int d_count;
    /// The circular buffer, which leaves out the filler bits of two streams, wraps around.
    bool d_repeats;
    const uint16_t* d_sources;
    const uint32_t* d_places;
};

} // namespace gr::blindrx::waveform
