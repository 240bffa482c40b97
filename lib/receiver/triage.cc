#include <gnuradio/blindrx/receiver/triage.h>

#include <numeric>

namespace gr::blindrx::receiver
{

void loss_allowance::earn(int packets)
{
    // It aims below the bound, which leaves room for predictions that are a little off.
    constexpr double aim = 0.75, settling_packets = 400, saved_packets = 20'000;
    const double highest = std::min(0.05 + 10 * d_loss, 1.0);
    if (d_loss > 0)
        d_price = std::min(std::sqrt(d_loss) / 3 * std::exp(d_ahead / d_loss / settling_packets),
                           highest);
    d_left = std::min(d_left + d_loss * packets, d_loss * saved_packets);
    d_ahead = std::min(d_ahead + aim * d_loss * packets, d_left);
}

bool loss_allowance::gives_up(const outlook& packet)
{
    if (!(packet.worth < d_price && packet.chance <= d_left))
        return false;
    d_left -= packet.chance;
    d_ahead -= packet.chance;
    return true;
}

void token_bucket::earn(int packets, double budget)
{
    constexpr double window_packets = 64, memory_packets = 1000;
    const double capacity = window_packets * std::max(budget, 1.0);
    d_tokens = std::min(d_tokens, capacity);
    d_scarcity *= std::exp(-packets / memory_packets);
    d_price = d_scarcity * (1 - d_tokens / capacity);
    d_tokens += budget * packets;
}

triage::triage(limits chosen, give_up_rule rule, int batch)
    : d_limits(chosen), d_rule(std::move(rule)), d_batch(batch),
      d_allowance(chosen.loss.value_or(0))
{
}

bool triage::begin(int packets, std::span<const chances> predicted, int waiting)
{
    require(predicted.empty() || std::ssize(predicted) == packets,
            "there must be chances for each packet");
    d_queue.clear();
    d_allowance.earn(packets);
    feel_backlog(packets, waiting);
    if (!d_rationed && d_price == 0 && !d_limits.loss)
        return false;

    d_worth.resize(packets);
    d_histories.assign(packets, {});
    for (int packet = 0; packet < packets; ++packet) {
        auto& clean = d_histories[packet].predicted;
        if (predicted.empty() || !std::all_of(predicted[packet].begin(), predicted[packet].end(),
                                              [](float p) { return p >= 0 && p <= 1; }))
            clean.fill(NAN);
        else
            std::partial_sum(predicted[packet].begin(), predicted[packet].end(), clean.begin(),
                             [](float a, float b) { return std::max(a, b); });
    }
    return true;
}

/// A backlog first sheds the unlikely packets, which cost most, by a price that doubles with each
/// batch. So a hiccup loses next to nothing. Only one that lasts brings a budget, which shrinks.
void triage::feel_backlog(int packets, int waiting)
{
    constexpr double priced_batches = 7, most_strain = 28;
    // Rationing harder while a long backlog is already clearing would overshoot.
    const bool clearing = waiting > 4 * d_batch && waiting < d_last_waiting;
    const double push = waiting < d_batch ? -1 : clearing ? 0 : 1;
    d_last_waiting = waiting;
    if (d_limits.live)
        d_strain = std::clamp(d_strain + push * packets / d_batch, 0.0, most_strain);
    double budget = d_limits.budget.value_or(max_passes);
    if (d_strain > priced_batches)
        budget = std::min(budget, 1.2 * std::pow(0.85, d_strain - priced_batches));
    d_rationed = budget < max_passes;
    d_price = 1e-3 * (std::exp2(std::min(d_strain, priced_batches)) - 1);
    if (d_rationed) {
        d_bucket.earn(packets, budget);
        d_price = std::max(d_price, d_bucket.price());
    }
}

bool triage::offer(int packet, const std::optional<pass_trace>& trace, bool needed)
{
    auto& history = d_histories[packet];
    if (trace)
        history.add(*trace);
    const outlook ahead = d_rule.assess(history);
    if ((ahead.worth < d_price && !std::isnan(ahead.chance)) ||
        (!needed && d_allowance.gives_up(ahead)))
        return false;
    d_worth[packet] = ahead.worth;
    d_queue.push_back(packet);
    return true;
}

std::span<const int> triage::next_round()
{
    int count = std::ssize(d_queue);
    if (d_rationed) {
        // A round takes a quarter of the tokens, so that the packets which it brings close to
        // decoding can still overtake those further down.
        const int tokens = d_bucket.tokens();
        count = std::min({count, tokens, std::max(tokens / 4, 2)});
        std::sort(d_queue.begin(), d_queue.end(), [&](int a, int b) {
            return std::pair(-d_worth[a], a) < std::pair(-d_worth[b], b);
        });
        d_bucket.spend(count);
        if (count == 0)
            for (const int packet : d_queue)
                d_bucket.went_without(d_worth[packet]);
    }
    d_round.assign(d_queue.begin(), d_queue.begin() + count);
    d_queue.erase(d_queue.begin(), d_queue.begin() + count);
    return d_round;
}

} // namespace gr::blindrx::receiver
