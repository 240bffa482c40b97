#include "receiver/link_receiver.h"

namespace gr::blindrx::receiver
{

using namespace phy;

link_receiver::link_receiver(packet_layout layout, receiver::policy chosen, int turbo_iterations,
                             success_estimator success)
    : d_layout(std::move(layout)), d_reports(d_layout.link()),
      d_scheduler(std::move(chosen), turbo_iterations, d_layout.batch(), std::move(success))
{
}

int link_receiver::harq_floats() const
{
    int floats = 0;
    for (int user = 0; user < d_layout.link().users(); ++user)
        floats += d_layout.link().code(user).coded_bits();
    return floats;
}

int64_t link_receiver::number_of(int index) const
{
    return header<grid_header>(d_layout.item(d_batch.items, index)).number;
}

harq_pool::block_id link_receiver::block_of(int index, int user, int transmission) const
{
    return {user, number_of(index) - link::harq_processes * transmission};
}

user_report& link_receiver::report(int index, int user) const
{
    return *d_packets[index].users[user].report;
}

packet link_receiver::packet_of(int index, const plan& planned, uint8_t* report) const
{
    const float* item = d_layout.item(d_batch.items, index);
    packet made{.grid = {planned, item, d_layout.antennas()},
                .channel =
                    d_batch.truth ? d_batch.truth->channel(index) : item + d_layout.grid_floats(),
                .known_channel = d_batch.truth != nullptr,
                .stages = d_batch.stages};
    for (int user = 0; user < planned.users; ++user)
        made.users[user] = {&d_reports.report(report, user),
                            d_reports.payload(report, user).data()};
    return made;
}

void link_receiver::receive(const item_batch& batch, const batch_context& context)
{
    const auto& link = d_layout.link();
    const int transmission = batch.transmission.value_or(0);
    const bool runs_harq = !batch.transmission && link.transmissions() > 1;
    d_batch = batch;
    d_packets.clear();
    d_plans.resize(transmission ? batch.count : 0);
    d_llrs.resize(runs_harq ? std::max<size_t>(batch.count, d_llrs.size()) : 0);
    std::fill_n(batch.reports, size_t(batch.count) * d_reports.bytes(), 0);
    for (size_t index = 0, at = 0; index < size_t(batch.count); ++index) {
        if (!d_plans.empty())
            d_plans[index] = link.plan_of(number_of(index), {transmission, transmission});
        auto& added = d_packets.emplace_back(
            packet_of(index, d_plans.empty() ? link.plan_of(number_of(index)) : d_plans[index],
                      batch.reports + index * d_reports.bytes()));
        for (int user = 0; user < link.users(); at += link.code(user++).coded_bits()) {
            if (const size_t row = index * link.users() + user; batch.scores) {
                added.users[user].sent =
                    batch.sent + row * d_reports.payload(batch.reports, 0).size();
                added.users[user].scores = batch.scores + row * max_passes;
            }
            auto& harq = added.users[user].harq;
            harq = {batch.earlier ? batch.earlier + at : nullptr,
                    batch.combined ? batch.combined + at : nullptr};
            if (runs_harq) {
                d_llrs[index][user].resize(link.code(user).coded_bits());
                harq.combined = d_llrs[index][user].data();
            }
        }
    }
    d_scheduler.receive(d_packets, context, batch.threads);
    for (int index = 0; index < batch.count; ++index)
        for (int user = 0; user < link.users(); ++user)
            report(index, user).rv = link.rv(user, transmission);

    if (link.older_plan() && !batch.truth)
        try_older_plan();
    // The packets of one round trip do not depend on each other, and so are tried together.
    for (int first = 0, last = 0; runs_harq && first < batch.count; first = last) {
        if (number_of(first) <= d_last_number)
            d_pool = {};
        do
            d_last_number = number_of(last++);
        while (last < batch.count && number_of(last) > d_last_number &&
               number_of(last) < number_of(first) + link::harq_processes);
        combine(first, last);
        d_pool.trim(d_last_number - link::harq_processes * link.transmissions());
    }
}

/// A user that an attempt delivers gets that attempt's report.
void link_receiver::retry(std::span<attempt> attempts)
{
    std::vector<packet> packets;
    for (attempt& each : attempts) {
        each.report.resize(d_reports.bytes());
        packets.push_back(packet_of(each.index, each.plan, each.report.data()));
        for (int user = 0; user < each.plan.users; ++user)
            packets.back().users[user].harq = each.harq[user];
    }
    d_scheduler.retry(packets, d_batch.threads);
    for (attempt& each : attempts)
        for (int user = 0; user < each.plan.users; ++user) {
            auto& outcome = d_reports.report(each.report.data(), user);
            auto& first = report(each.index, user);
            outcome.rv = d_layout.link().rv(user, each.transmission[user]);
            if (first.status != status::delivered && outcome.status == status::delivered)
                std::memcpy(static_cast<void*>(&first), &outcome, d_reports.user_bytes());
        }
}

/// A stream follows one plan throughout, so once the usual one delivers, the older one is not
/// tried.
void link_receiver::try_older_plan()
{
    for (int index = 0; index < d_batch.count; ++index)
        if (report(index, 0).status == status::delivered)
            return;
    std::vector<attempt> attempts;
    for (int index = 0; index < d_batch.count; ++index)
        if (report(index, 0).status == status::failed)
            attempts.push_back({index, *d_layout.link().older_plan()});
    retry(attempts);

    // Its layers share a codebook, so one word can pass on both. It then lies a whole symbol's
    // power from the symbols of the layer that did not carry it: a squared EVM of about 1/2 over
    // both.
    constexpr float least_phantom_error = 0.4f;
    const size_t word = d_layout.link().payload_bytes() / 2;
    for (const attempt& each : attempts) {
        const uint8_t* payload = d_packets[each.index].users[0].payload;
        auto& outcome = report(each.index, 0);
        if (each.plan.allocation.layers == 2 && outcome.evm * outcome.evm > least_phantom_error &&
            std::equal(payload, payload + word, payload + word))
            outcome.status = status::failed;
    }
}

/// The retransmissions that a user's packet may be, the oldest block's first.
std::vector<int> link_receiver::open_transmissions(int index, int user) const
{
    std::vector<int> open;
    // A retransmission looks hopeless when it is taken as new, and so may have been shed.
    if (report(index, user).status == status::delivered || report(index, user).passes == 0)
        return open;
    const auto delivery = d_pool.last_delivery(block_of(index, user, 0));
    for (int transmission = d_layout.link().transmissions() - 1; transmission > 0; --transmission) {
        // A block that the pool does not hold was either missed, or is ruled out by a delivery.
        const auto id = block_of(index, user, transmission);
        if (d_pool.find(id) || !delivery || *delivery < id.first)
            open.push_back(transmission);
    }
    return open;
}

void link_receiver::remember(int index, int user, int transmission, std::vector<float> llrs)
{
    const auto id = block_of(index, user, transmission);
    if (report(index, user).status != status::delivered)
        return d_pool.store(id, {number_of(index), std::move(llrs)});
    const uint8_t* payload = d_packets[index].users[user].payload;
    d_pool.drop_before(id, number_of(index) + link::harq_processes);
    d_pool.store(id, {.last = number_of(index),
                      .payload = {payload, payload + d_layout.link().code(user).payload_bytes()}});
}

void link_receiver::combine(int first, int last)
{
    const auto& link = d_layout.link();
    // For each packet and user: the guesses left, and the one that was last tried.
    std::vector<per_layer<std::vector<int>>> guesses(last - first);
    std::vector<per_layer<int>> tried(last - first);
    for (int index = first; index < last; ++index)
        for (int user = 0; user < link.users(); ++user) {
            guesses[index - first][user] = open_transmissions(index, user);
            if (const auto& outcome = report(index, user); outcome.passes > 0)
                remember(index, user, 0,
                         outcome.status == status::delivered ? std::vector<float>()
                                                             : d_llrs[index][user]);
        }

    for (size_t round = 0;; ++round) {
        std::vector<attempt> attempts;
        for (int index = first; index < last; ++index) {
            attempt next{index, {}, tried[index - first]};
            for (int user = 0; user < link.users(); ++user) {
                const auto& own = guesses[index - first][user];
                if (report(index, user).status == status::delivered) {
                    next.harq[user].delivered = d_packets[index].users[user].payload;
                } else if (round < own.size()) {
                    next.transmission[user] = tried[index - first][user] = own[round];
                    next.llrs[user].resize(link.code(user).coded_bits());
                    next.harq[user] =
                        d_pool.buffers(block_of(index, user, own[round]), link.code(user));
                    next.harq[user].combined = next.llrs[user].data();
                }
            }
            if (next.llrs[0].empty() && next.llrs[1].empty())
                continue;
            next.plan = link.plan_of(number_of(index), next.transmission);
            attempts.push_back(std::move(next));
        }
        if (attempts.empty())
            return;
        retry(attempts);
        for (attempt& each : attempts)
            for (int user = 0; user < link.users(); ++user)
                if (!each.llrs[user].empty())
                    remember(each.index, user, each.transmission[user], std::move(each.llrs[user]));
    }
}

} // namespace gr::blindrx::receiver
