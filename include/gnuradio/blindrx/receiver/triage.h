#pragma once

#include <gnuradio/blindrx/receiver/outlook.h>

#include <optional>

namespace gr::blindrx::receiver
{

/// What lets the policy `adaptive` shed packets. With none of these it is the cascade.
struct limits {
    /// Passes per packet, over all packets so far.
    std::optional<double> budget;
    /// The predicted chances of what is given up add to at most this, times the packets seen.
    std::optional<double> loss;
    /// The source does not wait, so a backlog means overload.
    bool live = false;

    bool any() const { return budget || loss || live; }
};

/// Spends `limits::loss`. A packet is given up if its worth is below a price, which rises while
/// allowance is left over and falls while it is overspent.
class loss_allowance
{
public:
    explicit loss_allowance(double loss) : d_loss(loss) {}

    void earn(int packets);
    bool gives_up(const outlook& packet);

private:
    double d_loss, d_left = 0, d_ahead = 0, d_price = 0;
};

/// Spends a budget of passes. Ranking shares them out within a batch. Between batches a price does:
/// it is the worth of the packets that lately went without, and falls as the bucket fills.
class token_bucket
{
public:
    void earn(int packets, double budget);
    int tokens() const { return static_cast<int>(d_tokens + 1e-9); }
    double price() const { return d_price; }
    void spend(int passes) { d_tokens -= passes; }
    void went_without(float worth) { d_scarcity += 0.03 * std::max(worth - d_scarcity, 0.0); }

private:
    double d_tokens = 0, d_scarcity = 0, d_price = 0;
};

/// The decisions of the policy `adaptive`: which packets get the next pass, and which are shed.
/// It knows packets only by their traces, so recorded ones can be played through it too.
class triage
{
public:
    /// `batch` is the number of packets that is handled together when there are plenty.
    triage(limits chosen, give_up_rule rule, int batch);

    /// `predicted` has one entry for each packet, or none. `waiting` is the backlog, these
    /// packets included. Returns whether it has anything to decide: if not, the cascade serves.
    bool begin(int packets, std::span<const chances> predicted, int waiting);

    /// Queues a packet for its first pass, or for the next after one that left `trace`, unless it
    /// is shed. One that is `needed` is not given up for `loss`.
    bool offer(int packet, const std::optional<pass_trace>& trace, bool needed = false);

    /// The packets that get a pass now. When there are none, the batch is over.
    std::span<const int> next_round();
    /// Those for which no pass was left.
    std::span<const int> left_over() const { return d_queue; }

private:
    void feel_backlog(int packets, int waiting);

    limits d_limits;
    give_up_rule d_rule;
    int d_batch, d_last_waiting = 0;
    loss_allowance d_allowance;
    token_bucket d_bucket;
    /// Batches for which a backlog has lasted, less those without one.
    double d_strain = 0;
    bool d_rationed = false;
    double d_price = 0;

    std::vector<packet_history> d_histories;
    std::vector<float> d_worth;
    std::vector<int> d_queue, d_round;
};

} // namespace gr::blindrx::receiver
