#include "phy/paper/preamble.h"

#include "dsp/samples.h"

#include <algorithm>
#include <random>

namespace gr::blindrx::phy
{

using namespace dsp;

int preamble_prefix(const link& link)
{
    return 2 * link.carrier().prefix_length(1);
}

int preamble_length(const link& link)
{
    return link.schedule() ? 0 : preamble_prefix(link) + 2 * link.fft_size();
}

int burst_length(const link& link)
{
    const int silence = link.schedule() ? 0 : link.fft_size() / 2;
    return preamble_length(link) + link.packet_samples() + silence;
}

std::vector<sample> preamble_spectrum(const link& link, int layer)
{
    // Of the first 2,000 seeds, these give the lowest peaks on 64 and 72 subcarriers together.
    constexpr std::array<unsigned, max_layers> seeds{432, 1626};
    constexpr std::array<sample, 4> points{sample(1, 0), {0, 1}, {-1, 0}, {0, -1}};
    std::minstd_rand random(seeds.at(layer));
    const int count = std::max(link.subcarriers(), least_preamble_subcarriers);
    std::vector<sample> spectrum(link.fft_size());
    for (int i = 0; i < count; ++i)
        spectrum[wrap(i - count / 2, link.fft_size())] = points[random() >> 8 & 3];
    return spectrum;
}

std::vector<sample> preamble(const link& link, int layer)
{
    const std::vector<sample> spectrum = preamble_spectrum(link, layer);
    single_fft synthesis(single_fft::inverse, link.fft_size());
    add_scaled(spectrum, 1 / std::sqrt(energy(spectrum) * link.layers()), synthesis.in());
    const auto symbol = synthesis.run();

    std::vector<sample> samples(preamble_length(link));
    for (int i = 0; i < std::ssize(samples); ++i)
        samples[i] = symbol[wrap(i - preamble_prefix(link), link.fft_size())];
    return samples;
}

} // namespace gr::blindrx::phy
