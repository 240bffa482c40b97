#pragma once

#include "dsp/rows.h"

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace gr::blindrx::channel
{

/// phy/channel.py designs this from a delay profile. A *pair* is antenna * layers + layer.
struct fading_spec {
    int layers = 1, antennas = 1, paths = 1;
    /// The filter's taps, as ascending delays in samples. A fractional delay has negative ones.
    std::vector<int> delays{0};
    /// [layer][path][tap]: each path's pulse, at its amplitude.
    std::vector<float> pulses{1};
    /// [pair][pair]: makes correlated gains of independent ones.
    std::vector<sample> mixing{1};
    /// [set][path][pair]: gains that hold in place of Rayleigh fading, or null. Each realisation
    /// draws one set.
    std::shared_ptr<const std::vector<sample>> fixed_gains;
    /// In cycles a sample: the largest Doppler shift, and each layer's frequency offset.
    double doppler = 0;
    std::vector<double> offsets{0};
    /// The variance of the noise at an SNR of 0 dB.
    float unit_noise = 1;
    uint64_t seed = 0;
    /// The first path does not fade: it has a random phase, and 0.7 of the largest Doppler shift.
    bool line_of_sight = false;
};

/// A MIMO tapped delay line with the classical Doppler spectrum (TS 36.104 annex B), and noise.
///
/// Fading and noise are functions of the seed, the realisation and the sample's index, so the
/// output does not depend on how a stream is cut up or on which process makes it.
class fading
{
public:
    explicit fading(fading_spec spec);

    const fading_spec& spec() const { return d_spec; }
    /// Input samples that the filter reads after and before the one at an output's index.
    int lead() const { return std::max(0, -d_spec.delays.front()); }
    int lag() const { return std::max(0, d_spec.delays.back()); }

    /// Each realisation fades independently of all others.
    void select(uint64_t realisation);

    /// [pair][tap] at a sample's index.
    std::vector<sample> taps_at(int64_t index);

    /// Filters `count` samples from `index` on, and adds noise for the given SNR. With
    /// `isolated` the input is zero around them; otherwise `lag()` and `lead()` more are read.
    void apply(int64_t index, int count, std::span<const sample* const> layers,
               std::span<sample* const> antennas, float snr_db, bool isolated);

    /// Samples over which the taps stand still.
    static constexpr int step = 64;
    /// Each path is a sum of this many sinusoids with random angles of arrival and phases.
    static constexpr int sinusoids = 16;

private:
    void compute_knot(int64_t knot, std::vector<sample>& taps);
    void update_taps(int64_t index);

    fading_spec d_spec;
    uint64_t d_realisation = 0;
    aligned_vector<float> d_shifts, d_phases;
    /// Taps are computed at knots this many samples apart, and interpolated between them.
    int d_knot_spacing;
    int64_t d_knot = -2;
    std::vector<sample> d_gains, d_before, d_after, d_taps;
    dsp::rows d_input;
};

} // namespace gr::blindrx::channel
