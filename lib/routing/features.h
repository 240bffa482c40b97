// What a router sees of a packet: a small matrix, whose size does not grow with the link.
// docs/training.md lists the rows. Those of silence, or of samples that are not finite, are NaN.
#pragma once

#include "dsp/dft.h"
#include "routing/grant_features.h"

#include <span>

namespace gr::blindrx::routing
{

namespace pilot_row
{
/// The first three have a row for each layer.
enum {
    after_mmse = 0,
    after_cancelling = 2,
    without_echoes = 4,
    drift = 6,
    pilot_residual,
    data_surprise,
    excess
};
} // namespace pilot_row

namespace blind_row
{
/// The weaker direction has a row for each span of 1, 2, 4, 8 and 16 subcarriers.
enum { in_band, weaker, guard_band = weaker + 5, prefix_mismatch, frequency_offset };
} // namespace blind_row

/// From the channel estimate: each layer's SINR after MMSE, after the other layer is cancelled, and
/// after its own echoes are cancelled too. Column 0 is the whole band, and its eighths follow.
/// With two hops, column 0 is their mean and each hop's quarters follow. The estimate's noise is
/// what is least sure on a short packet, so two more rows check it.
class pilot_features
{
public:
    static constexpr int rows = pilot_row::excess + 1, columns = 9, floats = rows * columns;

    /// Layers that are coded `alike` come with the stronger one first.
    void extract(const phy::received_grid& grid, const float* channel, bool alike, float* out);

private:
    aligned_vector<float> d_scratch;
};

/// From the samples of data symbols alone. The covariance between antennas gives the strength of
/// the channel and of its weaker direction. The noise shows in the guard band, unless a filter or a
/// neighbour is there, and between the cyclic prefix and its copy, unless echoes are there.
class blind_features
{
public:
    static constexpr int rows = blind_row::frequency_offset + 1, columns = 12;

    explicit blind_features(phy::packet_layout layout);

    /// Transforms are queued across packets: `out` is complete after `flush`.
    void add(std::span<const sample* const> antennas, float* out);
    void flush();

private:
    void compare_prefixes(std::span<const sample* const> antennas, float gain, float* out) const;
    int rows_per_packet() const { return std::ssize(d_symbols) * d_layout.antennas(); }

    phy::packet_layout d_layout;
    /// A wide link shows enough in a few of its data symbols.
    std::vector<int> d_symbols;
    dsp::dft d_analyze;
    dsp::rows d_shift, d_spectra;
    std::vector<float*> d_pending;
    aligned_vector<float> d_scratch;
};

/// One of the three inputs, for blocks and NumPy alike. "raw" is the paper's: the real and the
/// imaginary parts of the first symbol on the first antenna, as they came.
class router_input
{
public:
    /// `name` is "pilot", "blind" or "raw".
    router_input(const phy::packet_layout& layout, const std::string& name);

    const phy::packet_layout& layout() const { return d_layout; }
    grant_features grant() const { return {d_layout.link().plan_of(0), d_layout.antennas()}; }
    int rows() const;
    int columns() const;
    int floats() const { return rows() * columns(); }
    bool reads_samples() const { return d_kind != pilot; }

    void from_items(int packets, const float* items, float* out);
    /// `antennas` point at the first packet's samples, and the next packet's are `stride` on.
    void from_samples(int packets, std::vector<const sample*> antennas, size_t stride, float* out);

private:
    enum { pilot, blind, raw } d_kind;
    phy::packet_layout d_layout;
    pilot_features d_pilot;
    blind_features d_blind;
};

} // namespace gr::blindrx::routing
