#pragma once

#include <gnuradio/blindrx/receiver/triage.h>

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
        /// The cascade, but within its `limits` it sheds the packets that are worth least.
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
struct routing {
    /// For the policy `branch`.
    std::span<const int> branches = {};
    /// For `adaptive`, which sheds blindly without them, and only if it must.
    std::span<const chances> predicted = {};
    /// Packets that wait, this batch included.
    int waiting = 0;
    /// If given, the policy `cascade` writes the trace of each pass here, to train on.
    std::span<packet_traces> traces = {};
};

/// Decides which packets get which passes, for flowgraphs and NumPy alike.
class scheduler
{
public:
    scheduler(const waveform::packet_layout& layout, policy chosen, int turbo_iterations,
              give_up_rule rule = give_up_rule());

    const receiver::loop& loop() const { return d_loop; }
    const receiver::policy& policy() const { return d_policy; }

    /// Finishes every packet of the batch.
    void receive(const packet_batch& batch, const routing& route = {});

private:
    bool finished(int packet) const;
    void run_in_full(int packets, const routing& route);
    void run_by_worth(const packet_batch& batch);

    receiver::loop d_loop;
    receiver::policy d_policy;
    triage d_triage;
    std::vector<int> d_waiting, d_next;
};

} // namespace gr::blindrx::receiver
