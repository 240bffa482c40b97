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

    /// "fixed:K", "cascade", "adaptive", "adaptive:full", "branch" (R_0 and R_8) or
    /// "branch:K,K,...".
    explicit policy(const std::string& text, receiver::limits chosen = {});

    bool needs_router() const { return kind == branch || (kind == adaptive && limits.any()); }

    kind_t kind;
    /// Whether `adaptive` also chooses the effort of each pass, which "adaptive:full" does not.
    bool chooses_effort;
    /// Ascending.
    std::vector<int> branches;
    receiver::limits limits;
};

/// What comes with a batch, one entry for each packet.
struct batch_context {
    /// For the policy `branch`.
    std::span<const int> branches = {};
    /// For `adaptive`, in place of asking a router of its own.
    std::span<const success_probabilities> predicted = {};
    /// Whether a whole batch or more is waiting.
    bool backlog = false;
    /// Whether blocks differ in size, as a cell's do, and so seldom share the decoder's lanes.
    bool sizes_differ = false;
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
    void receive(std::span<const packet> batch, const batch_context& context = {}, int threads = 1);
    /// The same for packets that it has had before, under another plan. No router knows of those,
    /// so they go to the last branch and are not shed.
    void retry(std::span<const packet> batch, int threads);
    /// The passes that it would give packets to which the cascade gave `full` passes, with the
    /// `traces` of the context. A router `in_receiver` gives the predictions only when it is asked.
    std::vector<int> replay(batch_context context, std::span<const int> full, bool in_receiver);

private:
    /// The packets of a batch: those in the loop, or a record of them.
    struct batch_view {
        std::span<packet_progress> progress;
        /// The load of a round that fills the lanes.
        float best_load;
        /// As `loop::pass`.
        std::function<void(std::span<const int>, const std::function<bool(int)>&)> pass;
        load_shedder::trace_source trace;
        load_shedder::prediction_source predict = nullptr;
    };

    batch_view view_of_loop();
    bool wants_pass(const packet_progress& progress, const batch_context& context,
                    int packet) const;
    void run(const batch_view& batch, const batch_context& context);
    void make_passes(const batch_view& batch, const batch_context& context);

    receiver::loop d_loop;
    receiver::policy d_policy;
    load_shedder d_shedder;
    router d_router;
};

} // namespace gr::blindrx::receiver
