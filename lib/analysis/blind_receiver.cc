#include "analysis/blind_receiver.h"

#include "analysis/phantoms.h"
#include "analysis/reference.h"

#include "dsp/samples.h"

#include <future>
#include <utility>

namespace gr::blindrx::analysis
{

using namespace phy;
using receiver::status;

namespace
{

constexpr int round_trip = link::harq_processes;
constexpr int longest_hold = (trellis_test::most_transmissions - 1) * round_trip;
/// The share of a subframe's errors that is corrected. Devices differ in both, so it is small: a
/// clock that is 20 ppm off then lags by 0.4 microseconds.
constexpr double least_timing_gain = 0.05, least_offset_gain = 0.1;
/// Log odds at which sequence hopping is taken to be the opposite, and at which it is no longer
/// tested. One wide allocation that can be decoded gives a hundred or more.
constexpr float refuting_odds = 30, confirming_odds = -1000;

} // namespace

blind_receiver::blind_receiver(format_search search, int antennas, const options& chosen)
    : d_search(std::move(search)), d_antennas(antennas), d_options(chosen),
      d_carrier(d_search.cell()->carrier()), d_demodulator(d_carrier, antennas),
      d_detector(d_search.settings(), antennas), d_equalizer(antennas),
      d_samples(antennas * d_carrier.packet_samples())
{
}

void blind_receiver::set_timing(const cell_timing& timing)
{
    require(timing.subframe >= 0, "subframes count from 0");
    for (; !d_held.empty(); d_held.pop_front())
        if (d_held.front().arrival.start < d_heard)
            release(d_held.front());
    d_timing = timing;
    d_next_arrival = arrival_after(0);
    d_next.reset();
    d_searched = timing.subframe;
    d_followed = d_gap = d_doubtful = 0;
}

void blind_receiver::step(const sync::sync_input& input)
{
    const int length = d_carrier.packet_samples();
    require(input.reaches(d_next_arrival.start + length), "the subframe's samples are not there");
    subframe own = d_next ? std::move(*d_next) : receive(input, d_next_arrival, tests_hopping());
    d_next.reset();
    if (tests_hopping())
        d_other_hopping_odds += own.pilots.other_hopping_odds;
    d_next_arrival = arrival_after(1);
    std::future<subframe> next;
    if (!own.pilots.by_slot[0].empty() && input.reaches(d_next_arrival.start + length))
        next = std::async(std::launch::async, &blind_receiver::receive, this, std::cref(input),
                          d_next_arrival, tests_hopping());
    ++d_doubtful;
    ++d_gap;
    examine(std::move(own));
    d_timing.start += length;
    ++d_timing.subframe;
    for (; !d_held.empty() && is_decided(d_held.front()); d_held.pop_front())
        release(d_held.front());
    if (next.valid())
        d_next = next.get();
}

void blind_receiver::commit()
{
    d_doubtful = 0;
    if (!d_held.empty())
        d_heard = d_held.back().arrival.start + d_carrier.packet_samples();
}

int blind_receiver::follow(const sync::sync_input& input, int patience)
{
    const int length = d_carrier.packet_samples();
    if (d_doubtful >= patience) {
        commit();
        d_searched = d_timing.subframe;
    }
    for (; d_doubtful < patience; step(input)) {
        if (const int64_t start = d_next_arrival.start;
            input.is_beyond(start + length / 2) || !input.reaches(start + length))
            break;
        if (!d_next)
            d_next = receive(input, d_next_arrival, tests_hopping());
        d_is_hopping_refuted =
            tests_hopping() &&
            d_other_hopping_odds + d_next->pilots.other_hopping_odds > refuting_odds;
        if (d_is_hopping_refuted) {
            commit();
            break;
        }
    }
    return d_doubtful;
}

bool blind_receiver::tests_hopping() const
{
    return d_options.tests_hopping && d_other_hopping_odds > confirming_odds;
}

/// A block or a format proves the timing. Pilots do not, as they also match at wrong timings. Clear
/// constellations in two subframes in a row do, since under a wrong subframe number only one in
/// twelve has them; but only shortly after a search, and not once blocks have decoded.
bool blind_receiver::proves_timing(const subframe& own)
{
    constexpr int longest_unsearched = 50;
    bool is_clear = false;
    for (const auto& group : own.groups)
        for (const detection& each : group) {
            if (each.known != detection::allocation) {
                d_searched.reset();
                return true;
            }
            is_clear |= each.symbols.is_clear();
        }
    return is_clear && std::exchange(d_clear, d_timing.subframe) == d_timing.subframe - 1 &&
           d_searched && d_timing.subframe - *d_searched < longest_unsearched;
}

sync::arrival blind_receiver::arrival_after(int subframes) const
{
    return {uint64_t(d_timing.subframe + subframes),
            std::llround(d_timing.start) + subframes * d_carrier.packet_samples(),
            d_timing.freq_offset};
}

blind_receiver::subframe blind_receiver::receive(const sync::sync_input& input,
                                                 sync::arrival expected, bool tests_hopping)
{
    const int length = d_carrier.packet_samples();
    subframe made{
        expected, aligned_vector<float>(grid_layout(d_carrier, d_antennas).grid_floats()), {}, {}};
    if (!input.holds(expected.start))
        return made;
    std::vector<const sample*> antennas;
    for (int antenna = 0; antenna < d_antennas; ++antenna) {
        dsp::rotate(input.at(antenna, expected.start, length), 0,
                    -expected.freq_offset / d_carrier.sample_rate(), &d_samples[antenna * length]);
        antennas.push_back(&d_samples[antenna * length]);
    }
    d_demodulator.add(expected.packet, antennas, made.grid.data());
    d_demodulator.flush();
    made.pilots =
        d_detector.scan(made.grid.data(), static_cast<int64_t>(expected.packet), tests_hopping);
    return made;
}

void blind_receiver::examine(subframe received)
{
    subframe& own = d_held.emplace_back(std::move(received));
    d_detector.detect(std::move(own.pilots), d_timing.subframe,
                      std::bind_front(&blind_receiver::take, this, std::ref(own)));
    std::ranges::sort(own.groups, {}, [](const auto& group) { return group[0].grant.prb_start; });
    drop_phantoms(own.groups);
    if (own.groups.empty())
        return d_held.pop_back();
    track(own);
    d_gap = 0;
    if (proves_timing(own))
        commit();
}

std::optional<size_t> blind_receiver::take(subframe& own,
                                           std::span<const detected_allocation> rivals)
{
    auto best = d_equalizer.choose(*d_search.cell(), own.grid.data(), rivals);
    if (!best)
        return {};
    auto& group = own.groups.emplace_back();
    for (int user = 0; user < std::ssize(best->grants); ++user)
        group.emplace_back(best->grants[user], std::move(best->symbols[user]),
                           d_equalizer.pilot_estimate_of(user));
    identify(own, group);
    if (group.size() > 1 && is_leakage(group[1], group[0]))
        group.pop_back();
    return best->index;
}

/// The stronger user comes first. Once either is decoded, the other is sought without it.
void blind_receiver::identify(subframe& own, std::vector<detection>& group)
{
    hypothesis_space space{};
    for (auto& held : d_held) {
        const int64_t age = d_timing.subframe - static_cast<int64_t>(held.arrival.packet);
        if (age <= 0 || age % round_trip || age > longest_hold)
            continue;
        for (auto& others : held.groups)
            for (detection& each : others)
                if (each.known != detection::block)
                    space.earlier[age / round_trip - 1].push_back(&each);
    }
    const auto search = [&](int user) {
        std::vector<uint16_t> busy;
        for (const auto& others : own.groups)
            for (const detection& each : others)
                if (each.known != detection::allocation && &each != &group[user])
                    busy.push_back(each.grant.rnti);
        space.latest = &group[user];
        return d_search.identify(space, busy);
    };
    for (int user = 0; user < std::ssize(group); ++user) {
        const auto* decoded = search(user);
        if (!decoded || group.size() == 1)
            continue;
        const int other = 1 - user;
        d_equalizer.cancel(user, decoded->plan, decoded->sent);
        const lte::grant& was = group[other].grant;
        group[other] = {{.subframe = was.subframe,
                         .first_subframe = was.subframe,
                         .prb_start = was.prb_start,
                         .prb_count = was.prb_count,
                         .dci_cyclic_shift = was.dci_cyclic_shift},
                        d_equalizer.symbols(other),
                        group[other].pilots};
        search(other);
        break;
    }
}

void blind_receiver::track(const subframe& own)
{
    double delay = 0, rotation = 0, weights = 0;
    for (const auto& group : own.groups)
        for (const detection& each : group) {
            // Strong users count alike, and weak ones by their SNR.
            const double weight = 1 / (1 + std::pow(10, 1 - each.pilots.snr_db / 10));
            delay += weight * (each.pilots.delay - path_delay);
            rotation += weight * (each.pilots.rotation + each.symbols.rotation());
            weights += weight;
        }
    // The clock drifts on through a silence, so the gain grows with it.
    const double settling = 1.0 / ++d_followed;
    const double timing_gain = std::clamp(least_timing_gain * d_gap, settling, 1.0);
    const double late = delay / weights * d_carrier.sample_rate();
    d_timing.start += timing_gain * (own.arrival.start + late - d_timing.start);
    const double offset =
        own.arrival.freq_offset + rotation / weights / receiver::rotation_per_hertz;
    d_timing.freq_offset += std::max(least_offset_gain, settling) * (offset - d_timing.freq_offset);
}

bool blind_receiver::is_decided(const subframe& own) const
{
    if (own.arrival.start >= d_heard)
        return false;
    return d_search.devices().empty() ||
           d_timing.subframe - static_cast<int64_t>(own.arrival.packet) > longest_hold ||
           std::ranges::all_of(own.groups, [](const auto& group) {
               return std::ranges::count(group, detection::block, &detection::known) ==
                      std::ssize(group);
           });
}

void blind_receiver::release(const subframe& own)
{
    for (const auto& group : own.groups) {
        std::vector<lte::grant> grants;
        for (const detection& each : group) {
            grants.push_back(each.grant);
            const float rotation = each.pilots.rotation + each.symbols.rotation();
            auto& made = d_done.emplace_back(found_transmission{
                {.grant = each.grant,
                 .cell_id = d_search.cell()->cell_id(),
                 .report = {.packet = own.arrival.packet, .snr_db = each.pilots.snr_db},
                 .sample = own.arrival.start,
                 .freq_offset = own.arrival.freq_offset + rotation / receiver::rotation_per_hertz,
                 .is_detected = true}});
            if (each.known == detection::allocation)
                made.report.evm = each.symbols.evm();
            if (d_options.keeps_symbols)
                made.equalized = each.symbols.symbols();
        }
        if (std::ranges::none_of(grants, &lte::grant::tbs))
            continue;
        if (d_receiver_cell != d_search.cell()) {
            flush();
            d_receiver_cell = d_search.cell();
            d_receiver.emplace(d_receiver_cell, d_antennas, d_options.policy,
                               d_options.turbo_iterations);
        }
        for (size_t left = grants.size(); left > 0; --left)
            d_decoding.push_back(d_done.size() - left);
        d_receiver->add(own.grid.data(), own.arrival, grants);
    }
    if (d_receiver && d_receiver->is_full())
        flush();
}

void blind_receiver::flush()
{
    if (!d_receiver)
        return;
    auto index = d_decoding.begin();
    for (auto& decoded : d_receiver->flush()) {
        found_transmission& own = d_done[*index++];
        // Zeros are a codeword of every size, so without a table they are no block.
        const bool is_zeros =
            !decoded.payload.empty() && std::ranges::none_of(decoded.payload, std::identity());
        if (is_zeros)
            own.grant.tbs = 0;
        if (decoded.report.status == status::absent || !own.grant.tbs)
            continue;
        own.report = decoded.report;
        own.payload = std::move(decoded.payload);
        own.control = decoded.control;
    }
    d_decoding.clear();
}

std::vector<found_transmission> blind_receiver::collect(bool all)
{
    for (; all && !d_held.empty(); d_held.pop_front())
        release(d_held.front());
    flush();
    for (auto& each : d_done)
        if (d_options.keeps_symbols)
            each.symbols = reference_symbols(*d_search.cell(), each, each.equalized);
    return std::exchange(d_done, {});
}

} // namespace gr::blindrx::analysis
