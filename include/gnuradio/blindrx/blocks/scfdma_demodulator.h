#pragma once

#include <gnuradio/blindrx/blocks/packet_block.h>
#include <gnuradio/blindrx/waveform/scfdma.h>

namespace gr::blindrx
{

/// Aligned packets of samples in, back to back, on one port for each antenna. Packet items out.
class scfdma_demodulator : public packet_block
{
public:
    explicit scfdma_demodulator(const waveform::packet_layout& layout);

private:
    void process(int packets, const gr_vector_const_void_star& in,
                 const gr_vector_void_star& out) override;

    waveform::demodulator d_demodulator;
};

} // namespace gr::blindrx
