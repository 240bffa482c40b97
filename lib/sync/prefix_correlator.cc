#include "sync/prefix_correlator.h"

#include <gnuradio/blindrx/phy/lte/grant.h>

#include <algorithm>

namespace gr::blindrx::sync
{

using namespace dsp;
using namespace phy;

namespace
{

/// The band filter works on this many FFT lengths: a subframe, and one for the prefixes' copies.
constexpr int filter_symbols = 16;

int decimation_for(const carrier& band, int spare)
{
    int factor = 1;
    while (band.fft_size % (256 * factor) == 0 &&
           band.fft_size / (2 * factor) >= band.subcarriers + 2 * spare)
        factor *= 2;
    return factor;
}

} // namespace

prefix_correlator::prefix_correlator(const carrier& band, int spare, bool partly_used)
    : d_carrier(band), d_spare(spare), d_decimation(decimation_for(band, spare)),
      d_partly_used(partly_used), d_wide(single_fft::forward, filter_symbols * band.fft_size),
      d_narrow(single_fft::inverse, d_wide.size() / d_decimation)
{
}

/// A subframe and one symbol from `first` on, filtered to the band and decimated.
std::span<const sample> prefix_correlator::in_band(const sync_input& input, int antenna,
                                                   int64_t first)
{
    const auto samples = input.at(antenna, first, d_wide.size());
    if (2 * d_carrier.subcarriers > d_carrier.fft_size && !d_partly_used)
        return samples;
    const int lowest = filter_symbols * (d_carrier.first_subcarrier - d_spare);
    const int bins =
        std::min(d_narrow.size(), filter_symbols * (d_carrier.subcarriers + 2 * d_spare));
    rotate(samples, 0, -lowest / double(d_wide.size()), d_wide.in());
    std::ranges::transform(d_wide.run().first(bins), d_narrow.in(),
                           [scale = 1.0f / d_wide.size()](sample bin) { return bin * scale; });
    if (d_partly_used)
        weight_by_snr({d_narrow.in(), size_t(bins)});
    return d_narrow.run();
}

/// Weights each resource block's power P by S / P^2, with S its part above the weakest block's.
/// That is the best weight for a weak signal, and keeps a strong PRACH or tone from drowning the
/// rest.
void prefix_correlator::weight_by_snr(std::span<sample> bins) const
{
    constexpr size_t width = filter_symbols * lte::prb_subcarriers;
    const size_t count = bins.size() / width;
    const auto block = [&](size_t i) {
        return bins.subspan(i * width, i + 1 < count ? width : bins.size() - i * width);
    };
    std::vector<double> power(count);
    for (size_t i = 0; i < count; ++i)
        power[i] = energy(block(i)) / block(i).size();
    // Without noise, the weakest blocks hold a signal's sidelobes, which have no prefix.
    const double floor = std::max(std::ranges::min(power), 1e-3 * std::ranges::max(power));
    for (size_t i = 0; i < count; ++i) {
        // Blocks of noise lie up to half above the weakest. A band that is evenly full has no
        // block above that, so all keep a little weight.
        const double signal = std::max(power[i] - 1.5 * floor, 0.003 * power[i]);
        const float weight = power[i] > 0 ? std::sqrt(signal) / std::max(power[i], floor) : 0;
        for (sample& bin : block(i))
            bin *= weight;
    }
}

std::vector<sample> prefix_correlator::correlate(const sync_input& input, int64_t origin,
                                                 int subframes)
{
    const int lag = d_carrier.fft_size / d_decimation, slot = 15 * lag / 2;
    std::vector<sample> products(2 * slot);
    std::vector<float> power(2 * slot + lag);
    for (int subframe = 0; subframe < subframes; ++subframe) {
        for (int antenna = 0; antenna < input.antennas(); ++antenna) {
            const auto band =
                in_band(input, antenna, origin + subframe * d_carrier.packet_samples());
            add_products(band.first(2 * slot), &band[lag], products.data());
            add_power(band.first(power.size()), power.data());
        }
    }
    // Running sums over two rotations of a slot.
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
    for (int symbol = 0; symbol < lte::slot_symbols; ++symbol) {
        const int start = d_carrier.symbol_start(symbol) / d_decimation;
        const int end = start + d_carrier.prefix_length(symbol) / d_decimation;
        for (int i = 0; i < slot; ++i) {
            correlation[i] += sample(sums[i + end] - sums[i + start]);
            weights[i] += energies[i + end] - energies[i + start];
        }
    }
    for (int i = 0; i < slot; ++i)
        correlation[i] = weights[i] > 0 ? correlation[i] / weights[i] : 0;
    return correlation;
}

} // namespace gr::blindrx::sync
