#pragma once

#include "receiver/harq_pool.h"
#include "receiver/presence.h"
#include "receiver/scheduler.h"
#include "receiver/transmission.h"
#include "sync/arrival.h"

#include <numbers>

namespace gr::blindrx::receiver
{

/// Radians a symbol for each Hz.
constexpr double rotation_per_hertz = 2 * std::numbers::pi * 1e-3 / phy::max_symbols;

/// Copies an allocation's subcarriers out of the carrier's grid.
void extract_allocation(const float* grid, const phy::carrier& band, int antennas,
                        const phy::allocation& where, float* item);

/// Decodes the grants of a schedule from its subframes' resource grids, and combines
/// retransmissions. The results do not depend on when it is flushed.
class pusch_receiver
{
public:
    /// The policy is "cascade", "adaptive" or "fixed:K".
    pusch_receiver(phy::lte::schedule::sptr schedule, int antennas,
                   const policy& chosen = policy("cascade"), int turbo_iterations = 4,
                   success_estimator success = {});

    /// Takes each allocation out of a subframe's grid, and estimates its channel.
    void add(const float* grid, const sync::arrival& subframe);
    /// The same for one allocation whose grants are not the schedule's.
    void add(const float* grid, const sync::arrival& subframe, phy::lte::grant_group group);
    /// Whether enough is waiting for a flush to be efficient.
    bool is_full() const;
    /// Decodes what was added. The transmissions come by subframe, and then by resource block.
    /// A `backlog` of subframes makes a live receiver shed load.
    std::vector<transmission> flush(int threads = 1, bool backlog = false);
    /// Forgets all earlier subframes.
    void reset();

    /// To train a router on: each batch that the cascade has decoded, and its passes' traces.
    using trace_log = std::function<void(std::span<const packet>, std::span<const packet_traces>)>;
    void log_traces(trace_log log) { d_log = std::move(log); }

private:
    /// An allocation in which somebody sent.
    struct waiting_packet {
        phy::plan plan;
        aligned_vector<float> item;
        /// Its users' indices in `d_transmissions`.
        per_layer<size_t> users;
        /// How many transmissions of its blocks must be decoded before it, in this flush.
        int depth;
        per_layer<receiver::presence> presence;
        per_layer<std::vector<float>> llrs;
    };
    /// A device's frequency offset in Hz, and the number of estimates behind it.
    struct device_offset {
        double hertz = 0;
        int estimates = 0;
    };

    void add_group(const float* grid, const sync::arrival& subframe, phy::lte::grant_group group,
                   size_t first_user);
    void track_offsets(const waiting_packet& own, double common_offset);
    void decode(std::span<waiting_packet* const> packets, int threads, bool backlog);

    phy::lte::schedule::sptr d_schedule;
    phy::grid_layout d_grid;
    estimator d_estimator;
    presence_test d_presence;
    scheduler d_scheduler;
    trace_log d_log;
    harq_pool d_pool;
    std::map<int, device_offset> d_offsets;

    std::vector<transmission> d_transmissions;
    /// The first `d_count` are in use, and the others keep their memory for later.
    std::deque<waiting_packet> d_packets;
    size_t d_count = 0, d_bytes = 0;
    std::map<harq_pool::block_id, int> d_depths;
};

} // namespace gr::blindrx::receiver
