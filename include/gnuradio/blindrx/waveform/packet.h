// A received packet as one flat item: what travels from the demodulator to the receiver.
#pragma once

#include <gnuradio/blindrx/require.h>
#include <gnuradio/blindrx/waveform/link.h>

#include <algorithm>
#include <array>

namespace gr::blindrx::waveform
{

struct alignas(vector_bytes) packet_header {
    uint64_t number;
    /// What the demodulator multiplied the samples by. All else is on that scale.
    float gain;
    /// False for silence, or for samples that are not finite. The rest is then zero.
    bool usable;
};

/// The scalar part of a channel estimate.
struct alignas(vector_bytes) channel_header {
    /// For each antenna, on one subcarrier.
    std::array<float, max_antennas> noise;
    /// What the estimate's own error adds to the noise, as a share of it.
    float excess_noise;
    /// For each antenna and layer, the mean of |h|^2.
    std::array<std::array<float, max_layers>, max_antennas> power;
    /// For each layer, radians a symbol: its frequency offset.
    std::array<float, max_layers> rotation;
    /// The true channel, given as a reference. The loop leaves it alone.
    bool known;
};

/// At `link::time_of` t, a channel is exp(j rotation t) (level + t slope).
enum channel_term { level, slope, channel_terms };

/// For each symbol and layer, exp(j rotation t).
inline auto turns_of(const link& link, const channel_header& estimate)
{
    std::array<std::array<sample, max_layers>, max_symbols> turns;
    for (int layer = 0; layer < link.layers(); ++layer) {
        const sample step = std::polar(1.0f, estimate.rotation[layer]);
        turns[0][layer] = std::polar(1.0f, estimate.rotation[layer] * link.time_of(0));
        for (int symbol = 1; symbol < link.symbols(); ++symbol)
            turns[symbol][layer] = turns[symbol - 1][layer] * step;
    }
    return turns;
}

/// An item is a packet_header, a row for each antenna and symbol, and the channel estimate: a
/// channel_header and a row for each antenna, layer and term. Sizes count floats.
class packet_layout
{
public:
    packet_layout(waveform::link::sptr link, int antennas)
        : d_link(std::move(link)), d_antennas(antennas)
    {
        require(antennas >= 1 && antennas <= max_antennas, "antennas must be 1 to ", max_antennas,
                ", not ", antennas);
    }

    const waveform::link& link() const { return *d_link; }
    const waveform::link::sptr& shared_link() const { return d_link; }
    int antennas() const { return d_antennas; }

    int grid_floats() const { return grid(d_antennas, 0); }
    int channel_floats() const { return channel(d_antennas, 0, level); }
    /// Padded, so that few items make whole pages, which stream buffers must be.
    int floats() const { return round_up(grid_floats() + channel_floats(), 64); }
    int bytes() const { return floats() * sizeof(float); }

    template <class Float>
    Float* item(Float* items, size_t index) const
    {
        return items + index * floats();
    }

    /// From the start of the item.
    int grid(int antenna, int symbol) const
    {
        return sizeof(packet_header) / sizeof(float) +
               (antenna * d_link->symbols() + symbol) * row();
    }

    /// From the start of the channel estimate.
    int channel(int antenna, int layer, int term) const
    {
        return sizeof(channel_header) / sizeof(float) +
               ((antenna * d_link->layers() + layer) * channel_terms + term) * row();
    }

    /// Packets that are best handled together: enough to fill the decoders' lanes several times,
    /// within a few megabytes. Stream buffers hold at least two such batches.
    int batch() const { return std::clamp((4 << 20) / bytes(), 16, 256); }

private:
    int row() const { return row_floats(d_link->subcarriers()); }

    waveform::link::sptr d_link;
    int d_antennas;
};

/// The header at the start of an item or of a channel estimate.
template <class Header>
Header& header(float* start)
{
    return *reinterpret_cast<Header*>(start);
}

template <class Header>
const Header& header(const float* start)
{
    return *reinterpret_cast<const Header*>(start);
}

} // namespace gr::blindrx::waveform
