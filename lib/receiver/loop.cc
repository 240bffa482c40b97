#include "receiver/loop.h"

#include <atomic>
#include <future>

namespace gr::blindrx::receiver
{

using namespace phy;

/// Cancellation has brought most of its gain after this many passes.
constexpr int improving_passes = 3;

int threads_for(int item_bytes)
{
    // From about 10 MHz, one core cannot keep up and a pass takes far longer than starting a
    // thread.
    constexpr int least_shared_bytes = 128 << 10, most_threads = 4;
    static const int cores = static_cast<int>(std::thread::hardware_concurrency());
    return item_bytes < least_shared_bytes ? 1 : std::clamp(cores, 1, most_threads);
}

float snr_db(const received_grid& grid, const float* channel, int user, bool for_each_symbol)
{
    const auto& where = grid.plan.allocation;
    float signal = 0, noise = 0;
    const size_t hops = for_each_symbol ? where.symbols() : where.hops.size();
    for (size_t hop = 0; hop < hops; ++hop) {
        const auto& estimate = header<channel_header>(channel + hop * grid.layout.hop_floats());
        for (int antenna = 0; antenna < grid.layout.antennas(); ++antenna) {
            noise += estimate.measured_noise[antenna];
            for (int layer = 0; layer < where.layers; ++layer)
                if (grid.plan.user_of(layer) == user)
                    signal += estimate.power[antenna][layer];
        }
    }
    constexpr float lowest = 1e-5f;
    return 10 * std::log10(signal > lowest * noise && noise > 0 ? signal / noise : lowest);
}

loop::loop(int turbo_iterations) : d_turbo_iterations(turbo_iterations)
{
    d_workers.emplace_back(turbo_iterations);
}

void loop::begin(std::span<const packet> packets, int threads)
{
    for (int index = 0; index < std::ssize(d_states); ++index)
        release(index);
    d_packets = packets;
    for (d_threads = threads; std::ssize(d_workers) < threads;)
        d_workers.emplace_back(d_turbo_iterations);
    d_states.resize(packets.size());
    d_progress.assign(packets.size(), {});
    for (int index = 0; index < std::ssize(packets); ++index) {
        const packet& own = packets[index];
        const auto& received = header<grid_header>(own.grid.item);
        const bool alike = index > 0 && plan(index).codewords == plan(index - 1).codewords;
        d_progress[index].stalled = !received.usable;
        d_progress[index].needs_llrs = own.users[0].harq.combined || own.users[0].harq.if_failed;
        d_progress[index].load =
            alike ? d_progress[index - 1].load : 1.0f / d_workers[0].decoder.capacity(plan(index));
        for (int user = 0; user < plan(index).users; ++user) {
            const user_port& port = own.users[user];
            *port.report = {.packet = received.number,
                            .snr_db = snr_db(own.grid, own.channel, user, own.known_channel)};
            if (port.scores)
                std::fill_n(
                    port.scores, max_passes,
                    score_without_pass(*plan(index).codewords[user], port.sent, port.payload));
        }
    }
    d_part_load = full_load;
    if (!packets.empty() && stages().any()) {
        // A call to a user's stage costs as much as a pass on a short packet, so it gets as many
        // packets as stay in the cache together with their arrays.
        constexpr int call_bytes = 320 << 10;
        const int count = call_bytes / packets[0].grid.layout.bytes();
        d_part_load *= std::max(1.0f, std::floor(count * d_progress[0].load));
    }
}

/// The packet's own estimate serves the first pass, and later ones improve a copy.
const float* loop::channel(int index) const
{
    const auto& copy = d_states[index]->channel;
    return copy.empty() ? d_packets[index].channel : copy.data();
}

const user_stages& loop::stages() const
{
    static const user_stages none;
    return d_packets[0].stages ? *d_packets[0].stages : none;
}

void loop::acquire(int index)
{
    if (d_spare.empty())
        d_spare.push_back(std::make_unique<packet_state>());
    auto& state = *(d_states[index] = std::move(d_spare.back()));
    d_spare.pop_back();
    state.soft.start(plan(index).allocation);
    state.channel.clear();
    state.cancelled = {};
    for (int user = 0; user < plan(index).users; ++user)
        d_workers[0].decoder.start(plan(index).code(user), state.users[user]);
}

void loop::release(int index)
{
    if (d_states[index])
        d_spare.push_back(std::move(d_states[index]));
}

void loop::pass(std::span<const int> chosen, const std::function<bool(int)>& goes_on)
{
    // Each part fills the decoder's lanes. Threads take parts until none are left.
    d_parts.clear();
    for (size_t first = 0, last = 0; first < chosen.size(); first = last) {
        for (float load = 0; load < d_part_load && last < chosen.size(); ++last)
            load += d_progress[chosen[last]].load;
        d_parts.push_back(chosen.subspan(first, last - first));
    }
    const size_t round = d_threads > 1 ? d_parts.size() : 1;
    for (size_t first = 0; first < d_parts.size(); first += round) {
        const auto parts = std::span(d_parts).subspan(first, round);
        const std::span packets(parts.front().begin(), parts.back().end());
        for (const int index : packets)
            if (d_progress[index].passes == 0)
                acquire(index);

        std::atomic<size_t> taken = 0;
        const auto work = [&](worker& own) {
            for (size_t next; (next = taken++) < parts.size();)
                run_part(own, parts[next]);
        };
        std::vector<std::future<void>> others;
        for (int i = 1; i < std::min<int>(d_threads, parts.size()); ++i)
            others.push_back(std::async(std::launch::async, work, std::ref(d_workers[i])));
        work(d_workers[0]);
        for (auto& other : others)
            other.get();

        for (const int index : packets)
            if (!goes_on(index))
                release(index);
    }
}

void loop::run_part(worker& own, std::span<const int> part)
{
    for (auto rest = part; !rest.empty();) {
        const size_t size =
            stages().any() ? part.size() : equalizer::group_size(d_packets[rest[0]].grid);
        const auto group = rest.first(std::min(size, rest.size()));
        equalize(own, group);
        rest = rest.subspan(group.size());
    }
    own.decoder.flush();
    for (const int index : part)
        conclude(own, index);
}

/// Puts the decoders' soft bits into `llr_buffer` and, for a user's stage, their LLRs into
/// `feedback`.
equalizer_job loop::prepare(int index, float* llr_buffer, float* feedback)
{
    auto& state = *d_states[index];
    const packet& given = d_packets[index];
    if (d_progress[index].passes == 1 && !given.known_channel)
        state.channel.assign(given.channel, given.channel + given.grid.layout.channel_floats());
    equalizer_job job{given.grid, channel(index), &state.soft, llr_buffer};
    if (given.known_channel)
        job.hops = symbol_hops(plan(index).allocation);
    job.pass = d_progress[index].passes;
    job.feedback = feedback;
    job.decodable_error = decodable_errors(index);
    if (job.pass == 0)
        return job;

    const auto& planned = plan(index);
    // A polar word's feedback is all or nothing, and holds none of the last estimate.
    state.soft.has_estimate &= !planned.code(0).polar();
    for (int user = 0; user < planned.users; ++user) {
        auto& decoding = state.users[user];
        const bool fresh = !state.cancelled[user] && !d_progress[index].waiting[user];
        const auto& word = *planned.codewords[user];
        const int offset = planned.llr_offset(user);
        if (fresh)
            decoder::feed_back(word, decoding, feedback_form::soft_bits, llr_buffer + offset);
        if (feedback)
            decoder::feed_back(word, decoding, feedback_form::llrs, feedback + offset);
        if (d_progress[index].delivered == 1)
            std::ranges::fill(decoding.blocks, user_decoding::block_state{});
        state.cancelled[user] = decoding.decoded();
        for (int layer = 0; layer < planned.allocation.layers; ++layer)
            if (planned.user_of(layer) == user) {
                job.fresh[layer] = fresh;
                job.wanted[layer] = !state.cancelled[user];
            }
    }
    return job;
}

void loop::equalize(worker& own, std::span<const int> group)
{
    size_t floats = 0;
    for (const int index : group)
        floats += plan(index).llr_floats();
    own.llr_buffer.resize(std::max(floats, own.llr_buffer.size()));
    const user_stages& theirs = stages();
    own.feedback.resize(theirs.read_feedback ? floats : 0);
    own.jobs.clear();
    for (size_t at = 0; const int index : group) {
        own.jobs.push_back(prepare(index, &own.llr_buffer[at],
                                   theirs.read_feedback ? &own.feedback[at] : nullptr));
        at += plan(index).llr_floats();
    }
    if (theirs.any())
        make_room_for_stages(own);
    own.equalizer.take_prior(own.jobs);
    for (const int index : group)
        if (!d_states[index]->channel.empty() && d_progress[index].effort.estimates_again &&
            theirs.estimator.reads_builtin)
            estimate_again(own, index);
    if (theirs.estimator.call)
        theirs.estimator.call(own.pointers);
    own.equalizer.equalize(own.jobs, theirs.equalizer);
    for (const user_stage* stage : {&theirs.demapper, &theirs.observer})
        if (stage->call)
            stage->call(own.pointers);
    for (size_t i = 0; i < group.size(); ++i)
        queue_for_decoding(own, group[i], own.jobs[i]);
}

/// A hopeless user's soft symbols are unrelated to what it sent, and an estimate from them decays
/// to nothing. That would leave HARQ no LLRs, and the other user its interference. So a layer that
/// has lost much of the power that its pilots showed gets their estimate back.
void loop::estimate_again(worker& own, int index)
{
    // Shares from 0.25 to 0.7 deliver alike, and a sound estimate keeps more than this.
    constexpr float least_share = 0.5f;
    const packet& given = d_packets[index];
    const auto& layout = given.grid.layout;
    auto& state = *d_states[index];
    own.estimator.refine(given.grid, &state.soft, state.channel.data());

    for (int hop = 0; hop < layout.channel_floats(); hop += layout.hop_floats())
        for (int layer = 0; layer < plan(index).allocation.layers; ++layer) {
            const auto& pilots = header<channel_header>(given.channel + hop);
            auto& refined = header<channel_header>(&state.channel[hop]);
            float excess = 0;
            for (int antenna = 0; antenna < layout.antennas(); ++antenna)
                excess +=
                    refined.power[antenna][layer] - least_share * pilots.power[antenna][layer];
            for (int antenna = 0; excess < 0 && antenna < layout.antennas(); ++antenna) {
                const int first = hop + layout.channel(antenna, layer, 0);
                std::copy(given.channel + first,
                          given.channel + hop + layout.channel(antenna, layer, channel_terms),
                          &state.channel[first]);
                refined.power[antenna][layer] = pilots.power[antenna][layer];
            }
        }
}

void loop::make_room_for_stages(worker& own)
{
    point_to(own.jobs, own.pointers);
    if (stages().estimator.call) {
        const auto& grid = own.jobs[0].grid;
        const size_t each = grid.plan.allocation.symbols() * grid.layout.hop_floats();
        own.channels.resize(std::max(own.channels.size(), own.jobs.size() * each));
        for (size_t i = 0; i < own.jobs.size(); ++i)
            own.jobs[i].channel_room = &own.channels[i * each];
    }
}

per_layer<float> loop::decodable_errors(int index) const
{
    const auto& progress = d_progress[index];
    // Nobody waits twice in a row, and a user's stage may write any layer.
    if (!progress.effort.decodes_in_order || plan(index).users < 2 || progress.has_waiting_user() ||
        progress.passes >= improving_passes || stages().any())
        return {NAN, NAN};
    per_layer<float> errors;
    for (const int user : {0, 1}) {
        // The SINR does not show what earlier transmissions add, and a repeat needs no decoding.
        const auto& harq = d_packets[index].users[user].harq;
        errors[user] = harq.delivered ? INFINITY
                       : harq.earlier
                           ? NAN
                           : decodable_error(*plan(index).codewords[user], progress.passes);
    }
    return errors;
}

int loop::turbo_iterations(int index, const equalizer_job& job, int user) const
{
    // The SINR does not show what earlier transmissions add.
    if (!d_progress[index].effort.fits_iterations || d_packets[index].users[user].harq.earlier)
        return d_turbo_iterations;
    const auto& planned = plan(index);
    const auto& where = planned.allocation;
    float error = INFINITY;
    for (int layer = 0; layer < where.layers; ++layer)
        if (planned.user_of(layer) == user)
            error = std::min(error, job.soft->mean_error(where, layer));
    auto next = where.layers > 1 ? prospect::refinement : prospect::same_input;
    if (where.layers > 1 && job.wanted[0] && job.wanted[1] && job.pass < improving_passes)
        next = prospect::cancellation;
    return iterations_for(*planned.codewords[user], error, next, job.pass, d_turbo_iterations);
}

void loop::queue_for_decoding(worker& own, int index, const equalizer_job& job)
{
    const auto& planned = plan(index);
    d_progress[index].waiting = job.waits;
    for (int user = 0; user < planned.users; ++user) {
        if (job.waits[user])
            continue;
        const user_port& port = d_packets[index].users[user];
        own.decoder.add(*planned.codewords[user], job.llr_buffer + planned.llr_offset(user),
                        port.harq, d_states[index]->users[user],
                        turbo_iterations(index, job, user));
        if (port.scores && job.wanted[user])
            count_coded_errors(index, user, job.llr_buffer + planned.llr_offset(user));
        if (port.report->status == status::delivered || !job.wanted[user])
            continue;
        const int layers = planned.allocation.layers / planned.users;
        port.report->evm =
            std::sqrt((job.squared_evm[user] + job.squared_evm[user + layers - 1]) / 2);
    }
}

void loop::conclude(worker& own, int index)
{
    const auto& planned = plan(index);
    auto& progress = d_progress[index];
    ++progress.passes;
    int blocks_decoded = 0;
    bool has_soft_output = false;
    for (int user = 0; user < planned.users; ++user) {
        const auto& decoding = d_states[index]->users[user];
        for (const auto& block : decoding.blocks) {
            blocks_decoded += block.decoded;
            has_soft_output |= !block.decoded && block.llr_step > 0;
        }
        const user_port& port = d_packets[index].users[user];
        port.report->passes = progress.passes;
        const bool was_open = port.report->status != status::delivered;
        if (was_open && port.control)
            *port.control = decoding.control;
        if (decoding.end_pass(planned.code(user), *port.report, port.payload)) {
            progress.delivered += 1.0f / planned.users;
            measure_evm(own, index, user);
        }
        if (was_open && port.scores)
            count_payload_errors(index, user);
    }
    progress.stalled = !has_soft_output && !progress.has_waiting_user() &&
                       blocks_decoded == progress.blocks_decoded;
    progress.blocks_decoded = blocks_decoded;
}

void loop::count_coded_errors(int index, int user, const float* llr_buffer)
{
    const user_port& port = d_packets[index].users[user];
    auto& sent = d_states[index]->sent[user];
    if (d_progress[index].passes == 0)
        sent.encode(plan(index), user, port.sent);
    const int errors = sent.count_errors(llr_buffer);
    for (int pass = d_progress[index].passes; pass < max_passes; ++pass)
        port.scores[pass].coded_errors = errors;
}

void loop::count_payload_errors(int index, int user)
{
    const user_port& port = d_packets[index].users[user];
    const int errors =
        differing_bits(port.sent, port.payload, plan(index).code(user).payload_bytes());
    for (int pass = d_progress[index].passes - 1; pass < max_passes; ++pass) {
        port.scores[pass].payload_errors = errors;
        port.scores[pass].crc_ok = port.report->status == status::delivered;
    }
}

/// Replaces a delivered user's distance from the nearest points by that from the sent ones.
void loop::measure_evm(worker& own, int index, int user)
{
    const auto& planned = plan(index);
    const auto& where = planned.allocation;
    float& evm = d_packets[index].users[user].report->evm;
    if (nearest_is_sent(planned.bits_per_symbol(user), evm * evm))
        return;
    auto& state = *d_states[index];
    own.llr_buffer.resize(std::max<size_t>(planned.llr_floats(), own.llr_buffer.size()));
    own.sent.reshape(1, where.subcarriers);
    decoder::feed_back(*planned.codewords[user], state.users[user], feedback_form::soft_bits,
                       &own.llr_buffer[planned.llr_offset(user)]);
    float sum = 0, symbols = 0;
    for (int layer = 0; layer < where.layers; ++layer)
        for (int i = 0; planned.user_of(layer) == user && i < planned.data_count(layer); ++i) {
            map_soft(planned.format(layer, i), &own.llr_buffer[planned.llr_offset(layer, i)],
                     own.sent[0]);
            sum += dsp::blend(1, state.soft.estimate[layer * where.data_count() + i], -1,
                              own.sent[0], where.subcarriers, own.sent[0]);
            ++symbols;
        }
    evm = std::sqrt(sum / symbols);
}

void loop::shed(int index)
{
    release(index);
    for (int user = 0; user < plan(index).users; ++user)
        if (auto& outcome = *d_packets[index].users[user].report; outcome.status == status::failed)
            outcome.status = status::shed;
}

} // namespace gr::blindrx::receiver
