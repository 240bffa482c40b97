#pragma once

#include <gnuradio/blindrx/receiver/loop.h>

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
    };

    /// "fixed:K", "cascade", "branch" (R_0 and R_8) or "branch:K,K,...".
    explicit policy(const std::string& text);

    kind_t kind;
    /// Ascending.
    std::vector<int> branches;
};

/// Decides which packets get which passes, for flowgraphs and NumPy alike.
class scheduler
{
public:
    scheduler(const waveform::packet_layout& layout, policy chosen, int turbo_iterations);

    const receiver::loop& loop() const { return d_loop; }
    const receiver::policy& policy() const { return d_policy; }

    /// Finishes every packet of the batch. The policy `branch` needs one k for each.
    void receive(const packet_batch& batch, std::span<const int> branches = {});

private:
    receiver::loop d_loop;
    receiver::policy d_policy;
    std::vector<int> d_waiting, d_next;
};

} // namespace gr::blindrx::receiver
