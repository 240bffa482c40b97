#include "receiver/pusch_receiver.h"

#include <utility>

namespace gr::blindrx::receiver
{

using namespace phy;

namespace
{

/// A block is sent 28 times at most (TS 36.331, maxHARQ-Tx).
constexpr int oldest_block = 28 * link::harq_processes;

harq_pool::block_id block_of(const lte::grant& granted)
{
    return {granted.rnti, granted.first_subframe};
}

/// The transmissions that the load shedder takes for a batch.
constexpr int usual_batch = 32;

const policy& without_branches(const policy& chosen)
{
    require(chosen.kind != policy::branch, "a cell takes the policy cascade, adaptive or fixed:K");
    return chosen;
}

} // namespace

void extract_allocation(const float* grid, const carrier& band, int antennas,
                        const allocation& where, float* item)
{
    const grid_layout wide(band, antennas);
    const int carrier_half = dsp::half_row(band.subcarriers);
    const item_layout layout(where, wide.antennas());
    const int half = dsp::half_row(where.subcarriers);
    header<grid_header>(item) = header<grid_header>(grid);
    for (int antenna = 0; antenna < wide.antennas(); ++antenna)
        for (int symbol = 0; symbol < where.symbols(); ++symbol)
            for (const int part : {0, 1}) {
                const float* from = grid + wide.grid(antenna, symbol) + part * carrier_half +
                                    where.hops[where.hop_of(symbol)].first_subcarrier;
                float* to = item + layout.grid(antenna, symbol) + part * half;
                std::fill_n(to + half - dsp::widest, dsp::widest, 0.0f);
                std::copy_n(from, where.subcarriers, to);
            }
}

pusch_receiver::pusch_receiver(lte::schedule::sptr schedule, int antennas, const policy& chosen,
                               int turbo_iterations, success_estimator success)
    : d_schedule(std::move(schedule)), d_grid(d_schedule->carrier(), antennas),
      d_scheduler(without_branches(chosen), turbo_iterations, usual_batch, std::move(success))
{
}

void pusch_receiver::add(const float* grid, const sync::arrival& subframe)
{
    d_schedule->for_groups(subframe.packet,
                           [&](lte::grant_group group) { add(grid, subframe, group); });
}

void pusch_receiver::add(const float* grid, const sync::arrival& subframe, lte::grant_group group)
{
    const size_t first = d_transmissions.size();
    for (lte::grant granted : group) {
        // A standing grant names no subframe, and every use of it is a new block.
        granted.first_subframe += subframe.packet - granted.subframe;
        granted.subframe = subframe.packet;
        const user_report absent{
            .packet = subframe.packet, .snr_db = NAN, .evm = NAN, .status = status::absent};
        d_transmissions.push_back({granted, d_schedule->cell_id(), absent, subframe.start});
    }
    if (header<grid_header>(grid).usable)
        add_group(grid, subframe, group, first);
}

void pusch_receiver::add_group(const float* grid, const sync::arrival& subframe,
                               lte::grant_group group, size_t first_user)
{
    d_packets.resize(std::max(d_packets.size(), d_count + 1));
    waiting_packet& own = d_packets[d_count];
    own.plan = d_schedule->plan_of(subframe.packet, group);
    own.users = {first_user, first_user + 1};
    const item_layout layout(own.plan.allocation, d_grid.antennas());
    // Memory that a wide allocation left would otherwise stay with every narrow one.
    if (own.item.capacity() > 4 * size_t(layout.floats()))
        own.item = aligned_vector<float>();
    own.item.resize(layout.floats());
    extract_allocation(grid, d_schedule->carrier(), d_grid.antennas(), own.plan.allocation,
                       own.item.data());

    per_layer<float> rotation{};
    for (size_t user = 0; user < group.size(); ++user)
        if (const auto known = d_offsets.find(group[user].rnti); known != d_offsets.end())
            rotation[user] = (known->second.hertz - subframe.freq_offset) * rotation_per_hertz;
    const received_grid received(own.plan, own.item.data(), d_grid.antennas());
    float* channel = &own.item[layout.grid_floats()];
    d_estimator.from_pilots(received, channel, rotation);

    const auto found = own.presence = d_presence.find_users(received, channel);
    if (found[0] == presence::absent || found[group.size() - 1] == presence::absent) {
        for (size_t user = 0; user < group.size(); ++user)
            if (found[user] != presence::absent)
                add_group(grid, subframe, group.subspan(user, 1), first_user + user);
        return;
    }
    track_offsets(own, subframe.freq_offset);
    own.depth = 0;
    for (int user = 0; user < own.plan.users; ++user)
        own.depth = std::max(own.depth, d_depths[block_of(d_transmissions[own.users[user]].grant)]);
    for (int user = 0; user < own.plan.users; ++user)
        d_depths[block_of(d_transmissions[own.users[user]].grant)] = own.depth + 1;
    ++d_count;
    d_bytes += layout.bytes();
}

/// Two pilots on the same subcarriers show a device's offset, which its hopping grants then use.
void pusch_receiver::track_offsets(const waiting_packet& own, double common_offset)
{
    // An estimate is good enough from about 10 dB on one resource block, and fading shifts each.
    constexpr float least_reading = 40;
    constexpr int averaged = 8;
    const item_layout layout(own.plan.allocation, d_grid.antennas());
    const auto& estimate = header<channel_header>(&own.item[layout.grid_floats()]);
    for (int user = 0; user < own.plan.users; ++user) {
        transmission& sent = d_transmissions[own.users[user]];
        sent.freq_offset = common_offset + estimate.rotation[user] / rotation_per_hertz;
        if (sent.grant.hops() || estimate.evidence[user] < least_reading)
            continue;
        auto& [hertz, estimates] = d_offsets[sent.grant.rnti];
        estimates = std::min(estimates + 1, averaged);
        hertz += (sent.freq_offset - hertz) / estimates;
    }
}

bool pusch_receiver::is_full() const
{
    // A narrow cell's batch stays in the second-level cache. A wide one's must keep threads busy.
    constexpr size_t cached_bytes = 384 << 10, least_subframes = 6, most_transmissions = 1024;
    const size_t most_bytes = std::max(cached_bytes, least_subframes * d_grid.grid_bytes());
    return d_bytes >= most_bytes || d_transmissions.size() >= most_transmissions;
}

std::vector<transmission> pusch_receiver::flush(int threads, bool backlog)
{
    // A retransmission waits for the transmission before it. Otherwise blocks of one size go
    // together, as they can share the decoder's lanes.
    std::vector<waiting_packet*> order;
    for (size_t i = 0; i < d_count; ++i)
        order.push_back(&d_packets[i]);
    std::ranges::stable_sort(order, {}, [](const waiting_packet* each) {
        return std::pair(each->depth, each->plan.code(0).blocks().back().bytes);
    });
    for (auto first = order.begin(), last = first; first != order.end(); first = last) {
        last = std::find_if(first, order.end(),
                            [&](const auto* each) { return each->depth != (*first)->depth; });
        decode({first, last}, threads, backlog);
    }

    for (transmission& each : d_transmissions) {
        each.report.rv = each.grant.rv;
        d_pool.drop_before(block_of(each.grant), each.grant.first_subframe);
    }
    if (!d_transmissions.empty())
        d_pool.trim(d_transmissions.back().grant.subframe - oldest_block);
    d_count = d_bytes = 0;
    d_depths.clear();
    return std::exchange(d_transmissions, {});
}

void pusch_receiver::reset()
{
    flush();
    d_pool = {};
    d_offsets.clear();
}

void pusch_receiver::decode(std::span<waiting_packet* const> packets, int threads, bool backlog)
{
    std::vector<packet> batch;
    for (waiting_packet* own : packets) {
        const received_grid grid(own->plan, own->item.data(), d_grid.antennas());
        batch.push_back({grid, &own->item[grid.layout.grid_floats()]});
        for (int user = 0; user < own->plan.users; ++user) {
            transmission& sent = d_transmissions[own->users[user]];
            sent.payload.resize(own->plan.code(user).payload_bytes());
            harq_buffers harq = d_pool.buffers(block_of(sent.grant), own->plan.code(user));
            const auto* before = d_pool.find(block_of(sent.grant));
            if (before && (before->last >= sent.grant.subframe ||
                           (harq.delivered && before->payload.size() != sent.payload.size()) ||
                           before->last < sent.grant.subframe - oldest_block))
                harq = {};
            harq.if_failed = &own->llrs[user];
            batch.back().users[user] = {&sent.report, sent.payload.data(), harq, &sent.control};
        }
    }
    std::vector<packet_traces> traces(d_log ? batch.size() : 0);
    d_scheduler.receive(
        batch, {.backlog = backlog, .sizes_differ = !d_schedule->is_standing(), .traces = traces},
        threads);
    if (d_log)
        d_log(batch, traces);

    for (waiting_packet* own : packets)
        for (int user = 0; user < own->plan.users; ++user) {
            transmission& sent = d_transmissions[own->users[user]];
            auto llrs = std::exchange(own->llrs[user], {});
            if (!sent.grant.tbs)
                sent.report.status = status::failed;
            if (own->presence[user] == presence::doubtful &&
                sent.report.status != status::delivered)
                sent.report.status = status::absent;
            if (sent.report.status == status::delivered)
                llrs = std::vector<float>();
            else
                sent.payload.clear();
            // One that got no pass leaves the soft bits of its block as they were.
            if (sent.report.passes > 0)
                d_pool.store(block_of(sent.grant),
                             {sent.grant.subframe, std::move(llrs), sent.payload});
        }
}

} // namespace gr::blindrx::receiver
