// The policy `adaptive`. A packet gets its next pass if its expected gain per pass reaches a
// threshold, and is shed otherwise. docs/routing.md explains how the limits set that threshold.
#pragma once

#include "receiver/success_estimate.h"

#include <cmath>
#include <optional>

namespace gr::blindrx::receiver
{

/// What lets the policy `adaptive` shed packets. With none of these it is the cascade.
struct limits {
    /// Passes per packet, over all packets so far.
    std::optional<double> budget;
    /// The success probabilities of what is shed add to at most this, times the packets seen.
    std::optional<double> loss;
    /// The source does not wait, so a backlog of a whole batch or more means overload.
    bool live = false;

    bool any() const { return budget || loss || live; }
};

/// The queue of packets for the next pass. It knows packets only by their traces, so recorded ones
/// can be played through it too.
///
/// Each limit has a level from 0 to 1, and asks for a threshold of its ceiling times the level
/// cubed. The cube keeps a level that is raised only briefly from costing anything but hopeless
/// packets.
///
///   limit    level                            ceiling
///   loss     allowance that is unspent        0.05 + 10 loss
///   budget   saved passes that are used up    1
///   live     how long a backlog has lasted    the break-even gain
class load_shedder
{
public:
    /// Writes the router's prediction for each of the listed packets of the batch.
    using prediction_source =
        std::function<void(std::span<const int> packets, std::span<success_probabilities> out)>;

    /// `batch` is the number of packets that is handled together when there are plenty.
    load_shedder(limits chosen, const success_estimator& success, int batch);

    /// The trace of a packet's latest pass.
    using trace_source = std::function<pass_trace(int packet)>;

    /// Starts a batch whose packets are only queued, and never shed.
    void begin_unlimited();
    /// `predicted` has an entry for each packet, or else `router`, if any, is asked when that pays.
    void begin(int packets, std::span<const success_probabilities> predicted,
               prediction_source router, bool backlog);

    /// Whether the limits leave anything to decide in this batch. If not, it is the cascade's.
    bool decides() const { return !d_candidates.empty(); }

    /// Whether they compete for a budget of passes.
    bool ranks() const { return d_limits.budget && decides(); }

    /// Queues a packet for its next pass. Returns false if it is shed at once.
    bool offer(int packet, const packet_progress& progress, const trace_source& trace);

    /// The probability that a queued packet's pass delivers an open user, or NaN if nobody asked.
    float next_success(int packet) const { return d_candidates[packet].next_success; }

    /// Whether the router was asked about a packet, and gave no number.
    bool has_failed_on(int packet) const
    {
        return d_candidates[packet].is_predicted && std::isnan(next_success(packet));
    }

    /// The packets that get a pass now. When there are none, all that are unfinished are shed.
    /// Unless a budget ranks them all, new packets join only until the round `is_full`, so that
    /// those under way stay in the cache.
    std::span<const int> next_round(const std::function<bool(std::span<const int>)>& is_full);

    /// What became of a packet, also under the cascade: its passes, and its delivered share.
    void record(int packet, int passes, float delivered);

private:
    struct candidate {
        packet_history history;
        bool is_predicted = false, is_needed = false;
        float gain_per_pass = 0, next_success = NAN;
        /// Its success probability when it first went on although that was low, its delivered
        /// share then, and its probability if it was shed later.
        float low_probability = 0, delivered_then = 0, shed_probability = 0;
    };

    void update_levels(int packets, bool backlog);
    double break_even_gain() const;
    double calibration() const;
    void enqueue(int packet, int passes);
    void set_prediction(int packet, const success_probabilities& predicted);
    void ask_router();
    bool admit(int packet);
    int affordable_passes();

    limits d_limits;
    early_termination d_rule;
    int d_batch;
    bool d_router_needs_batches;

    double d_loss_level = 0, d_overload_level = 0;
    double d_loss_threshold = 0, d_overload_threshold = 0;
    /// The packets that `loss` still lets go, and the passes that `budget` still allows.
    double d_allowance = 0, d_tokens = 0, d_token_reserve = 0;
    /// Moving averages for a packet. The work counts passes, and the front end as some more.
    double d_delivered = 0, d_work = 0, d_first_pass_failures;
    /// Of the packets that went on with a low probability: the successes predicted, and those seen.
    double d_predicted_successes = 0, d_seen_successes = 0;

    prediction_source d_router;
    std::vector<candidate> d_candidates;
    std::vector<int> d_unpredicted, d_queue, d_round;
    /// Those that wait for their first pass, unless a budget has them in the queue.
    std::deque<int> d_new;
    std::vector<success_probabilities> d_answers;
};

} // namespace gr::blindrx::receiver
