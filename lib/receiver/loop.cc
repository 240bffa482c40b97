#include <gnuradio/blindrx/receiver/loop.h>

#include <atomic>
#include <future>

namespace gr::blindrx::receiver
{

using namespace waveform;

namespace
{

float snr_db(const packet_layout& layout, const channel_header& estimate, int user)
{
    float signal = 0, noise = 0;
    for (int antenna = 0; antenna < layout.antennas(); ++antenna) {
        noise += estimate.noise[antenna];
        for (int layer = 0; layer < layout.link().layers(); ++layer)
            if (layout.link().user_of(layer) == user)
                signal += estimate.power[antenna][layer];
    }
    constexpr float lowest = 1e-5f;
    return 10 * std::log10(signal > lowest * noise ? signal / noise : lowest);
}

/// Calls `visit` with consecutive parts of `all`, each of at most `size`.
template <class Visit>
void in_parts(std::span<const int> all, size_t size, const Visit& visit)
{
    for (size_t first = 0; first < all.size(); first += size)
        visit(all.subspan(first, std::min(size, all.size() - first)));
}

} // namespace

loop::worker::worker(const packet_layout& layout, int turbo_iterations)
    : estimator(layout), equalizer(layout), decoder(layout.shared_link(), turbo_iterations),
      planes(equalizer.group_size() * layout.link().plane_floats())
{
}

loop::loop(const packet_layout& layout, int turbo_iterations)
    : d_layout(layout), d_turbo_iterations(turbo_iterations), d_reports(layout.link())
{
    d_workers.emplace_back(layout, turbo_iterations);
    for (int user = 0; user < layout.link().users(); ++user)
        d_harq_start.push_back(d_harq_start.back() + layout.link().code(user).coded_bits());
}

void loop::begin(const packet_batch& batch)
{
    for (int packet = 0; packet < std::ssize(d_states); ++packet)
        release(packet);
    d_batch = batch;
    while (std::ssize(d_workers) < batch.threads)
        d_workers.emplace_back(d_layout, d_turbo_iterations);
    d_states.resize(batch.count);
    d_progress.assign(batch.count, {});
    d_blocks_decoded.assign(batch.count, 0);
    std::fill_n(batch.reports, size_t(batch.count) * d_reports.bytes(), 0);
    for (int packet = 0; packet < batch.count; ++packet) {
        const auto& received = header<packet_header>(item(packet));
        d_progress[packet].stalled = !received.usable;
        for (int user = 0; user < layout().link().users(); ++user)
            d_reports.report(report(packet), user) = {
                .packet = received.number,
                .snr_db = snr_db(layout(), header<channel_header>(channel(packet)), user),
                .evm = 0,
                .turbo_iterations = 0,
                .status = status::failed,
                .passes = 0};
    }
}

bool loop::delivered(int packet) const
{
    return d_progress[packet].users_delivered == layout().link().users();
}

/// The item's own estimate serves the first pass, and later ones improve a copy.
const float* loop::channel(int packet) const
{
    const auto& state = d_states[packet];
    return state && !state->channel.empty() ? state->channel.data()
                                            : item(packet) + layout().grid_floats();
}

void loop::acquire(int packet)
{
    const auto& link = layout().link();
    if (d_spare.empty()) {
        d_spare.push_back(
            std::make_unique<packet_state>(packet_state{symbol_beliefs(link), {}, {}}));
        for (int user = 0; user < link.users(); ++user)
            d_spare.back()->users.push_back(d_workers[0].decoder.make_decoding(user));
    }
    auto& state = *(d_states[packet] = std::move(d_spare.back()));
    d_spare.pop_back();
    state.beliefs.has_prior = state.beliefs.has_estimate = false;
    state.channel.clear();
    state.cancelled = {};
    for (auto& user : state.users)
        user.clear();
}

void loop::release(int packet)
{
    if (d_states[packet])
        d_spare.push_back(std::move(d_states[packet]));
}

void loop::pass(std::span<const int> chosen, const std::function<bool(int)>& goes_on)
{
    const size_t round = d_batch.threads > 1 ? chosen.size() : d_workers[0].decoder.capacity();
    in_parts(chosen, round, [&](std::span<const int> packets) {
        for (const int packet : packets)
            if (d_progress[packet].passes == 0)
                acquire(packet);
        share_out(packets);
        for (const int packet : packets)
            if (!goes_on(packet))
                release(packet);
    });
}

/// Each thread takes as many packets as its decoder holds, until none are left.
void loop::share_out(std::span<const int> packets)
{
    const size_t part = d_workers[0].decoder.capacity();
    std::atomic<size_t> taken = 0;
    const auto work = [&](worker& own) {
        for (size_t first; (first = taken.fetch_add(part)) < packets.size();) {
            const auto queued = packets.subspan(first, std::min(part, packets.size() - first));
            in_parts(queued, own.equalizer.group_size(), [&](auto group) { equalize(own, group); });
            own.decoder.flush();
            for (const int packet : queued)
                conclude(packet);
        }
    };
    std::vector<std::future<void>> others;
    for (int i = 1; i < d_batch.threads && i * part < packets.size(); ++i)
        others.push_back(std::async(std::launch::async, work, std::ref(d_workers[i])));
    work(d_workers[0]);
    for (auto& other : others)
        other.get();
}

/// Puts the decoders' feedback into `planes`.
equalizer_job loop::prepare(worker& own, int packet, float* planes)
{
    auto& state = *d_states[packet];
    if (d_progress[packet].passes == 1)
        state.channel.assign(channel(packet), channel(packet) + layout().channel_floats());
    equalizer_job job{item(packet), channel(packet), &state.beliefs, planes};
    if (d_progress[packet].passes == 0)
        return job;

    const auto& link = layout().link();
    // A polar word's feedback is all or nothing, and holds none of the last estimate.
    state.beliefs.has_estimate &= !link.spec().polar;
    for (int user = 0; user < link.users(); ++user) {
        auto& decoding = state.users[user];
        const bool fresh = !state.cancelled[user];
        if (fresh)
            own.decoder.feed_back(user, d_batch.transmission, decoding, planes);
        if (delivered(packet))
            std::fill(decoding.blocks.begin(), decoding.blocks.end(), user_decoding::block_state{});
        state.cancelled[user] = decoding.decoded();
        for (int layer = 0; layer < link.layers(); ++layer)
            if (link.user_of(layer) == user) {
                job.fresh[layer] = fresh;
                job.wanted[layer] = !state.cancelled[user];
            }
    }
    return job;
}

void loop::equalize(worker& own, std::span<const int> group)
{
    own.jobs.clear();
    for (const int packet : group)
        own.jobs.push_back(
            prepare(own, packet, &own.planes[own.jobs.size() * layout().link().plane_floats()]));
    own.equalizer.take_prior(own.jobs);
    for (const int packet : group) {
        auto& state = *d_states[packet];
        if (state.beliefs.has_prior && !header<channel_header>(channel(packet)).known)
            own.estimator.refine(item(packet), &state.beliefs, state.channel.data());
    }
    own.equalizer.equalize(own.jobs);
    for (size_t i = 0; i < group.size(); ++i)
        queue_for_decoding(own, group[i], own.jobs[i]);
}

void loop::queue_for_decoding(worker& own, int packet, const equalizer_job& job)
{
    const auto& link = layout().link();
    for (int user = 0; user < link.users(); ++user) {
        const size_t start = size_t(packet) * harq_floats() + d_harq_start[user];
        const auto [earlier, combined] = d_batch.harq;
        own.decoder.add(
            user, d_batch.transmission, job.planes,
            {earlier ? earlier + start : nullptr, combined ? combined + start : nullptr},
            d_states[packet]->users[user]);

        auto& measured = d_reports.report(report(packet), user);
        if (measured.status == status::delivered)
            continue;
        float squared_evm = 0;
        for (int layer = 0; layer < link.layers(); ++layer)
            if (link.user_of(layer) == user)
                squared_evm += job.squared_evm[layer] * link.users() / link.layers();
        measured.evm = std::sqrt(squared_evm);
    }
}

void loop::conclude(int packet)
{
    const auto& link = layout().link();
    auto& progress = d_progress[packet];
    ++progress.passes;
    int blocks_decoded = 0;
    for (int user = 0; user < link.users(); ++user) {
        const auto& decoding = d_states[packet]->users[user];
        for (const auto& block : decoding.blocks)
            blocks_decoded += block.decoded;
        auto& outcome = d_reports.report(report(packet), user);
        outcome.passes = progress.passes;
        outcome.turbo_iterations = decoding.turbo_iterations;
        if (outcome.status != status::delivered &&
            decoding.deliver(link.code(user), d_reports.payload(report(packet), user))) {
            outcome.status = status::delivered;
            ++progress.users_delivered;
        }
    }
    progress.stalled = link.spec().polar && blocks_decoded == d_blocks_decoded[packet];
    d_blocks_decoded[packet] = blocks_decoded;
}

void loop::shed(int packet)
{
    release(packet);
    for (int user = 0; user < layout().link().users(); ++user)
        if (auto& outcome = d_reports.report(report(packet), user);
            outcome.status == status::failed)
            outcome.status = status::shed;
}

} // namespace gr::blindrx::receiver
