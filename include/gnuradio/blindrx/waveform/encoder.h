#pragma once

#include <gnuradio/blindrx/waveform/link.h>

namespace gr::blindrx::waveform
{

/// From payloads to constellation symbols: CRC, code, rate matching, scrambling and mapping.
class encoder
{
public:
    explicit encoder(link::sptr link);

    /// One packet. `payload` is that of each user in turn, and each layer gets `layer_symbols()`.
    void encode(uint64_t packet, int transmission, std::span<const uint8_t> payload,
                std::span<sample* const> layers);

private:
    link::sptr d_link;
    std::vector<uint8_t> d_block_bytes, d_coded;
    aligned_vector<float> d_planes;
    rows d_row;
};

} // namespace gr::blindrx::waveform
