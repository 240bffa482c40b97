#include <gnuradio/blindrx/waveform/lte_sync_pilots.h>

#include <algorithm>
#include <numeric>

namespace gr::blindrx::waveform
{

namespace
{

/// Profiles have this many taps a subcarrier, so that a path between two loses little.
constexpr int oversampling = 2;

/// The exponent, for one dimension, of the chance that noise puts `share` of its energy where it
/// puts `expected` on average: the tail of the beta distribution.
float surprise(float share, float expected)
{
    if (!(share > expected))
        return 0;
    share = std::min(share, 0.99f);
    return expected * std::log(expected / share) +
           (1 - expected) * std::log((1 - expected) / (1 - share));
}

float diversity_of(const std::vector<std::vector<sample>>& spectra)
{
    double trace = 0, squares = 0;
    for (const auto& one : spectra) {
        trace += energy(one);
        for (const auto& other : spectra)
            squares += std::norm(std::complex<double>(correlate(one, other.data())));
    }
    return squares > 0 ? trace * trace / squares : 1;
}

} // namespace

pilot_matcher::pilot_matcher(const link& link, int spare)
    : d_link(link), d_spare(spare), d_advance(link.prefix_length(1) / 3),
      d_reach(oversampling * link.subcarriers() / cyclic_shifts / 2),
      d_analysis(single_fft::forward, link.fft_size()),
      d_synthesis(single_fft::inverse, oversampling * link.subcarriers()),
      d_places(2 * link.period())
{
    std::vector<sample> pilot(link.subcarriers());
    for (int slot = 0; slot < std::ssize(d_places); ++slot) {
        for (int layer = 0; layer < link.layers(); ++layer) {
            from_row(link.pilot(slot / 2, layer, slot % 2), link.subcarriers(), pilot.data());
            d_places[slot].push_back(locate(pilot));
        }
    }
    for (auto& base : d_bases)
        rotate(base, 0, static_cast<double>(d_advance) / link.fft_size(), base.data());
}

pilot_matcher::place pilot_matcher::locate(const std::vector<sample>& pilot)
{
    for (int base = 0; base < std::ssize(d_bases); ++base) {
        multiply(pilot, d_bases[base].data(), d_synthesis.in());
        const auto taps = d_synthesis.run();
        for (int tap = 0; tap < std::ssize(taps); tap += 2 * d_reach)
            if (taps[tap].real() > 0.99f * pilot.size())
                return {base, tap};
    }
    d_bases.push_back(pilot);
    for (sample& value : d_bases.back())
        value = std::conj(value);
    return {static_cast<int>(d_bases.size()) - 1, 0};
}

pilot_matcher::symbol pilot_matcher::receive(const sync_input& input, int64_t start, double offset)
{
    const int size = d_link.fft_size(), count = d_link.subcarriers() + 2 * d_spare;
    // The offset's phase runs on from symbol to symbol, but that of the subcarriers starts anew.
    const double phase = -std::remainder(offset * start / size, 1);
    const double lowest = offset + d_link.spec().first_subcarrier - d_spare + 0.5;
    symbol received;
    for (int antenna = 0; antenna < input.antennas(); ++antenna) {
        rotate(input.at(antenna, start - d_advance, size), phase, -lowest / size, d_analysis.in());
        const auto bins = d_analysis.run();
        auto& spectrum = received.spectra.emplace_back(count);
        for (int done = 0; done < count; done += size)
            std::copy_n(bins.begin(), std::min(size, count - done), &spectrum[done]);
    }
    received.diversity = diversity_of(received.spectra);
    return received;
}

const pilot_matcher::symbol::profile& pilot_matcher::profile(symbol& received, int base, int shift)
{
    const auto [entry, is_new] = received.profiles.try_emplace({shift, base});
    auto& made = entry->second;
    if (is_new) {
        made.power.resize(d_synthesis.size());
        for (const auto& spectrum : received.spectra) {
            multiply(d_bases[base], &spectrum[d_spare + shift], d_synthesis.in());
            const auto taps = d_synthesis.run();
            made.taps.emplace_back(taps.begin(), taps.end());
            add_power(taps, made.power.data());
        }
        made.total = std::reduce(made.power.begin(), made.power.end());
    }
    return made;
}

pilot_matcher::match pilot_matcher::test(symbol& received, int slot, int shift)
{
    const int taps = d_synthesis.size();
    float inside = 0, moment = 0, spread = 0, total = 0;
    for (const auto [base, centre] : d_places[wrap(slot, std::ssize(d_places))]) {
        const auto& delays = profile(received, base, shift);
        for (int delay = -d_reach; delay <= d_reach; ++delay) {
            const float power = delays.power[centre + delay + (centre + delay < 0 ? taps : 0)];
            inside += power;
            moment += power * delay;
            spread += power * delay * delay;
        }
        total = delays.total;
    }
    if (!(inside > 0 && std::isfinite(total + spread)))
        return {};
    const float expected = d_link.layers() * (2.0f * d_reach + 1) / taps;
    return {surprise(inside / total, expected) * d_link.subcarriers() * received.diversity,
            (inside - spread / (2 * d_reach * d_reach)) / taps,
            moment / inside * d_link.fft_size() / taps};
}

double pilot_matcher::turn(symbol& first, symbol& second, int packet)
{
    const int taps = d_synthesis.size();
    std::complex<double> product = 0;
    for (int layer = 0; layer < d_link.layers(); ++layer) {
        const place early = d_places[2 * packet][layer], late = d_places[2 * packet + 1][layer];
        const auto& before = profile(first, early.base, 0).taps;
        const auto& after = profile(second, late.base, 0).taps;
        for (size_t antenna = 0; antenna < before.size(); ++antenna)
            for (int delay = -d_reach; delay <= d_reach; ++delay)
                product += std::conj(before[antenna][wrap(early.tap + delay, taps)]) *
                           after[antenna][wrap(late.tap + delay, taps)];
    }
    return std::arg(product) / (2 * std::numbers::pi);
}

} // namespace gr::blindrx::waveform
