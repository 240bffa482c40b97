#pragma once

#include "phy/lte/schedule.h"
#include "phy/plan.h"

namespace gr::blindrx::phy
{

/// A carrier that is just one allocation wide, and the same grant in every packet. Threads may
/// share one. `lte::make_link` and `paper::make_link` make them.
///
/// Packets are numbered, because LTE's pilots and scrambling change with the subframe.
class link
{
public:
    using sptr = std::shared_ptr<const link>;
    /// A HARQ process has its next turn this many packets later.
    static constexpr int harq_processes = 8;

    struct parts {
        phy::carrier carrier;
        /// Of first transmissions: one for each packet, until they repeat.
        std::vector<plan> plans = {};
        /// For each HARQ transmission, its users' codewords and their redundancy versions.
        std::vector<per_layer<std::shared_ptr<const codeword>>> transmissions = {};
        std::vector<per_layer<int>> redundancy_versions = {};
        /// The grants of an LTE link, by which its subframes are found. Without them, each packet
        /// has a preamble.
        lte::schedule::sptr schedule = nullptr;
        /// What stored recordings of this link may follow instead.
        std::shared_ptr<const plan> older_plan = nullptr;
    };

    explicit link(parts made) : d_parts(std::move(made)) {}

    const phy::carrier& carrier() const { return d_parts.carrier; }
    const phy::allocation& allocation() const { return plan_of(0).allocation; }
    const lte::schedule::sptr& schedule() const { return d_parts.schedule; }
    const plan* older_plan() const { return d_parts.older_plan.get(); }

    const plan& plan_of(uint64_t packet) const
    {
        return d_parts.plans[packet % d_parts.plans.size()];
    }

    /// With each user at its own HARQ transmission.
    plan plan_of(uint64_t packet, per_layer<int> transmission) const;

    int transmissions() const { return static_cast<int>(d_parts.transmissions.size()); }
    int rv(int user, int transmission) const
    {
        return d_parts.redundancy_versions[transmission][user];
    }

    int fft_size() const { return carrier().fft_size; }
    double sample_rate() const { return carrier().sample_rate(); }
    int packet_samples() const { return carrier().packet_samples(); }
    int subcarriers() const { return allocation().subcarriers; }
    int layers() const { return allocation().layers; }
    int layer_symbols() const { return allocation().layer_symbols(); }
    int users() const { return plan_of(0).users; }
    const fec::transport_code& code(int user) const { return plan_of(0).code(user); }

    /// Totals over the users.
    int payload_bytes() const;
    int sent_bits() const;

private:
    parts d_parts;
};

} // namespace gr::blindrx::phy
