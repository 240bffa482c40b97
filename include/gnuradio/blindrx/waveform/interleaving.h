// Between a code block and a packet's planes: rate matching and channel interleaver in one step.
#pragma once

#include <gnuradio/blindrx/waveform/link.h>

namespace gr::blindrx::waveform
{

class block_interleaver
{
public:
    block_interleaver(const link& link, int user, const fec::code_block& block, int transmission)
        : d_count(block.sent_bits),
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

    /// Adds each received LLR to that of its coded bit.
    void collect(const float* planes, float* coded) const
    {
#pragma GCC unroll 8
        for (int i = 0; i < d_count; ++i)
            coded[d_sources[i]] += planes[d_places[i]];
    }

private:
    int d_count;
    const uint16_t* d_sources;
    const uint32_t* d_places;
};

} // namespace gr::blindrx::waveform
