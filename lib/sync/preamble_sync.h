#pragma once

#include "phy/link.h"
#include "sync/synchronizer.h"

namespace gr::blindrx::sync
{

/// Finds bursts by their preamble, each on its own, so that a gap costs only the packets in it.
///
/// A timing metric on every sample measures how alike two consecutive symbols are. Its peaks are
/// candidates, and give the frequency offset up to whole subcarriers. It is lenient, since a second
/// test decides: how much of the symbol's energy matches the preamble within one delay window?
/// Noise, tones and data spread their match over all delays. Both tests are ratios of energies
/// summed over the antennas, so the gain drops out.
class preamble_sync : public synchronizer
{
public:
    preamble_sync(const phy::link::sptr& link, int antennas, double max_offset);

    std::optional<arrival> next() override;

private:
    /// Frequencies are in subcarriers.
    struct candidate {
        int64_t position;
        double fraction;
        float timing_metric;
    };

    std::optional<candidate> next_candidate();
    std::optional<arrival> confirm(candidate where);
    void analyze(candidate where);
    std::optional<int> match(int shift);
    bool is_broadband(int shift) const;
    int first_path(int window_start) const;
    double refine(int64_t symbol_start, double offset) const;

    phy::link::sptr d_link;
    int d_size, d_cell, d_delay_window;
    double d_last_offset = 0;
    /// The next cell to test, by its first sample.
    int64_t d_position;
    /// Up to the end of the last packet, a candidate needs this timing metric.
    int64_t d_packet_end = INT64_MIN;
    float d_least_inside = 0;
    uint64_t d_found = 0;
    std::optional<arrival> d_waiting;

    dsp::single_fft d_analysis, d_synthesis;
    /// Conjugates of each layer's preamble.
    std::vector<std::vector<sample>> d_templates;
    /// Each antenna's spectrum, twice in a row so that any shift of it is contiguous.
    std::vector<aligned_vector<sample>> d_spectra;
    aligned_vector<sample> d_repeats;
    /// The match by delay, and then its first `d_delay_window` values again.
    std::vector<float> d_profile;
};

} // namespace gr::blindrx::sync
