#include "receiver/scheduler.h"

#include <set>

namespace gr::blindrx::receiver
{

policy::policy(const std::string& text, receiver::limits chosen) : limits(chosen)
{
    const size_t colon = std::min(text.find(':'), text.size());
    const std::string name = text.substr(0, colon);
    std::set<int> listed;
    bool valid = true;
    for (size_t i = colon; i < text.size(); i += 2) {
        const int k = text[i + 1] - '0';
        valid &= (i == colon || text[i] == ',') && k >= 0 && k <= last_branch;
        listed.insert(k);
    }
    kind = name == "fixed"      ? fixed
           : name == "branch"   ? branch
           : text == "adaptive" ? adaptive
                                : cascade;
    valid &= (kind != fixed || listed.size() == 1) && (kind != cascade || text == "cascade");
    require(valid, "unknown policy '", text,
            "'; choose cascade, adaptive, fixed:K, branch or branch:K,K,... with K from 0 to 8");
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
      d_shedder(d_policy.limits, success, batch), d_router(std::move(success.router))
{
}

void scheduler::receive(std::span<const packet> batch, const routes& route, int threads)
{
    require(d_policy.kind != policy::branch || route.branches.size() == batch.size(),
            "the policy 'branch' needs a branch for each packet");
    d_loop.begin(batch, threads);
    if (d_policy.kind != policy::adaptive)
        return run_in_full(std::ssize(batch), route);

    load_shedder::prediction_source ask;
    if (d_router)
        ask = [&](auto chosen, auto out) { d_router(batch, chosen, out); };
    if (d_shedder.begin(std::ssize(batch), route.predicted, std::move(ask), route.backlog))
        run_by_gain(batch);
    else
        run_in_full(std::ssize(batch), route);
    for (int packet = 0; packet < std::ssize(batch); ++packet)
        if (const auto& done = d_loop.progress(packet); done.passes > 0 || !done.stalled)
            d_shedder.record(packet, done.passes,
                             float(done.users_delivered) / d_loop.plan(packet).users);
}

void scheduler::retry(std::span<const packet> batch, int threads)
{
    d_loop.begin(batch, threads);
    const std::vector<int> branches(batch.size(), d_policy.branches.back());
    run_in_full(std::ssize(batch), {branches});
}

bool scheduler::finished(int packet) const
{
    const auto& progress = d_loop.progress(packet);
    return d_loop.delivered(packet) || progress.stalled || progress.passes == max_passes;
}

bool scheduler::fills_lanes(std::span<const int> packets) const
{
    float load = 0;
    for (const int packet : packets)
        load += d_loop.progress(packet).load;
    return load >= d_loop.best_load();
}

void scheduler::run_in_full(int packets, const routes& route)
{
    const auto goes_on = [&](int packet) {
        const int passes = d_loop.progress(packet).passes;
        if (!route.traces.empty())
            route.traces[packet][passes - 1] = trace_of(d_loop, packet);
        const bool over = d_policy.kind == policy::fixed ? passes > d_policy.branches.back()
                          : d_policy.kind == policy::branch
                              ? passes > std::min(route.branches[packet], last_branch)
                              : finished(packet);
        if (!over)
            d_next.push_back(packet);
        return !over;
    };
    // New packets take the places of finished ones, so the lanes stay full and the cache warm.
    for (int packet = 0; packet < packets || !d_next.empty();) {
        for (; packet < packets && !fills_lanes(d_next); ++packet)
            if (!finished(packet))
                d_next.push_back(packet);
        d_waiting.swap(d_next);
        d_next.clear();
        d_loop.pass(d_waiting, goes_on);
    }
}

void scheduler::run_by_gain(std::span<const packet> batch)
{
    for (int packet = 0; packet < std::ssize(batch); ++packet) {
        // A later HARQ transmission builds on the soft bits of this one, however hopeless.
        const bool soft_bits_needed = batch[packet].users[0].harq.combined != nullptr;
        if (!finished(packet))
            d_shedder.offer(packet, std::nullopt, soft_bits_needed);
    }
    const auto goes_on = [&](int packet) {
        return !finished(packet) && d_shedder.offer(packet, trace_of(d_loop, packet));
    };
    const auto is_full = [&](std::span<const int> round) { return fills_lanes(round); };
    for (std::span<const int> round; !(round = d_shedder.next_round(is_full)).empty();)
        d_loop.pass(round, goes_on);
    for (int packet = 0; packet < std::ssize(batch); ++packet)
        if (!finished(packet))
            d_loop.shed(packet);
}

} // namespace gr::blindrx::receiver
