#include "receiver/load_shedder.h"

#include <numeric>

namespace gr::blindrx::receiver
{
namespace
{

/// `loss` aims at this share of its bound, which leaves room for predictions that are a little off.
constexpr double loss_aim = 2.0 / 3;
/// The unspent allowance of this many packets takes the level of `loss` from 0 to 1. The threshold
/// then settles within about 500 packets, which is slow enough not to oscillate on batches of 256.
constexpr double loss_span_packets = 2200;
/// The allowance and the passes that can be saved up, in packets that earn them. A short run saves
/// only a share of its passes, so that it can spend nearly all.
constexpr double saved_allowance_packets = 20'000, saved_pass_packets = 64, saved_pass_share = 0.1;
/// A backlog of this many batches in a row is full overload.
constexpr double overload_batches = 16;
/// Synchronisation, demodulation and estimation cost 1 to 2.5 passes, most on short packets. The
/// highest is taken, since too low a threshold only moves the policy towards the cascade.
constexpr double front_end_passes = 2.5;
constexpr double averaged_packets = 128;
/// The router costs up to a fifth of a pass. While fewer than the second share of the packets fail
/// their first pass, it is asked only about those. Below the first, one that needs batches is not
/// asked at all, since it could not earn its call back.
constexpr double failures_for_routing = 0.06, failures_for_screening = 0.4;
/// Probabilities below this are checked against what their packets go on to deliver. The check
/// starts as if it had seen a few successes as predicted, and remembers about 50.
constexpr double checked_probability = 0.15, assumed_successes = 3, remembered_successes = 50;

double threshold(double ceiling, double level)
{
    return ceiling * std::pow(std::clamp(level, 0.0, 1.0), 3);
}

/// Where few packets fail, the allowance is never used up. This then keeps it from being spent on
/// packets that are likely to repay their passes.
double loss_ceiling(double loss)
{
    return std::min(0.05 + 10 * loss, 1.0);
}

} // namespace

load_shedder::load_shedder(limits chosen, const success_estimator& success, int batch)
    : d_limits(chosen), d_rule(success.rule), d_batch(batch),
      d_router_needs_batches(success.needs_batches),
      d_first_pass_failures((failures_for_routing + failures_for_screening) / 2)
{
    if (d_limits.budget >= max_passes)
        d_limits.budget.reset();
    if (d_limits.loss == 0)
        d_limits.loss.reset();
    // The threshold starts where it settles when about a third of the packets fail.
    if (const auto loss = d_limits.loss)
        d_loss_level = std::cbrt(std::sqrt(*loss) / 3 / loss_ceiling(*loss));
}

/// An overloaded receiver leaves samples unread. A pass then pays if it delivers more than the same
/// time would if spent on new packets, which is the recent average. A higher threshold would only
/// move time from decoding to the front end, and deliver less.
double load_shedder::break_even_gain() const
{
    return d_work > 0 ? d_delivered / d_work : 0;
}

/// The factor by which low probabilities have lately been too low. What is shed cannot be checked,
/// so the unlikely packets that were kept stand for it. Where the router misjudges a link, its
/// error grows towards the tail, to about the square of theirs. That counts as far as it stands a
/// standard deviation above chance.
double load_shedder::calibration() const
{
    const double predicted = d_predicted_successes + assumed_successes;
    const double kept = (d_seen_successes + assumed_successes) / predicted;
    return std::max(kept, 1.0) * std::max(kept - 1 / std::sqrt(predicted), 1.0);
}

void load_shedder::update_levels(int packets, bool backlog)
{
    if (const auto loss = d_limits.loss) {
        d_loss_level = std::clamp(d_loss_level, 0.0, 1.0);
        d_loss_threshold = threshold(loss_ceiling(*loss), d_loss_level);
        d_loss_level += loss_aim * packets / loss_span_packets;
        d_allowance = std::min(d_allowance + *loss * packets, *loss * saved_allowance_packets);
    }
    if (const auto budget = d_limits.budget) {
        d_tokens = std::min(d_tokens, d_token_reserve) + *budget * packets;
        d_token_reserve = std::min(d_token_reserve + saved_pass_share * *budget * packets,
                                   saved_pass_packets * std::max(*budget, 1.0));
    }
    if (d_limits.live) {
        const double step = packets / (overload_batches * d_batch);
        d_overload_level = std::clamp(d_overload_level + (backlog ? step : -step), 0.0, 1.0);
        d_overload_threshold = threshold(break_even_gain(), d_overload_level);
    }
}

void load_shedder::begin_unlimited()
{
    d_candidates.clear();
    d_queue.clear();
    d_new.clear();
    d_unpredicted.clear();
}

void load_shedder::begin(int packets, std::span<const success_probabilities> predicted,
                         prediction_source router, bool backlog)
{
    require(predicted.empty() || std::ssize(predicted) == packets,
            "there must be a prediction for each packet");
    begin_unlimited();
    update_levels(packets, backlog);
    const bool pays = !d_router_needs_batches || d_first_pass_failures >= failures_for_routing;
    const bool can_estimate = !predicted.empty() || (router && pays);
    if (!d_limits.budget && !(can_estimate && (d_limits.loss || d_overload_threshold > 0)))
        return;

    d_router = std::move(router);
    d_candidates.resize(packets);
    for (int packet = 0; packet < std::ssize(predicted); ++packet)
        set_prediction(packet, predicted[packet]);
}

/// Makes it rise from R_0 to R_8, or else not a number throughout.
void load_shedder::set_prediction(int packet, const success_probabilities& predicted)
{
    auto& own = d_candidates[packet];
    own.is_predicted = true;
    if (std::ranges::all_of(predicted, [](float p) { return p >= 0 && p <= 1; }))
        std::partial_sum(predicted.begin(), predicted.end(), own.history.predicted.begin(),
                         [](float a, float b) { return std::max(a, b); });
    else
        own.history.predicted.fill(NAN);
}

void load_shedder::ask_router()
{
    if (d_router_needs_batches) {
        d_unpredicted.insert(d_unpredicted.end(), d_new.begin(), d_new.end());
        d_new.clear();
    }
    d_answers.assign(d_unpredicted.size(), no_prediction);
    if (d_router)
        d_router(d_unpredicted, d_answers);
    for (size_t i = 0; i < d_unpredicted.size(); ++i) {
        set_prediction(d_unpredicted[i], d_answers[i]);
        admit(d_unpredicted[i]);
    }
    d_unpredicted.clear();
}

bool load_shedder::offer(int packet, const packet_progress& progress, const trace_source& trace)
{
    if (!decides()) {
        enqueue(packet, progress.passes);
        return true;
    }
    auto& own = d_candidates[packet];
    // A user that has not been tried can neither be judged, nor leave LLRs for HARQ.
    if (progress.has_waiting_user()) {
        own.history.add_untraced();
        if (own.is_predicted)
            own.next_success = own.history.predicted[progress.passes];
        enqueue(packet, progress.passes);
        return true;
    }
    if (progress.passes > 0)
        own.history.add(trace(packet));
    // Only a budget denies a packet the one pass that leaves its LLRs for HARQ.
    own.is_needed = progress.needs_llrs && progress.passes == 0;
    if (own.is_predicted)
        return admit(packet);
    const bool screens = d_first_pass_failures >= failures_for_screening;
    if (progress.passes > 0 || screens || ranks())
        d_unpredicted.push_back(packet);
    else
        enqueue(packet, 0);
    return true;
}

void load_shedder::enqueue(int packet, int passes)
{
    if (ranks() || passes > 0)
        d_queue.push_back(packet);
    else
        d_new.push_back(packet);
}

bool load_shedder::admit(int packet)
{
    auto& own = d_candidates[packet];
    const auto [probability, gain_per_pass, next_pass] = d_rule.assess(own.history);
    if (!own.is_needed && !std::isnan(probability)) {
        const double gain = calibration() * gain_per_pass, lost = calibration() * probability;
        const bool is_allowed = gain < d_loss_threshold && lost <= d_allowance;
        if (is_allowed) {
            d_allowance -= lost;
            d_loss_level -= lost / (d_limits.loss.value_or(1) * loss_span_packets);
        }
        if (is_allowed || gain < d_overload_threshold) {
            own.shed_probability = lost;
            return false;
        }
    }
    if (own.low_probability == 0 && probability < checked_probability && !d_limits.budget) {
        own.low_probability = probability;
        own.delivered_then = 1 - own.history.now.undelivered;
    }
    own.gain_per_pass = gain_per_pass;
    own.next_success = next_pass;
    enqueue(packet, own.history.passes);
    return true;
}

/// Ranks the queue, and spends a token on each packet at its head that reaches the threshold.
int load_shedder::affordable_passes()
{
    std::ranges::sort(d_queue, {}, [&](int packet) {
        return std::pair(-d_candidates[packet].gain_per_pass, packet);
    });
    // A round takes a quarter of the tokens, so that the packets which it brings close to decoding
    // can still overtake those further down.
    constexpr double round_share = 0.25, least_round = 2;
    const int most = std::min<int>(d_queue.size(), std::max(round_share * d_tokens, least_round));
    constexpr double rounding = 1e-9;
    int count = 0;
    for (; count < most && d_tokens + rounding >= 1; ++count, --d_tokens)
        if (d_candidates[d_queue[count]].gain_per_pass <
            threshold(1, 1 - d_tokens / d_token_reserve))
            break;
    return count;
}

std::span<const int>
load_shedder::next_round(const std::function<bool(std::span<const int>)>& is_full)
{
    if (!d_unpredicted.empty())
        ask_router();

    const int count = ranks() ? affordable_passes() : std::ssize(d_queue);
    d_round.assign(d_queue.begin(), d_queue.begin() + count);
    d_queue.erase(d_queue.begin(), d_queue.begin() + count);
    for (; !d_new.empty() && !is_full(d_round); d_new.pop_front())
        d_round.push_back(d_new.front());
    return d_round;
}

void load_shedder::record(int packet, int passes, float delivered)
{
    if (decides() && d_candidates[packet].low_probability > 0) {
        const auto& own = d_candidates[packet];
        const double kept = 1 - own.low_probability / remembered_successes;
        d_predicted_successes = kept * d_predicted_successes + own.low_probability;
        d_seen_successes =
            kept * d_seen_successes + delivered - own.delivered_then + own.shed_probability;
    }
    const auto average = [](double& mean, double value) {
        mean += (value - mean) / averaged_packets;
    };
    average(d_delivered, delivered);
    average(d_work, front_end_passes + passes);
    average(d_first_pass_failures, passes > 1 || delivered < 1);
}

} // namespace gr::blindrx::receiver
