#pragma once

#include "phy/packet.h"
#include "receiver/delay_model.h"

namespace gr::blindrx::receiver
{

/// A segment of a channel in the delay model's basis, as a row.
using coefficients = std::array<float, 2 * delay_window::basis_size>;

/// One hop's noisy view of its channel, and the scratch to smooth it.
struct observations {
    void start(const phy::received_grid& received, int hop_index, const delay_model& tables);

    const phy::allocation& allocation() const { return packet->plan.allocation; }
    const phy::item_layout& layout() const { return packet->layout; }

    coefficients& at(int antenna, int layer, int term, int segment)
    {
        const int pair = antenna * layers + layer;
        return values[(pair * terms + term) * segments + segment];
    }

    /// The last segment overlaps the one before it, if the band does not divide evenly.
    int start_of(int segment) const { return std::min(segment * width, subcarriers - width); }

    const phy::received_grid* packet = nullptr;
    const delay_model* model = nullptr;
    phy::hop hop{};
    /// The hop's part of the allocation's pilot symbols.
    int first_pilot = 0, pilots = 0;
    /// Of each antenna and layer: first one for each pilot, and then the `channel_terms`.
    int terms = 0;
    int antennas = 0, layers = 0, subcarriers = 0, width = 0, segments = 0;
    aligned_vector<coefficients> values;
    /// The time at which the level is observed: the weighted mean of the symbols', which makes the
    /// errors of level and slope independent.
    float centre = 0;
    /// The symbol energy behind each observation, whose noise is the antenna's divided by it.
    float energy[phy::max_antennas][phy::max_layers][phy::channel_terms] = {};

    /// Each user's delay profile, and whether it stays as the last call chose it.
    phy::per_layer<int> profiles = {};
    bool keeps_profiles = false;

    dsp::rows modes, segment;
    aligned_vector<float> mode_scores;
};

/// LMMSE smoothing across frequency and time. It reads the noise in the hop's `channel`, writes
/// the rows, powers, evidence and excess noise there, and uses up the observations.
///
/// For each user it picks the delay profile under which the observations are most likely, and
/// shrinks each mode by its SNR. A short channel so keeps two or three modes of a segment where one
/// wide profile would keep eight, and the noise in the others stays out. The slope in time is split
/// into a common rotation and a rest, which counts only as far as it stands above its noise.
void smooth(observations& seen, float* channel);

} // namespace gr::blindrx::receiver
