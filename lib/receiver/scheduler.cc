#include "receiver/scheduler.h"

#include <set>
#include <utility>

namespace gr::blindrx::receiver
{

policy::policy(const std::string& text, receiver::limits chosen)
    : chooses_effort(text == "adaptive"), limits(chosen)
{
    const bool is_adaptive = chooses_effort || text == "adaptive:full";
    const size_t colon = is_adaptive ? text.size() : std::min(text.find(':'), text.size());
    const std::string name = text.substr(0, colon);
    std::set<int> listed;
    bool valid = true;
    for (size_t i = colon; i < text.size(); i += 2) {
        const int k = text[i + 1] - '0';
        valid &= (i == colon || text[i] == ',') && k >= 0 && k <= last_branch;
        listed.insert(k);
    }
    kind = name == "fixed" ? fixed : name == "branch" ? branch : is_adaptive ? adaptive : cascade;
    valid &= (kind != fixed || listed.size() == 1) && (kind != cascade || text == "cascade");
    require(valid, "unknown policy '", text,
            "'; choose cascade, adaptive, adaptive:full, fixed:K, branch or branch:K,K,... with K "
            "from 0 to ",
            last_branch);
    branches =
        listed.empty() ? std::vector{0, last_branch} : std::vector(listed.begin(), listed.end());

    require(kind == adaptive || !(limits.budget || limits.loss),
            "budget and loss need the policy 'adaptive', not '", text, "'");
    require(!limits.budget || (*limits.budget > 0 && std::isfinite(*limits.budget)),
            "budget must be a number of passes above 0, not ", limits.budget.value_or(0));
    require(!limits.loss || (*limits.loss >= 0 && *limits.loss <= 1), "loss must be 0 to 1, not ",
            limits.loss.value_or(0));
}

scheduler::scheduler(receiver::policy chosen, int turbo_iterations, int batch,
                     success_estimator success)
    : d_loop(turbo_iterations), d_policy(std::move(chosen)),
      d_shedder(d_policy.kind == policy::adaptive ? d_policy.limits : limits(), success, batch),
      d_router(std::move(success.router))
{
}

scheduler::batch_view scheduler::view_of_loop()
{
    return {d_loop.progress(), d_loop.best_load(),
            [this](auto chosen, const auto& goes_on) { d_loop.pass(chosen, goes_on); },
            [this](int packet) { return trace_of(d_loop, packet); }};
}

void scheduler::receive(std::span<const packet> batch, const batch_context& context, int threads)
{
    require(d_policy.kind != policy::branch || context.branches.size() == batch.size(),
            "the policy 'branch' needs a branch for each packet");
    d_loop.begin(batch, threads);
    batch_view view = view_of_loop();
    if (d_router)
        view.predict = [&](auto chosen, auto out) { d_router(batch, chosen, out); };
    run(view, context);
    for (int packet = 0; d_shedder.decides() && packet < std::ssize(batch); ++packet)
        if (!view.progress[packet].is_finished())
            d_loop.shed(packet);
}

void scheduler::retry(std::span<const packet> batch, int threads)
{
    d_loop.begin(batch, threads);
    const std::vector<int> branches(batch.size(), d_policy.branches.back());
    d_shedder.begin_unlimited();
    make_passes(view_of_loop(), {branches});
}

std::vector<int> scheduler::replay(batch_context context, std::span<const int> full,
                                   bool in_receiver)
{
    const auto predicted = context.predicted;
    const auto traces = std::exchange(context.traces, {});
    require(d_policy.kind == policy::adaptive, "only the policy 'adaptive' can be played back");
    require(traces.size() == full.size() && predicted.size() == full.size(),
            "there must be traces and a prediction for each packet");
    std::vector<packet_progress> progress;
    for (const int passes : full)
        progress.push_back({.stalled = passes <= 0, .load = 1});

    const auto trace = [&](int packet) { return traces[packet][progress[packet].passes - 1]; };
    const auto pass = [&](std::span<const int> chosen, const auto& goes_on) {
        for (const int packet : chosen) {
            progress[packet].stalled = ++progress[packet].passes >= full[packet];
            progress[packet].delivered = 1 - trace(packet).undelivered;
            goes_on(packet);
        }
    };
    const auto predict = [&](std::span<const int> chosen, std::span<success_probabilities> out) {
        std::ranges::transform(chosen, out.begin(), [&](int packet) { return predicted[packet]; });
    };
    if (in_receiver)
        context.predicted = {};
    run({progress, 1, pass, trace, predict}, context);

    std::vector<int> passes(full.size());
    std::ranges::transform(progress, passes.begin(), &packet_progress::passes);
    return passes;
}

void scheduler::run(const batch_view& batch, const batch_context& context)
{
    const int packets = std::ssize(batch.progress);
    d_shedder.begin(packets, context.predicted, batch.predict, context.backlog);
    make_passes(batch, context);
    for (int packet = 0; packet < packets; ++packet)
        if (const auto& done = batch.progress[packet]; done.passes > 0 || !done.stalled)
            d_shedder.record(packet, done.passes, done.delivered);
}

/// A receiver R_k makes all of its passes, whether or not the packet is delivered by then.
bool scheduler::wants_pass(const packet_progress& progress, const batch_context& context,
                           int packet) const
{
    if (progress.passes > 0 && d_policy.kind == policy::fixed)
        return progress.passes <= d_policy.branches.back();
    if (progress.passes > 0 && d_policy.kind == policy::branch)
        return progress.passes <= std::min(context.branches[packet], last_branch);
    return !progress.is_finished();
}

/// Rounds of passes, in which new packets follow finished ones. That keeps the lanes full and the
/// cache warm.
void scheduler::make_passes(const batch_view& batch, const batch_context& context)
{
    const std::function<bool(int)> offer = [&](int packet) {
        const auto& progress = batch.progress[packet];
        if (!context.traces.empty() && progress.passes > 0)
            context.traces[packet][progress.passes - 1] = batch.trace(packet);
        return wants_pass(progress, context, packet) &&
               d_shedder.offer(packet, progress, batch.trace);
    };
    const auto fills_lanes = [&](std::span<const int> round) {
        float load = 0;
        for (const int packet : round)
            load += batch.progress[packet].load;
        return load >= batch.best_load;
    };
    for (int packet = 0; packet < std::ssize(batch.progress); ++packet)
        offer(packet);
    for (std::span<const int> round; !(round = d_shedder.next_round(fills_lanes)).empty();) {
        if (d_policy.chooses_effort && d_shedder.decides())
            for (const int packet : round)
                if (!d_shedder.has_failed_on(packet))
                    batch.progress[packet].effort = effort_for(
                        d_shedder.next_success(packet),
                        context.sizes_differ ? 1 : batch.progress[packet].load, d_shedder.ranks());
        batch.pass(round, offer);
    }
}

} // namespace gr::blindrx::receiver
