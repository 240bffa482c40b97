// The SC-FDMA signal of TS 36.211 5.6, with its shift of half a subcarrier.
//
// Both classes queue their transforms across packets: outputs are complete after `flush`.
#pragma once

#include <gnuradio/blindrx/waveform/dft.h>
#include <gnuradio/blindrx/waveform/packet.h>

namespace gr::blindrx::waveform
{

/// DFT spreading, pilots, subcarrier mapping and cyclic prefix. The layers' powers add up to 1.
class modulator
{
public:
    explicit modulator(link::sptr link);

    /// One packet: from each layer's constellation symbols to its `packet_samples()` samples.
    void add(uint64_t packet, std::span<const sample* const> symbols, std::span<sample* const> out);
    void flush();

private:
    void add_layer(uint64_t packet, int layer, const sample* symbols, sample* out);

    struct pending_symbol {
        const float* spectrum;
        sample* out;
        int prefix;
    };

    link::sptr d_link;
    dft d_spread, d_synthesize;
    /// Moves bin 0 to the first subcarrier, from the start of the longest prefix on.
    rows d_shift;
    rows d_spectra, d_times;
    std::vector<pending_symbol> d_pending;
};

/// From samples to the grid of a packet item, scaled to a peak near 1 whatever the gain.
class demodulator
{
public:
    explicit demodulator(packet_layout layout);

    const packet_layout& layout() const { return d_layout; }

    /// One packet: `packet_samples()` samples of each antenna.
    void add(uint64_t packet, std::span<const sample* const> antennas, float* item);
    void flush() { d_analyze.flush(); }

private:
    packet_layout d_layout;
    /// The window opens this many samples inside the prefix, so that an early path does no harm.
    int d_advance;
    dft d_analyze;
    rows d_shift;
    aligned_vector<float> d_times;
};

} // namespace gr::blindrx::waveform
