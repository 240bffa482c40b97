#pragma once

#include <gnuradio/blindrx/waveform/lte_sync_pilots.h>

namespace gr::blindrx::waveform
{

/// Where a subframe is, or is expected.
struct subframe_timing {
    /// Its first sample, as the middle of the channel's paths delays it.
    double start;
    /// The packet's number modulo 10.
    int number;
    /// In subcarriers.
    double offset;
};

/// Finds an uplink's subframes with nothing known but the link. There is no synchronisation signal.
///
/// Pilots alone cannot do it: a delay, a frequency offset and another slot's cyclic shift all look
/// alike on a Zadoff-Chu sequence. So the cyclic prefixes first give the symbols' timing and the
/// offset's fraction of a subcarrier. Then every first symbol, subframe number and whole offset is
/// tried against the pilots of several subframes, since two subframes may have the same shifts.
class subframe_search
{
public:
    /// Subframes in which a start is sought. One more is read.
    static constexpr int span = 4;

    /// `max_offset` is in subcarriers.
    subframe_search(const link& link, pilot_matcher& pilots, double max_offset);

    /// Samples that a search reads, from one symbol before its origin.
    int reach() const { return (span + 1) * d_link.packet_samples() + 3 * d_link.fft_size(); }

    /// What the last subframe suggests: a number that wins a tie, and an offset that wins unless
    /// another fits far better, since an overflow moves the timing and not the frequency.
    struct hint {
        int number = 0;
        std::optional<double> offset;
    };

    /// The first subframe that starts in the span.
    std::optional<subframe_timing> find(const sync_input& input, int64_t origin, hint expected);

private:
    using symbols = std::vector<pilot_matcher::symbol>;
    /// Of a guess: how well it fits, how surely it is no accident, and its first subframe present.
    struct verdict {
        float fit = 0, evidence = 0;
        int first = 0;
    };

    std::span<const sample> in_band(const sync_input& input, int antenna, int64_t first);
    std::vector<sample> prefix_correlation(const sync_input& input, int64_t origin);
    std::optional<subframe_timing> identify(const sync_input& input, int64_t origin, int slot_start,
                                            double fraction, hint expected, double before);
    verdict judge(symbols& received, int first_symbol, int number, int shift);
    std::vector<float> band_energies(const symbols& received) const;

    const link& d_link;
    pilot_matcher& d_pilots;
    double d_max_offset;
    int d_decimation;
    single_fft d_wide, d_narrow;
};

} // namespace gr::blindrx::waveform
