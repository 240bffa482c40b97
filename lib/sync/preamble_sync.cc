#include "sync/preamble_sync.h"

#include "phy/paper/preamble.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace gr::blindrx::sync
{

using namespace dsp;
using namespace phy;

namespace
{

constexpr int cells_per_symbol = 8;
/// A candidate is the highest within this many cells to either side.
constexpr int peak_cells = 4;
constexpr int batch_cells = 32;
/// A candidate's timing metric (the squared correlation coefficient), times the products summed.
/// Noise has 1 on average.
constexpr float least_timing_metric = 8;
/// Noise matches 0.11 for each layer and a clean preamble 1 or more. By layers, the least match:
/// noise on one antenna reaches it less than once in 10^11 tries.
constexpr std::array<float, max_layers> least_match{0.5f, 0.68f};
/// The share of its subcarriers that a preamble fills in effect. Fading leaves a half.
constexpr float least_breadth = 0.2f;
/// A path counts as the first from this share of the strongest on. Sidelobes have 0.05.
constexpr float least_path = 0.25f;

} // namespace

preamble_sync::preamble_sync(const link::sptr& link, int antennas, double max_offset)
    : synchronizer(link->carrier(), antennas, max_offset,
                   link->packet_samples() + 6 * link->fft_size()),
      d_link(link), d_size(link->fft_size()), d_cell(d_size / cells_per_symbol),
      d_delay_window(d_size * 7 / 64), d_position(-d_size / 2),
      d_analysis(single_fft::forward, d_size), d_synthesis(single_fft::inverse, d_size),
      d_spectra(antennas, aligned_vector<sample>(2 * d_size)), d_repeats(2 * d_size),
      d_profile(d_size + d_delay_window)
{
    for (int layer = 0; layer < link->layers(); ++layer) {
        d_templates.push_back(preamble_spectrum(*link, layer));
        for (sample& value : d_templates.back())
            value = std::conj(value);
    }
}

std::optional<arrival> preamble_sync::next()
{
    while (!d_waiting) {
        d_input.release(d_position - d_size);
        const auto where = next_candidate();
        if (!where)
            return {};
        d_waiting = confirm(*where);
        if (d_waiting) {
            // Data repeat by chance more often than noise, but far less well than a preamble.
            d_packet_end = d_waiting->start + d_link->packet_samples();
            d_least_inside = where->timing_metric / 4;
        }
    }
    if (!d_input.reaches(d_waiting->start + d_link->packet_samples()))
        return {};
    // The search goes on inside the packet: an overflow may have cut it short.
    d_position = d_waiting->start / d_cell * d_cell;
    return std::exchange(d_waiting, {});
}

std::optional<preamble_sync::candidate> preamble_sync::next_candidate()
{
    constexpr int margin = 2 * peak_cells + cells_per_symbol - 1;
    std::array<sample, batch_cells + margin> products;
    std::array<float, batch_cells + margin> energies, timing_metric;
    std::array<const sample*, max_antennas> antennas{};
    const float least = least_timing_metric / (d_size * d_input.antennas());

    while (!d_input.is_beyond(d_position + d_size)) {
        const int64_t first = d_position - peak_cells * d_cell;
        // One cell more than these tests read, which `refine` may.
        const int64_t ready = (d_input.end() - first - d_size) / d_cell - margin - 1;
        const int count = std::min<int64_t>(batch_cells, ready);
        if (count <= 0)
            break;
        for (int antenna = 0; antenna < d_input.antennas(); ++antenna)
            antennas[antenna] = d_input.at(antenna, first, 0).data();
        correlate_cells(std::span(antennas).first(d_input.antennas()), d_cell, d_size,
                        std::span(products).first(count + margin), energies.data());
        for (int i = 0; i < count + 2 * peak_cells; ++i) {
            products[i] = std::reduce(&products[i], &products[i] + cells_per_symbol);
            const float total = std::reduce(&energies[i], &energies[i] + cells_per_symbol);
            timing_metric[i] = total > 0 ? std::norm(products[i] / total) : 0;
        }
        for (int i = peak_cells; i < count + peak_cells; ++i) {
            d_position += d_cell;
            const float* here = &timing_metric[i];
            if (*here > least && (d_position + d_size > d_packet_end || *here > d_least_inside) &&
                std::max_element(here - peak_cells, here + peak_cells + 1) == here)
                return candidate{d_position - d_cell, cycles(products[i]), *here};
        }
    }
    return {};
}

std::optional<arrival> preamble_sync::confirm(candidate where)
{
    analyze(where);
    // Whole subcarriers are tried outwards from the last burst's offset, which is nearly always it.
    const int likeliest = std::lround(d_last_offset - where.fraction);
    for (int step = 0; step <= 4 * (d_max_offset + 1); ++step) {
        const int shift = likeliest + (step % 2 ? step / 2 + 1 : -step / 2);
        if (std::abs(shift + where.fraction) > d_max_offset + 0.1)
            continue;
        if (const auto delay = match(shift)) {
            // Candidates lie in the prefix, give or take half a symbol.
            const int earliest = preamble_prefix(*d_link) / 2 - d_size / 2;
            const int64_t symbol = where.position + earliest + wrap(*delay - earliest, d_size);
            d_last_offset = refine(symbol, shift + where.fraction);
            return arrival{d_found++, symbol + 2 * d_size,
                           d_last_offset * d_link->sample_rate() / d_size};
        }
    }
    return {};
}

/// Transforms the sum of the two symbols.
void preamble_sync::analyze(candidate where)
{
    for (int antenna = 0; antenna < d_input.antennas(); ++antenna) {
        rotate(d_input.at(antenna, where.position, 2 * d_size), 0, -where.fraction / d_size,
               d_repeats.data());
        std::transform(&d_repeats[0], &d_repeats[d_size], &d_repeats[d_size], d_analysis.in(),
                       std::plus());
        const auto spectrum = d_analysis.run();
        std::ranges::copy(spectrum, std::ranges::copy(spectrum, d_spectra[antenna].begin()).out);
    }
}

/// The first path's delay, if the preamble is there when moved up by `shift` subcarriers.
std::optional<int> preamble_sync::match(int shift)
{
    std::ranges::fill(d_profile, 0);
    for (const auto& spectrum : d_spectra) {
        for (const auto& values : d_templates) {
            multiply(values, &spectrum[wrap(shift, d_size)], d_synthesis.in());
            add_power(d_synthesis.run(), d_profile.data());
        }
    }
    std::copy_n(d_profile.begin(), d_delay_window, &d_profile[d_size]);

    float inside = std::reduce(&d_profile[0], &d_profile[d_delay_window]), most = 0, total = 0;
    int best = 0;
    for (int delay = 0; delay < d_size; ++delay) {
        if (inside > most)
            most = inside, best = delay;
        inside += d_profile[delay + d_delay_window] - d_profile[delay];
        total += d_profile[delay];
    }
    const int layers = d_link->layers();
    if (most > least_match[layers - 1] * total / layers && is_broadband(shift))
        return first_path(best);
    return {};
}

/// A few strong subcarriers, such as what is left of a tone, match one delay window too easily.
bool preamble_sync::is_broadband(int shift) const
{
    double sum = 0, squares = 0;
    int count = 0;
    for (int bin = 0; bin < d_size; ++bin) {
        if (d_templates[0][bin] == sample())
            continue;
        double power = 0;
        for (const auto& spectrum : d_spectra)
            power += std::norm(spectrum[wrap(shift, d_size) + bin]);
        sum += power, squares += power * power, ++count;
    }
    return sum * sum > least_breadth * count * squares;
}

int preamble_sync::first_path(int window_start) const
{
    const auto window = std::span(d_profile).subspan(window_start, d_delay_window);
    const float least = least_path * std::ranges::max(window);
    auto path = std::ranges::find_if(window, [&](float power) { return power >= least; });
    // Up the pulse's flank to its top, but no further: the next paths may follow without a dip.
    for (int step = 0; step < d_size / 128 && path + 1 < window.end() && path[1] > *path; ++step)
        ++path;
    return window_start + (path - window.begin());
}

/// The frequency offset again, from just the samples that repeat.
double preamble_sync::refine(int64_t symbol_start, double offset) const
{
    const int early = preamble_prefix(*d_link) / 2;
    sample product = 0;
    for (int antenna = 0; antenna < d_input.antennas(); ++antenna) {
        const auto both = d_input.at(antenna, symbol_start - early, early + 2 * d_size);
        product += correlate(both.first(early + d_size), &both[d_size]);
    }
    return offset + std::remainder(cycles(product) - offset, 1);
}

} // namespace gr::blindrx::sync
