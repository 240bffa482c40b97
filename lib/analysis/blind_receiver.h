#pragma once

#include "analysis/format_search.h"

#include "phy/scfdma.h"
#include "receiver/pusch_receiver.h"
#include "sync/sync_input.h"

#include <deque>

namespace gr::blindrx::analysis
{

/// Where a subframe is expected.
struct cell_timing {
    /// Its first sample.
    double start;
    /// Counts without wrapping, and modulo 10 is the number in the frame.
    int64_t subframe;
    /// In Hz.
    double freq_offset;
};

struct found_transmission : receiver::transmission {
    /// With `keeps_symbols`: the data as first equalised, and the `reference_symbols`.
    dsp::rows equalized = {};
    std::vector<blindrx::sample> symbols = {};
};

/// Follows a cell from a given timing on, finds each subframe's grants in the signal, and has the
/// PUSCH receiver decode them.
///
/// A transmission that does not decode may be explained by its retransmission, so its subframe and
/// the later ones are held back for up to three HARQ round trips.
class blind_receiver
{
public:
    struct options {
        receiver::policy policy{"cascade"};
        int turbo_iterations = 4;
        bool keeps_symbols = false;
        /// The cell's `sequence_hopping` is a guess, as narrow allocations do not show it.
        bool tests_hopping = false;
    };

    blind_receiver(format_search search, int antennas, const options& chosen);

    const cell_timing& timing() const { return d_timing; }
    void set_timing(const cell_timing& timing);

    /// Deals with the expected subframe, whose samples must be there.
    void step(const sync::sync_input& input);
    /// Goes on until the samples end, or `patience` subframes in a row have not proved the timing.
    /// Returns the number of such subframes that it ended with. Their transmissions are committed
    /// if it is called again, and are dropped if the timing is set anew.
    int follow(const sync::sync_input& input, int patience);
    /// Whether `follow` has stopped because the expected subframe refutes `sequence_hopping`.
    bool is_hopping_refuted() const { return d_is_hopping_refuted; }
    /// The end of the last subframe whose transmissions are committed.
    int64_t heard() const { return d_heard; }
    /// Takes the transmissions that are decided. With `all`, none waits for a retransmission.
    std::vector<found_transmission> collect(bool all);

    const format_search& search() const { return d_search; }

private:
    struct subframe {
        sync::arrival arrival;
        aligned_vector<float> grid;
        allocation_detector::matches pilots;
        /// One or two for each allocation.
        std::vector<std::vector<detection>> groups;
    };

    subframe receive(const sync::sync_input& input, sync::arrival expected, bool tests_hopping);
    bool tests_hopping() const;
    sync::arrival arrival_after(int subframes) const;
    void examine(subframe received);
    bool proves_timing(const subframe& own);
    void commit();
    std::optional<size_t> take(subframe& own, std::span<const detected_allocation> rivals);
    void identify(subframe& own, std::vector<detection>& group);
    void track(const subframe& own);
    bool is_decided(const subframe& own) const;
    void release(const subframe& own);
    void flush();

    format_search d_search;
    int d_antennas;
    options d_options;
    const phy::carrier d_carrier;
    phy::demodulator d_demodulator;
    allocation_detector d_detector;
    allocation_equalizer d_equalizer;
    /// Made for `d_receiver_cell`, once there is something to decode.
    std::optional<receiver::pusch_receiver> d_receiver;
    phy::lte::schedule::sptr d_receiver_cell;

    cell_timing d_timing{};
    /// A subframe is received on a second thread while the one before it is examined, and so
    /// without that one's correction of the timing.
    sync::arrival d_next_arrival{};
    std::optional<subframe> d_next;
    /// Subframes with a PUSCH at this timing, and those without since the last of them.
    int64_t d_followed = 0, d_gap = 0;
    int d_doubtful = 0;
    int64_t d_heard = INT64_MIN;
    /// The subframe at which a search last found no other timing, unless a block has decoded since.
    std::optional<int64_t> d_searched;
    /// The latest that had a clear constellation.
    int64_t d_clear = -2;
    /// Summed over the subframes so far.
    float d_other_hopping_odds = 0;
    bool d_is_hopping_refuted = false;
    aligned_vector<sample> d_samples;
    std::deque<subframe> d_held;
    std::vector<found_transmission> d_done;
    /// The indices in `d_done` of the transmissions that the receiver has.
    std::vector<size_t> d_decoding;
};

} // namespace gr::blindrx::analysis
