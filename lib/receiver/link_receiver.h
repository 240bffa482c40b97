#pragma once

#include "receiver/harq_pool.h"
#include "receiver/scheduler.h"
#include "receiver/true_channels.h"

namespace gr::blindrx::receiver
{

/// Consecutive packet items with their channel estimates, and room for their reports.
struct item_batch {
    int count;
    const float* items;
    uint8_t* reports;
    /// If the caller runs HARQ: which transmission these are, and buffers of `harq_floats()` for
    /// each packet, with the users in turn.
    std::optional<int> transmission = {};
    const float* earlier = nullptr;
    float* combined = nullptr;
    const true_channels* truth = nullptr;
    int threads = 1;
    const user_stages* stages = nullptr;
    /// To count bit errors, for each packet and user: the sent payload, padded as in a report, and
    /// room for `max_passes` scores.
    const uint8_t* sent = nullptr;
    pass_score* scores = nullptr;
};

/// Gives a link's packets their plans, and the scheduler the packets.
///
/// On a link with several rv, nothing says which transmission a packet is. So each is first taken
/// as new. One that fails is tried as the retransmission of each block that its HARQ process may
/// have open, and leaves a soft buffer for each of these guesses.
class link_receiver
{
public:
    link_receiver(phy::packet_layout layout, receiver::policy chosen, int turbo_iterations,
                  success_estimator success = {});

    const phy::packet_layout& layout() const { return d_layout; }
    const report_layout& reports() const { return d_reports; }
    const receiver::policy& policy() const { return d_scheduler.policy(); }
    int harq_floats() const;

    void receive(const item_batch& batch, const batch_context& context = {});

private:
    /// One more try at a packet, with reports and soft buffers of its own.
    struct attempt {
        int index;
        phy::plan plan;
        per_layer<int> transmission = {};
        per_layer<harq_buffers> harq = {};
        per_layer<std::vector<float>> llrs = {};
        aligned_vector<uint8_t> report = {};
    };

    int64_t number_of(int index) const;
    harq_pool::block_id block_of(int index, int user, int transmission) const;
    user_report& report(int index, int user) const;
    packet packet_of(int index, const phy::plan& planned, uint8_t* report) const;
    void retry(std::span<attempt> attempts);
    void try_older_plan();
    void combine(int first, int last);
    std::vector<int> open_transmissions(int index, int user) const;
    void remember(int index, int user, int transmission, std::vector<float> llrs);

    phy::packet_layout d_layout;
    report_layout d_reports;
    scheduler d_scheduler;
    harq_pool d_pool;
    int64_t d_last_number = -1;

    item_batch d_batch{};
    std::vector<packet> d_packets;
    std::vector<phy::plan> d_plans;
    /// For each packet, its LLRs as a first transmission.
    std::vector<per_layer<std::vector<float>>> d_llrs;
};

} // namespace gr::blindrx::receiver
