#include <gnuradio/blindrx/waveform/lte_sync_search.h>

#include <algorithm>
#include <numeric>

namespace gr::blindrx::waveform
{

namespace
{

constexpr int slot_symbols = 7, subframe_symbols = 14;
/// The band filter works on this many FFT lengths: a subframe, and one for the prefixes' copies.
constexpr int filter_symbols = 16;
/// Symbol timings tried, when gaps have left several in one span.
constexpr int most_timings = 3;
/// Each subframe adds what its evidence exceeds `chance_evidence` by. Noise reaches the total about
/// once in a day.
constexpr float chance_evidence = 2, least_evidence = 23;
/// On this many subcarriers or more, decodable subframes always show in their prefixes. That saves
/// testing the pilots on most noise.
constexpr int wide_band = 72;

float least_prefix_contrast(const link& link)
{
    return link.subcarriers() < wide_band ? 0 : link.subcarriers() < 600 ? 5 : 8;
}

bool is_near(double offset, double other)
{
    return std::abs(offset - other) < 0.2;
}

int decimation_for(const link& link, int spare)
{
    int factor = 1;
    while (link.fft_size() % (256 * factor) == 0 &&
           link.fft_size() / (2 * factor) >= link.subcarriers() + 2 * spare)
        factor *= 2;
    return factor;
}

} // namespace

subframe_search::subframe_search(const link& link, pilot_matcher& pilots, double max_offset)
    : d_link(link), d_pilots(pilots), d_max_offset(max_offset),
      d_decimation(decimation_for(link, pilots.spare())),
      d_wide(single_fft::forward, filter_symbols * link.fft_size()),
      d_narrow(single_fft::inverse, d_wide.size() / d_decimation)
{
}

std::optional<subframe_timing> subframe_search::find(const sync_input& input, int64_t origin,
                                                     hint expected)
{
    const std::vector<sample> correlation = prefix_correlation(input, origin);
    const int slot = std::ssize(correlation);
    std::vector<float> strength(slot);
    std::ranges::transform(correlation, strength.begin(),
                           [](sample sum) { return std::sqrt(std::norm(sum)); });
    const double mean_square =
        std::inner_product(strength.begin(), strength.end(), strength.begin(), 0.0, std::plus(),
                           std::multiplies<double>()) /
        slot;

    std::optional<subframe_timing> earliest;
    // Subframes from before a gap were then found by following, and need no second timing.
    const bool is_followed = expected.offset.has_value();
    const bool is_wide = d_link.subcarriers() >= wide_band;
    for (int attempt = 0; attempt < most_timings; ++attempt) {
        const int peak = std::ranges::max_element(strength) - strength.begin();
        const float contrast = attempt ? 0 : least_prefix_contrast(d_link);
        if (!(strength[peak] > std::sqrt(contrast * mean_square)))
            break;
        // The prefix is the negated tail of its symbol.
        const auto found = identify(input, origin, peak * d_decimation, cycles(-correlation[peak]),
                                    expected, earliest ? earliest->start : INFINITY);
        if (!found && !earliest && is_wide)
            break;
        // Anything less than most of a subframe earlier is the same signal at a wrong timing.
        // One subframe alone has many look-alikes, so it must also share the offset.
        if (found && (!earliest || (found->start < earliest->start - d_link.symbol_start(11) &&
                                    is_near(found->offset, earliest->offset))))
            earliest = found;
        if (earliest && (is_followed || earliest->start < origin + d_link.symbol_start(11)))
            break;
        if (earliest)
            expected.offset = earliest->offset;
        const int width = d_link.prefix_length(0) / d_decimation;
        for (int symbol = 0; symbol < slot_symbols; ++symbol)
            for (int i = -width; i <= width; ++i)
                strength[wrap(peak + symbol * slot / slot_symbols + i, slot)] = 0;
    }
    return earliest;
}

/// A subframe and one symbol from `first` on, filtered to the link's band and decimated.
std::span<const sample> subframe_search::in_band(const sync_input& input, int antenna,
                                                 int64_t first)
{
    const auto samples = input.at(antenna, first, d_wide.size());
    if (2 * d_link.subcarriers() > d_link.fft_size())
        return samples;
    const int spare = d_pilots.spare();
    const int lowest = filter_symbols * (d_link.spec().first_subcarrier - spare);
    const int bins = std::min(d_narrow.size(), filter_symbols * (d_link.subcarriers() + 2 * spare));
    rotate(samples, 0, -lowest / double(d_wide.size()), d_wide.in());
    std::ranges::transform(d_wide.run().first(bins), d_narrow.in(),
                           [scale = 1.0f / d_wide.size()](sample bin) { return bin * scale; });
    return d_narrow.run();
}

/// For each decimated sample of a slot, as its start: the sum over all prefixes in the link's band
/// of their products with what they are copies of, over the energy of both.
std::vector<sample> subframe_search::prefix_correlation(const sync_input& input, int64_t origin)
{
    const int lag = d_link.fft_size() / d_decimation, slot = 15 * lag / 2;
    std::vector<sample> products(2 * slot);
    std::vector<float> power(2 * slot + lag);
    for (int subframe = 0; subframe <= span; ++subframe) {
        for (int antenna = 0; antenna < input.antennas(); ++antenna) {
            const auto band = in_band(input, antenna, origin + subframe * d_link.packet_samples());
            add_products(band.first(2 * slot), &band[lag], products.data());
            add_power(band.first(power.size()), power.data());
        }
    }
    // Running sums over two turns of a slot.
    std::vector<std::complex<double>> sums(2 * slot + 1);
    std::vector<double> energies(sums.size());
    for (int i = 0; i < 2 * slot; ++i) {
        const int early = i < slot ? i : i - slot, late = early + slot;
        sums[i + 1] = sums[i] + std::complex<double>(products[early] + products[late]);
        energies[i + 1] =
            energies[i] + power[early] + power[early + lag] + power[late] + power[late + lag];
    }

    std::vector<sample> correlation(slot);
    std::vector<float> weights(slot);
    for (int symbol = 0; symbol < slot_symbols; ++symbol) {
        const int start = d_link.symbol_start(symbol) / d_decimation;
        const int end = start + d_link.prefix_length(symbol) / d_decimation;
        for (int i = 0; i < slot; ++i) {
            correlation[i] += sample(sums[i + end] - sums[i + start]);
            weights[i] += energies[i + end] - energies[i + start];
        }
    }
    for (int i = 0; i < slot; ++i)
        correlation[i] = weights[i] > 0 ? correlation[i] / weights[i] : 0;
    return correlation;
}

/// Only symbols that start `before` that sample are read.
std::optional<subframe_timing> subframe_search::identify(const sync_input& input, int64_t origin,
                                                         int slot_start, double fraction,
                                                         hint expected, double before)
{
    // Which symbol has the longer prefix is not known yet, so they are taken as evenly spaced.
    const double spacing = d_link.packet_samples() / double(subframe_symbols);
    const double middle = slot_start + d_link.symbol_start(4) - d_link.fft_size();
    const double first_end =
        origin + d_link.prefix_length(0) + std::fmod(middle - d_link.prefix_length(0), spacing);
    const auto prefix_end = [&](int symbol) { return std::llround(first_end + symbol * spacing); };
    symbols received;
    for (int symbol = 0; symbol < (span + 1) * subframe_symbols - 1 && prefix_end(symbol) < before;
         ++symbol)
        received.push_back(d_pilots.receive(input, prefix_end(symbol), fraction));
    const std::vector<float> at_edges = band_energies(received);

    std::optional<subframe_timing> best;
    float best_fit = 0;
    const int pilot = d_link.pilot_symbols()[0];
    for (int shift = -d_pilots.spare(); shift <= d_pilots.spare(); ++shift) {
        if (std::abs(shift + fraction) > d_max_offset + 0.1)
            continue;
        const bool is_usual = expected.offset && is_near(shift + fraction, *expected.offset);
        for (int guess = 0; guess < subframe_symbols * d_link.period(); ++guess) {
            const int symbol = guess / d_link.period(), number = guess % d_link.period();
            const verdict says = judge(received, symbol, number, shift);
            const int first_number = (number + says.first) % d_link.period();
            const float favour = (first_number == expected.number ? 1.03f : 1) * (is_usual ? 3 : 1);
            const float fit = says.fit * favour + at_edges[d_pilots.spare() + shift];
            if (says.evidence < least_evidence || fit <= best_fit)
                continue;
            best_fit = fit;
            const int64_t end = prefix_end(symbol + says.first * subframe_symbols + pilot);
            best = {double(end + d_link.fft_size() - d_link.symbol_start(pilot + 1)), first_number,
                    shift + fraction};
        }
    }
    return best;
}

subframe_search::verdict subframe_search::judge(symbols& received, int first_symbol, int number,
                                                int shift)
{
    verdict says;
    for (int subframe = span - 1; subframe >= 0; --subframe) {
        const int symbol = first_symbol + subframe * subframe_symbols + d_link.pilot_symbols()[0];
        if (symbol + slot_symbols >= std::ssize(received))
            continue;
        const int slot = 2 * (number + subframe);
        const auto early = d_pilots.test(received[symbol], slot, shift);
        const auto late = d_pilots.test(received[symbol + slot_symbols], slot + 1, shift);
        // One strong pilot alone is some other slot's, which has the same shift by chance.
        const auto [weak, strong] = std::minmax({early.evidence, late.evidence});
        const float evidence = weak + std::min(strong, 4 * weak) - chance_evidence;
        if (evidence <= 0)
            continue;
        says.evidence += evidence;
        says.fit += early.centred + late.centred;
        if (weak > chance_evidence)
            says.first = subframe;
    }
    return says;
}

/// For each whole offset, the energy at the band's edges that it would take in. No subcarrier
/// counts for more than the band's mean, or a strong neighbour would pull the band towards itself.
std::vector<float> subframe_search::band_energies(const symbols& received) const
{
    const int width = d_link.subcarriers(), spare = d_pilots.spare();
    std::vector<float> power(width + 2 * spare), energies(2 * spare + 1);
    for (const auto& symbol : received)
        for (const auto& spectrum : symbol.spectra)
            add_power(spectrum, power.data());
    const int edge = std::min(2 * spare, width / 2 + spare - 1);
    const float mean =
        std::reduce(power.begin() + edge, power.end() - edge) / (power.size() - 2 * edge);
    for (int shift = 0; shift <= 2 * spare; ++shift)
        for (int i = shift; i < shift + width; ++i)
            energies[shift] += std::min(power[i], mean);
    const float least = std::ranges::min(energies);
    for (float& each : energies)
        each -= least;
    return energies;
}

} // namespace gr::blindrx::waveform
