// The SC-FDMA signal of TS 36.211 5.6, with its shift of half a subcarrier.
//
// Both classes queue their transforms across packets: outputs are complete after `flush`.
#pragma once

#include "dsp/dft.h"
#include "phy/packet.h"

namespace gr::blindrx::phy
{

/// DFT spreading, pilots, subcarrier mapping and cyclic prefix.
class modulator
{
public:
    /// A layer on every subcarrier of the carrier comes out with this `power`.
    modulator(const carrier& band, double power);
    /// The layers' powers add up to 1.
    explicit modulator(const link& link) : modulator(link.carrier(), 1.0 / link.layers()) {}

    /// One packet: from each layer's constellation symbols to its `packet_samples()` samples.
    void add(const plan& planned, std::span<const sample* const> symbols,
             std::span<sample* const> out);
    void flush();

private:
    void add_layer(const plan& planned, int layer, const sample* symbols, sample* out);

    struct pending_symbol {
        int first_subcarrier, subcarriers;
        sample* out;
        int prefix;
    };

    carrier d_carrier;
    dsp::dft_bank d_spread;
    dsp::dft d_synthesize;
    /// Moves bin 0 to the first subcarrier, from the start of the longest prefix on.
    dsp::rows d_shift;
    /// For each pending symbol: its allocation, its row of the grid, and its samples.
    dsp::rows d_spectra, d_grid, d_times;
    std::vector<pending_symbol> d_pending;
};

/// From samples to a resource grid, scaled to a peak near 1 whatever the gain.
class demodulator
{
public:
    demodulator(const carrier& band, int antennas);

    /// One packet: `packet_samples()` samples of each antenna.
    void add(uint64_t packet, std::span<const sample* const> antennas, float* item);
    void flush() { d_analyze.flush(); }

private:
    carrier d_carrier;
    grid_layout d_layout;
    dsp::dft d_analyze;
    dsp::rows d_shift;
    aligned_vector<float> d_times;
};

} // namespace gr::blindrx::phy
