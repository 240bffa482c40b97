#include <gnuradio/blindrx/receiver/loop.h>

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

loop::loop(const packet_layout& layout, int turbo_iterations)
    : d_estimator(layout), d_equalizer(layout), d_decoder(layout.shared_link(), turbo_iterations),
      d_reports(layout.link()), d_planes(d_equalizer.group_size() * layout.link().plane_floats())
{
    for (int user = 0; user < layout.link().users(); ++user)
        d_harq_start.push_back(d_harq_start.back() + layout.link().code(user).coded_bits());
}

void loop::begin(const packet_batch& batch)
{
    for (int packet = 0; packet < std::ssize(d_states); ++packet)
        release(packet);
    d_batch = batch;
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
            d_spare.back()->users.push_back(d_decoder.make_decoding(user));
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
    in_parts(chosen, d_decoder.capacity(), [&](std::span<const int> queued) {
        in_parts(queued, d_equalizer.group_size(), [&](auto group) { equalize(group); });
        d_decoder.flush();
        for (const int packet : queued) {
            conclude(packet);
            if (!goes_on(packet))
                release(packet);
        }
    });
}

/// Puts the decoders' feedback into `planes`.
equalizer_job loop::prepare(int packet, float* planes)
{
    const bool first = d_progress[packet].passes == 0;
    if (first)
        acquire(packet);
    auto& state = *d_states[packet];
    if (d_progress[packet].passes == 1)
        state.channel.assign(channel(packet), channel(packet) + layout().channel_floats());
    equalizer_job job{item(packet), channel(packet), &state.beliefs, planes};
    if (first)
        return job;

    const auto& link = layout().link();
    // A polar word's feedback is all or nothing, and holds none of the last estimate.
    state.beliefs.has_estimate &= !link.spec().polar;
    for (int user = 0; user < link.users(); ++user) {
        auto& decoding = state.users[user];
        const bool fresh = !state.cancelled[user];
        if (fresh)
            d_decoder.feed_back(user, d_batch.transmission, decoding, planes);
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

void loop::equalize(std::span<const int> group)
{
    d_jobs.clear();
    for (const int packet : group)
        d_jobs.push_back(
            prepare(packet, &d_planes[d_jobs.size() * layout().link().plane_floats()]));
    d_equalizer.take_prior(d_jobs);
    for (const int packet : group) {
        auto& state = *d_states[packet];
        if (state.beliefs.has_prior && !header<channel_header>(channel(packet)).known)
            d_estimator.refine(item(packet), &state.beliefs, state.channel.data());
    }
    d_equalizer.equalize(d_jobs);
    for (size_t i = 0; i < group.size(); ++i)
        queue_for_decoding(group[i], d_jobs[i]);
}

void loop::queue_for_decoding(int packet, const equalizer_job& job)
{
    const auto& link = layout().link();
    for (int user = 0; user < link.users(); ++user) {
        const size_t start = size_t(packet) * harq_floats() + d_harq_start[user];
        const auto [earlier, combined] = d_batch.harq;
        d_decoder.add(user, d_batch.transmission, job.planes,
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
