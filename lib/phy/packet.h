// Flat items: a resource grid, and a packet, which is its allocation's grid and a channel estimate.
// Sizes count floats.
#pragma once

#include "phy/link.h"
#include <gnuradio/blindrx/require.h>

namespace gr::blindrx::phy
{

struct alignas(vector_bytes) grid_header {
    uint64_t number;
    /// What the demodulator multiplied the samples by. All else is on that scale.
    float gain;
    /// False for silence, or for samples that are not finite. The grid is then zero.
    bool usable;
};

/// The scalar part of one hop's channel estimate.
struct alignas(vector_bytes) channel_header {
    /// For each antenna, on one subcarrier: as measured, and as the equaliser takes it.
    std::array<float, max_antennas> measured_noise, noise;
    /// What the estimate's own error adds to the noise, as a share of it.
    float excess_noise;
    /// For each antenna and layer, the mean of |h|^2.
    std::array<per_layer<float>, max_antennas> power;
    /// For each layer, radians a symbol: its frequency offset.
    per_layer<float> rotation;
    /// For each layer, the log-likelihood ratio of its pilots against noise alone.
    per_layer<float> evidence;

    /// The equaliser's floor, 50 dB below the `signal`, keeps its determinant within the precision
    /// of floats.
    void set_noise(int antenna, float variance, float signal)
    {
        measured_noise[antenna] = std::max(variance, 1e-14f);
        noise[antenna] = std::max(variance, 1e-5f * signal + 1e-14f);
    }
};

/// At `hop::time_of` t, a channel is exp(j rotation t) (level + t slope).
enum channel_term { level, slope, channel_terms };

/// Of a stream item, padded so that few items make whole pages, which stream buffers must be.
inline int item_bytes(int floats)
{
    return round_up(floats, 64) * sizeof(float);
}

/// Items that are best handled together: enough to fill the decoders' lanes several times, within
/// a few megabytes. Stream buffers hold at least two such batches.
inline int batch_of(int bytes)
{
    return std::clamp((4 << 20) / bytes, 16, 256);
}

/// A grid item is a grid_header, and a row for each antenna and symbol.
class grid_layout
{
public:
    grid_layout(int subcarriers, int symbols, int antennas)
        : d_row(dsp::row_floats(subcarriers)), d_symbols(symbols),
          d_antennas(check_antennas(antennas))
    {
    }
    grid_layout(const carrier& band, int antennas)
        : grid_layout(band.subcarriers, band.symbols, antennas)
    {
    }

    int antennas() const { return d_antennas; }
    int grid_floats() const { return grid(d_antennas, 0); }
    int grid_bytes() const { return item_bytes(grid_floats()); }

    /// From the start of the item.
    int grid(int antenna, int symbol) const
    {
        return sizeof(grid_header) / sizeof(float) + (antenna * d_symbols + symbol) * d_row;
    }

protected:
    int d_row, d_symbols, d_antennas;
};

/// A packet's channel estimate has, for each hop, a channel_header and a row for each antenna,
/// layer and term. In a packet item it follows the grid.
class item_layout : public grid_layout
{
public:
    item_layout(const allocation& where, int antennas)
        : grid_layout(where.subcarriers, where.symbols(), antennas), d_layers(where.layers),
          d_hops(static_cast<int>(where.hops.size()))
    {
    }

    int hop_floats() const { return channel(d_antennas, 0, level); }
    int channel_floats() const { return d_hops * hop_floats(); }
    int bytes() const { return item_bytes(grid_floats() + channel_floats()); }
    int floats() const { return bytes() / sizeof(float); }

    /// From the start of a hop's estimate.
    int channel(int antenna, int layer, int term) const
    {
        return sizeof(channel_header) / sizeof(float) +
               ((antenna * d_layers + layer) * channel_terms + term) * d_row;
    }

private:
    int d_layers, d_hops;
};

/// The header at the start of an item or of a hop's estimate.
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

/// What a packet was received on.
struct received_grid {
    const phy::plan& plan;
    const float* item;
    item_layout layout;

    received_grid(const phy::plan& planned, const float* grid, int antennas)
        : plan(planned), item(grid), layout(planned.allocation, antennas)
    {
    }

    const float* row(int antenna, int symbol) const { return item + layout.grid(antenna, symbol); }
};

/// The packet items of a link, one after another.
class packet_layout : public item_layout
{
public:
    packet_layout(phy::link::sptr link, int antennas)
        : item_layout(link->allocation(), antennas), d_link(std::move(link))
    {
    }

    const phy::link& link() const { return *d_link; }
    int batch() const { return batch_of(bytes()); }

    /// An item, as a first transmission.
    received_grid received(const float* item) const
    {
        return {d_link->plan_of(header<grid_header>(item).number), item, antennas()};
    }

    template <class Float>
    Float* item(Float* items, size_t index) const
    {
        return items + index * floats();
    }

private:
    phy::link::sptr d_link;
};

/// For each symbol of the hop and each layer, exp(j rotation t).
inline auto phases_of(const hop& span, int layers, const channel_header& estimate)
{
    std::array<per_layer<sample>, max_symbols> phases;
    for (int layer = 0; layer < layers; ++layer) {
        const float rotation = estimate.rotation[layer];
        const sample step = std::polar(1.0f, rotation);
        sample phase = std::polar(1.0f, rotation * span.time_of(span.first_symbol));
        for (int symbol = span.first_symbol; span.holds(symbol); ++symbol, phase *= step)
            phases[symbol][layer] = phase;
    }
    return phases;
}

} // namespace gr::blindrx::phy
