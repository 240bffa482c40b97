#pragma once

#include "dsp/samples.h"

#include <array>
#include <optional>
#include <vector>

namespace gr::blindrx::sync
{

/// Finds DC and steady tones, and subtracts them. SC-FDMA leaves no subcarrier empty for them.
///
/// A tone search looks for lines that stand out of the spectrum around them, and a loop then
/// follows each line's amplitude and frequency. Without a line, samples pass unchanged. With one,
/// the loop is a notch about a hundredth of a subcarrier wide. Its output lags by no sample.
///
/// A line may also start or jump between two searches, as DC does when a radio changes its gain.
/// It makes the two halves of a block correlate, which SC-FDMA's own samples do not. So that
/// correlation is summed over the output, and a high sum brings a search at once.
class tone_canceller
{
public:
    static constexpr int max_tones = 8;

    /// The loops are updated once for each `block` samples.
    tone_canceller(int antennas, int block);

    /// The most samples that a search reads.
    int search_length() const { return d_fft.size(); }

    /// Looks at `count` samples from `first` on. `cancel` must stand at the start of a block.
    void search(std::span<sample* const> antennas, int64_t first, int count);

    /// Cleans the next `count` samples in place. The `search_length` before them must be there too.
    void cancel(std::span<sample* const> antennas, int count);

private:
    struct tone {
        double frequency;
        /// At the start of the present block.
        double phase;
        std::vector<sample> amplitudes;
        /// Blocks over which the loop averages. It grows, so that a new tone settles quickly.
        int memory;
        aligned_vector<sample> wave;
    };

    /// Sums the correlation between the halves of `blocks` blocks. Short sums are quick to notice a
    /// strong line, and long ones notice a weak one.
    struct onset_detector {
        int blocks;
        sample correlation = 0;
        float energy = 0;
        int summed = 0;

        void restart() { *this = {blocks}; }
    };

    void find_lines(std::span<sample* const> antennas, int64_t first, int count, int most);
    void detect_onset(std::span<sample* const> ends);
    std::optional<double> strongest_line(int count, float least_power);
    tone fit(double frequency, int count);
    void follow(tone& tone, std::span<sample* const> ends);

    int d_block;
    int64_t d_position = 0;
    std::vector<tone> d_tones;
    std::array<onset_detector, 3> d_detectors{{{3}, {12}, {48}}};
    /// Set by the first search, before any `cancel`.
    float d_onset_threshold = 0;
    dsp::single_fft d_fft;
    /// A search's own copy of each antenna.
    std::vector<aligned_vector<sample>> d_rest;
    aligned_vector<sample> d_ones, d_taper;
    std::vector<float> d_spectrum;
};

} // namespace gr::blindrx::sync
