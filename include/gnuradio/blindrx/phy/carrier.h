#pragma once

#include <gnuradio/blindrx/require.h>

#include <array>

namespace gr::blindrx::phy
{

constexpr int max_layers = 2, max_antennas = 4, max_symbols = 14;
constexpr double subcarrier_spacing = 15e3;

inline int check_antennas(int antennas)
{
    require(antennas >= 1 && antennas <= max_antennas, "antennas must be 1 to ", max_antennas,
            ", not ", antennas);
    return antennas;
}

/// A packet has no more users than layers, so this also holds one value for each user.
template <class T>
using per_layer = std::array<T, max_layers>;

/// The SC-FDMA symbols of a packet or subframe, with LTE's normal prefixes and its shift of half a
/// subcarrier, and the band that their resource grid spans. It alone sizes samples and grids.
struct carrier {
    int fft_size = 128, symbols = max_symbols, subcarriers = 72;
    /// Counted from the centre frequency.
    int first_subcarrier = -36;
    /// Samples by which a receiver's window opens inside the prefix, so that an early path or an
    /// early device does no harm.
    int window_advance = 0;

    double sample_rate() const { return subcarrier_spacing * fft_size; }
    int prefix_length(int symbol) const { return fft_size / 128 * (symbol % 7 ? 9 : 10); }
    /// Where a symbol's cyclic prefix starts.
    int symbol_start(int symbol) const
    {
        return fft_size / 128 * (137 * symbol + (symbol + 6) / 7);
    }
    int packet_samples() const { return symbol_start(symbols); }
};

} // namespace gr::blindrx::phy
