#pragma once

#include "receiver/load_shedder.h"

#include <string>

namespace gr::blindrx::receiver
{

struct policy {
    enum kind_t {
        /// Every packet goes to one R_k, which makes all its passes.
        fixed,
        /// Passes until the CRC holds.
        cascade,
        /// Each packet goes to the R_k that a router names.
        branch,
        /// The cascade, but within its `limits` it sheds the packets with the least gain per pass.
        adaptive,
    };

    /// "fixed:K", "cascade", "adaptive", "branch" (R_0 and R_8) or "branch:K,K,...".
    explicit policy(const std::string& text, receiver::limits chosen = {});

    bool needs_router() const { return kind == branch || (kind == adaptive && limits.any()); }

    kind_t kind;
    /// Ascending.
    std::vector<int> branches;
    receiver::limits limits;
};

/// What comes with a batch, one entry for each packet.
struct routes {
    /// For the policy `branch`.
    std::span<const int> branches = {};
    /// For `adaptive`, in place of asking a router of its own.
    std::span<const success_probabilities> predicted = {};
    /// Whether a whole batch or more is waiting.
    bool backlog = false;
    /// If given, the policy `cascade` writes the trace of each pass here, to train on.
    std::span<packet_traces> traces = {};
};

/// Decides which packets get which passes, for flowgraphs and NumPy alike.
class scheduler
{
public:
    /// `batch` is the number of packets that come together when there are plenty.
    scheduler(receiver::policy chosen, int turbo_iterations, int batch,
              success_estimator success = {});

    const receiver::policy& policy() const { return d_policy; }

    /// Finishes every packet of the batch.
    void receive(std::span<const packet> batch, const routes& route = {}, int threads = 1);
    /// The same for packets that it has had before, under another plan. No router knows of those,
    /// so they go to the last branch and are not shed.
    void retry(std::span<const packet> batch, int threads);

private:
    bool finished(int packet) const;
    bool fills_lanes(std::span<const int> packets) const;
    void run_in_full(int packets, const routes& route);
    void run_by_gain(std::span<const packet> batch);

    receiver::loop d_loop;
    receiver::policy d_policy;
    load_shedder d_shedder;
    router d_router;
    std::vector<int> d_waiting, d_next;
};

} // namespace gr::blindrx::receiver
