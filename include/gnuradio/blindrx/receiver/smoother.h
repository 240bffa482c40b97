#pragma once

#include <gnuradio/blindrx/waveform/packet.h>

namespace gr::blindrx::receiver
{

/// A segment of a channel in the delay model's basis, as a row.
using coefficients = std::array<float, 2 * waveform::delay_model::basis_size>;

/// One packet's noisy view of its channel, and the scratch to smooth it.
struct observations {
    explicit observations(waveform::packet_layout packets);

    coefficients& at(int antenna, int layer, int term, int segment)
    {
        const int pair = antenna * layout.link().layers() + layer;
        return values[(pair * waveform::channel_terms + term) * segments + segment];
    }

    /// The last segment overlaps the one before it, if the band does not divide evenly.
    int start_of(int segment) const
    {
        return std::min(segment * width, layout.link().subcarriers() - width);
    }

    waveform::packet_layout layout;
    int width, segments;
    aligned_vector<coefficients> values;
    /// The symbol energy behind each observation, whose noise is the antenna's divided by it.
    float energy[waveform::max_antennas][waveform::max_layers][waveform::channel_terms] = {};

    waveform::rows modes, segment;
    aligned_vector<float> mode_scores;
};

/// LMMSE smoothing across frequency and time. It reads the noise in `channel`, writes the rows,
/// powers and excess noise there, and uses up the observations.
///
/// For each user it picks the delay profile under which the observations are most likely, and
/// shrinks each mode by its SNR. A short channel so keeps two or three modes of a segment where one
/// wide profile would keep eight, and the noise in the others stays out. The slope in time is split
/// into a common rotation and a rest, which counts only as far as it stands above its noise.
void smooth(observations& seen, float* channel);

} // namespace gr::blindrx::receiver
