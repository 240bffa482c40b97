// What further passes on a packet are likely to bring.
#pragma once

#include "receiver/loop.h"

namespace gr::blindrx::receiver
{

/// A router's prediction: for each R_k, the share of a packet's users that it will deliver.
using success_probabilities = std::array<float, max_passes>;

constexpr success_probabilities no_prediction{NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};

/// Writes a prediction for each of the `chosen` packets of a batch, or leaves `out` as it is.
using router = std::function<void(std::span<const packet> batch, std::span<const int> chosen,
                                  std::span<success_probabilities> out)>;

inline float logistic(float log_odds)
{
    return 1 / (1 + std::exp(-log_odds));
}

/// Where a pass has left a packet.
struct pass_trace {
    static constexpr int metrics_of_a_layer = 3;

    /// The share of its users.
    float undelivered = 1;
    /// For the layer that is further from decoding, then for the other, as logarithms: the share of
    /// the decoder's LLRs that are near zero, their mean size, and the equaliser's error.
    std::array<float, 2 * metrics_of_a_layer> metrics = {};
};

using packet_traces = std::array<pass_trace, max_passes>;

/// Only for a packet whose state the loop still holds.
pass_trace trace_of(const loop& loop, int packet);

/// All that is known of a packet that has had `passes`.
struct packet_history {
    success_probabilities predicted;
    int passes = 0;
    pass_trace before = {}, now = {};
    /// Whether `now` is of the last pass.
    bool is_traced = false;

    void add(const pass_trace& trace)
    {
        before = is_traced ? now : trace;
        now = trace;
        is_traced = true;
        ++passes;
    }
    void add_untraced()
    {
        is_traced = false;
        ++passes;
    }
};

struct success_estimate {
    /// The share of the packet that all remaining passes would deliver: what shedding it loses.
    float probability;
    /// The share delivered for each pass spent, if the passes stop at the best moment.
    float gain_per_pass;
    /// The share of its open users that the next pass delivers.
    float next_pass;
};

/// Updates a prediction by the decoder's progress. For each number of further passes, the log odds
/// that they deliver a user start from the prediction, given that the passes so far failed. One
/// layer of rectified units then corrects them.
class early_termination
{
public:
    static constexpr int units = 32, inputs = 21, horizons = last_branch;

    struct evidence {
        std::array<float, inputs> values;
        std::array<float, horizons> prior_odds;
    };

    /// A row of `units` weights for each input, then for each horizon. None make no correction.
    explicit early_termination(std::vector<float> weights = {});

    /// For a packet that has had a pass.
    static evidence evidence_of(const packet_history& history);

    /// A prediction that is not a number gives a probability that is none either.
    success_estimate assess(const packet_history& history) const;

private:
    success_probabilities after_failure(const packet_history& history) const;

    std::vector<float> d_weights;
};

/// What the policy `adaptive` judges packets by. Without a router of its own, the predictions come
/// with the packets.
struct success_estimator {
    early_termination rule = early_termination();
    receiver::router router = {};
    /// A call to the router costs as much as many passes, so it gets one for a batch.
    bool needs_batches = false;
};

} // namespace gr::blindrx::receiver
