#pragma once

#include "sync/dmrs_matcher.h"
#include "sync/occupancy.h"
#include "sync/prefix_correlator.h"

#include <functional>
#include <optional>

namespace gr::blindrx::sync
{

/// Where a subframe is, or is expected.
struct subframe_timing {
    /// Its first sample, as the middle of the channel's paths delays it.
    double start;
    /// The schedule's.
    int64_t subframe;
    /// In subcarriers.
    double offset;
};

/// Of the transmissions in some subframes: those whose pilots are there, and those that decode.
struct trial_result {
    int sent = 0, delivered = 0;
};

/// Finds an uplink's subframes by its schedule. There is no synchronisation signal.
///
/// Pilots alone cannot do it: a delay, a frequency offset and another slot's cyclic shift all look
/// alike on a Zadoff-Chu sequence. So the cyclic prefixes first give the symbols' timing and the
/// offset's fraction of a subcarrier. Then first symbols, subframes of the schedule and whole
/// offsets are tried against the pilots of several subframes. Last, decoding chooses among the
/// guesses that fit about as well as the best.
class subframe_search
{
public:
    /// Subframes in which a start is sought. One more is read.
    static constexpr int span = 4;
    /// Decodes some subframes from a timing on.
    using trial = std::function<trial_result(subframe_timing first, int subframes)>;

    /// `max_offset` is in subcarriers.
    subframe_search(const phy::lte::schedule& schedule, dmrs_matcher& pilots, double max_offset,
                    trial decode);

    /// Samples that a search reads, from its origin.
    int reach() const { return (span + 1) * d_carrier.packet_samples() + 3 * d_carrier.fft_size; }

    /// From earlier subframes.
    struct hint {
        /// Wins a tie. A table is searched from there outwards.
        int64_t subframe = 0;
        /// Wins unless another fits far better: an overflow moves the timing and not the
        /// frequency.
        std::optional<double> offset = {};
        /// A table's subframes before this one are over.
        int64_t earliest = 0;
    };

    struct result {
        subframe_timing timing;
        bool decodes;
        /// It decodes, or too many of its pilots are there for other grants to explain them.
        bool is_convincing;
    };

    /// The first subframe that starts in the span.
    std::optional<result> find(const sync_input& input, int64_t origin, hint expected);

private:
    using symbols = std::vector<dmrs_matcher::symbol>;

    /// A position and a whole frequency offset, and how the pilots match there.
    struct candidate {
        position at;
        int shift;
        /// The energy that matches, and how surely it is no accident.
        float fit = 0, evidence = 0;
        /// Of the allocation whose energy matches best, the part that does.
        float share = 0;
        /// Allocations tested, those that are there, and the resource blocks of these.
        int granted = 0, present = 0, present_prbs = 0;
        /// The first subframe of the span that has one.
        int first = span;

        bool is_complete() const { return 4 * present >= 3 * granted; }
        bool is_convincing() const { return is_complete() && present >= 4; }
    };

    std::optional<result> identify(const sync_input& input, int64_t origin, int slot_start,
                                   sample correlation, hint expected, double before);
    std::vector<position> positions(const occupancy& energy, const hint& expected);
    std::vector<candidate> candidates(symbols& received, std::span<const position> ranked,
                                      double fraction, const hint& expected);
    float least_evidence() const;
    candidate score(symbols& received, position at, int shift);
    std::vector<float> band_energies(const symbols& received) const;

    const phy::lte::schedule& d_schedule;
    phy::carrier d_carrier;
    dmrs_matcher& d_pilots;
    double d_max_offset;
    trial d_decode;
    prefix_correlator d_prefixes;
    /// Transforms that searches of a table may still spend.
    int64_t d_budget;
};

} // namespace gr::blindrx::sync
