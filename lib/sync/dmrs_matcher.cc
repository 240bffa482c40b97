#include "sync/dmrs_matcher.h"

#include "sync/share_evidence.h"

#include <algorithm>
#include <numeric>

namespace gr::blindrx::sync
{

using namespace dsp;
using namespace phy;

namespace
{

/// Profiles have this many taps a subcarrier, so that a path between two loses little.
constexpr int oversampling = 2;

float diversity_of(const std::vector<std::vector<sample>>& spectra, int first, int count)
{
    if (spectra.size() == 1)
        return 1;
    double trace = 0, squares = 0;
    for (const auto& whole : spectra) {
        const auto one = std::span(whole).subspan(first, count);
        trace += energy(one);
        for (const auto& other : spectra)
            squares += std::norm(std::complex<double>(correlate(one, &other[first])));
    }
    return squares > 0 ? trace * trace / squares : 1;
}

/// Taps to either side of a pilot's own that count as its.
int reach_of(const lte::grant& user)
{
    return oversampling * user.subcarriers() / lte::cyclic_shifts / 2;
}

} // namespace

dmrs_matcher::dmrs_matcher(const lte::schedule& schedule, int spare)
    : d_schedule(schedule), d_spare(spare), d_advance(schedule.carrier().prefix_length(1) / 3),
      d_analysis(single_fft::forward, schedule.carrier().fft_size)
{
}

dmrs_matcher::symbol dmrs_matcher::receive(const sync_input& input, int64_t start, double offset,
                                           std::optional<int> only)
{
    const auto& band = d_schedule.carrier();
    const int size = band.fft_size, count = band.subcarriers + 2 * d_spare;
    // The offset's phase runs on from symbol to symbol, but that of the subcarriers starts anew.
    const double phase = -std::remainder(offset * start / size, 1);
    const double lowest = offset + band.first_subcarrier - d_spare + 0.5;
    symbol received;
    received.spectra.reserve(input.antennas());
    for (int antenna = only.value_or(0), last = only.value_or(input.antennas() - 1);
         antenna <= last; ++antenna) {
        rotate(input.at(antenna, start - d_advance, size), phase, -lowest / size, d_analysis.in());
        const auto bins = d_analysis.run();
        auto& spectrum = received.spectra.emplace_back(count);
        for (int done = 0; done < count; done += size)
            std::copy_n(bins.begin(), std::min(size, count - done), &spectrum[done]);
    }
    return received;
}

const dmrs_matcher::symbol::profile& dmrs_matcher::profile(symbol& received, const pilots& wanted,
                                                           int shift)
{
    const auto pilot = d_schedule.pilot(wanted.subframe, wanted.slot, wanted.group[0]);
    const int first = d_spare + shift + d_schedule.first_subcarrier(wanted.group[0], wanted.slot);
    const uint64_t base_key = pilot.length << 8 | pilot.group << 1 | pilot.sequence;
    const auto [entry, is_new] = received.profiles.try_emplace(base_key << 16 | first);
    auto& made = entry->second;
    if (!is_new)
        return made;

    auto& base = d_bases[base_key];
    if (base.empty()) {
        base = *pilot.base();
        for (sample& value : base)
            value = std::conj(value);
        rotate(base, 0, double(d_advance) / d_analysis.size(), base.data());
    }
    auto& synthesis =
        d_synthesis.try_emplace(pilot.length, single_fft::inverse, oversampling * pilot.length)
            .first->second;
    made.power.resize(synthesis.size());
    made.taps.reserve(received.keeps_taps * received.spectra.size() * synthesis.size());
    for (const auto& spectrum : received.spectra) {
        multiply(base, &spectrum[first], synthesis.in());
        const auto taps = synthesis.run();
        add_power(taps, made.power.data());
        if (received.keeps_taps)
            made.taps.insert(made.taps.end(), taps.begin(), taps.end());
    }
    made.total = std::reduce(made.power.begin(), made.power.end());
    made.diversity = diversity_of(received.spectra, first, pilot.length);
    ++d_transforms;
    return made;
}

int dmrs_matcher::tap_of(const pilots& wanted, const lte::grant& user) const
{
    const int shift = d_schedule.pilot(wanted.subframe, wanted.slot, user).shift;
    return wrap(-shift, lte::cyclic_shifts) * 2 * reach_of(user);
}

dmrs_matcher::match dmrs_matcher::test(symbol& received, const pilots& wanted, int shift)
{
    const auto& delays = profile(received, wanted, shift);
    const int taps = std::ssize(delays.power), reach = reach_of(wanted.group[0]);
    float inside = 0, moment = 0, spread = 0;
    for (const auto& user : wanted.group)
        for (int delay = -reach, centre = tap_of(wanted, user); delay <= reach; ++delay) {
            const float power = delays.power[centre + delay + (centre + delay < 0 ? taps : 0)];
            inside += power;
            moment += power * delay;
            spread += power * delay * delay;
        }
    if (!(inside > 0 && std::isfinite(delays.total + spread)))
        return {};
    const float expected = wanted.group.size() * (2.0f * reach + 1) / taps;
    return {share_evidence(inside / delays.total, expected) * taps / oversampling *
                delays.diversity,
            (inside - spread / (2 * reach * reach)) / taps,
            moment / inside * d_analysis.size() / taps, inside / delays.total};
}

double dmrs_matcher::phase_rotation(symbol& first, symbol& second, int64_t subframe,
                                    lte::grant_group group)
{
    const pilots early{subframe, 0, group}, late{subframe, 1, group};
    const auto &before = profile(first, early, 0).taps, &after = profile(second, late, 0).taps;
    const int taps = oversampling * group[0].subcarriers(), reach = reach_of(group[0]);
    std::complex<double> product = 0;
    for (const auto& user : group) {
        const int from = tap_of(early, user), to = tap_of(late, user);
        for (size_t antenna = 0; antenna < before.size(); antenna += taps)
            for (int delay = -reach; delay <= reach; ++delay)
                product += std::conj(before[antenna + wrap(from + delay, taps)]) *
                           after[antenna + wrap(to + delay, taps)];
    }
    return std::arg(product) / (2 * std::numbers::pi);
}

} // namespace gr::blindrx::sync
