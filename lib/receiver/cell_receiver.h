#pragma once

#include "phy/scfdma.h"
#include "receiver/pusch_receiver.h"
#include "sync/synchronizer.h"

namespace gr::blindrx::receiver
{

/// The synchroniser for a schedule, which settles what the pilots leave open by decoding.
std::unique_ptr<sync::synchronizer> make_synchronizer(const phy::lte::schedule::sptr& schedule,
                                                      int antennas, double max_offset);
/// The one for a link's frame. Both search `max_offset` Hz to either side.
std::unique_ptr<sync::synchronizer> make_synchronizer(const phy::link::sptr& link, int antennas,
                                                      double max_offset);

/// Demodulator and PUSCH receiver, for subframes that are aligned.
class subframe_receiver
{
public:
    subframe_receiver(const phy::lte::schedule::sptr& schedule, int antennas, const policy& chosen,
                      int turbo_iterations, success_estimator success = {});

    /// Where each antenna's samples go before `add`.
    std::span<sample* const> samples() { return d_pointers; }
    void add(const sync::arrival& subframe);
    pusch_receiver& receiver() { return d_receiver; }

private:
    phy::demodulator d_demodulator;
    pusch_receiver d_receiver;
    aligned_vector<sample> d_samples;
    std::vector<sample*> d_pointers;
    aligned_vector<float> d_grid;
};

/// The whole chain for a cell, from a stream of samples to transmissions.
class cell_receiver
{
public:
    /// Without a number of `threads`, a wide cell gets up to four.
    cell_receiver(const phy::lte::schedule::sptr& schedule, int antennas, double max_offset,
                  const policy& chosen, int turbo_iterations, std::optional<int> threads = {},
                  success_estimator success = {});

    /// The transmissions that these samples complete. With `is_last`, the stream ends with them.
    /// A `backlog` makes a live receiver shed load.
    std::vector<transmission> receive(std::span<const sample* const> antennas, int64_t count,
                                      bool is_last, bool backlog = false);
    pusch_receiver& receiver() { return d_subframes.receiver(); }

private:
    std::unique_ptr<sync::synchronizer> d_sync;
    subframe_receiver d_subframes;
    int d_threads;
};

} // namespace gr::blindrx::receiver
