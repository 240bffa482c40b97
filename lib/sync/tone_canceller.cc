#include "sync/tone_canceller.h"

#include <gnuradio/blindrx/phy/carrier.h>

#include <algorithm>
#include <array>

namespace gr::blindrx::sync
{

using namespace dsp;

namespace
{

/// How far a line must stand above its surroundings. DC needs less: there is one place to look.
constexpr float line_contrast = 20, dc_contrast = 10;
/// A tone with less of the power than this does no more harm than its notch would.
constexpr float least_share = 5e-4f;
/// In resolution cells: half the width of a line, and of the surroundings that it is compared with.
constexpr int line_cells = 3, surrounding_cells = 24;
/// Blocks that the loop averages. The longest sets the width of the notch.
constexpr int shortest_memory = 2, longest_memory = 256;
/// A squared correlation coefficient, times the products summed. White noise has 1 on average, and
/// a signal that fills half of the band on two alike antennas has 4.
constexpr float onset_threshold = 20;
/// A narrow signal correlates by chance, so each search that an onset brings raises the threshold,
/// and each regular one lowers it again.
constexpr float onset_backoff = 1.4f;

} // namespace

tone_canceller::tone_canceller(int antennas, int block)
    : d_block(block), d_fft(single_fft::forward, std::min(32 * block, 8192)), d_rest(antennas),
      d_ones(std::max(block, search_length()), 1), d_spectrum(search_length())
{
}

void tone_canceller::search(std::span<sample* const> antennas, int64_t first, int count)
{
    d_onset_threshold = std::max(onset_threshold, d_onset_threshold / onset_backoff);
    find_lines(antennas, first, count, max_tones);
}

void tone_canceller::find_lines(std::span<sample* const> antennas, int64_t first, int count,
                                int most)
{
    if (std::ssize(d_taper) != count) {
        d_taper.resize(count);
        rotate({d_ones.data(), d_taper.size()}, 0.5 / count, 1.0 / count, d_taper.data());
        for (sample& value : d_taper)
            value = (1 - value.real()) / 2;
    }
    float power = 0;
    for (size_t antenna = 0; antenna < antennas.size(); ++antenna) {
        d_rest[antenna].assign(antennas[antenna], antennas[antenna] + count);
        power += energy(d_rest[antenna]) / count;
    }
    std::erase_if(d_tones,
                  [&](const tone& old) { return energy(old.amplitudes) < least_share * power; });

    for (int round = 0; round < most; ++round) {
        const auto line = strongest_line(count, least_share * power);
        if (!line)
            return;
        tone found = fit(*line, count);
        found.phase = found.frequency * (d_position - first);
        const auto known = std::ranges::find_if(d_tones, [&](const tone& old) {
            return std::abs(std::remainder(old.frequency - found.frequency, 1)) * count <
                   line_cells;
        });
        if (known != d_tones.end())
            known->memory = std::min(known->memory, found.memory);
        else if (d_tones.size() < max_tones)
            d_tones.push_back(std::move(found));
        power = 0;
        for (const auto& rest : d_rest)
            power += energy(rest) / count;
    }
}

std::optional<double> tone_canceller::strongest_line(int count, float least_power)
{
    const int size = search_length();
    std::ranges::fill(d_spectrum, 0);
    std::fill(d_fft.in() + count, d_fft.in() + size, 0);
    for (const auto& rest : d_rest) {
        multiply(rest, d_taper.data(), d_fft.in());
        add_power(d_fft.run(), d_spectrum.data());
    }

    const int near = line_cells * size / count, far = surrounding_cells * size / count;
    const auto at = [&](int bin) { return d_spectrum[bin & (size - 1)]; };
    // Against the stronger side (greatest-of CFAR). The mean of both would let a data subcarrier at
    // an allocation's edge pass for a line.
    const auto stands_out = [&](int bin) {
        const float ceiling = at(bin) / (bin ? line_contrast : dc_contrast) * (far - near);
        float below = 0, above = 0;
        for (int distance = far; distance > near && std::max(below, above) < ceiling; --distance) {
            below += at(bin - distance);
            above += at(bin + distance);
        }
        return std::max(below, above) < ceiling;
    };
    // The taper halves a line's amplitude.
    float highest = least_power * count * count / 4;
    std::optional<double> line;
    for (int bin = 0; bin < size; ++bin) {
        // A narrow signal fills hundreds of bins, of which only the peaks need the costly test.
        const float rival = bin ? std::max({highest, at(bin - 1), at(bin + 1)}) : highest;
        if (at(bin) > rival && stands_out(bin)) {
            highest = d_spectrum[bin];
            line = static_cast<double>(bin) / size;
        }
    }
    return line;
}

/// Refines the frequency by the phase rotation between the search's halves, and takes the tone out
/// of it.
tone_canceller::tone tone_canceller::fit(double frequency, int count)
{
    const int half = count / 2;
    const std::span wave(d_fft.in(), count);
    rotate({d_ones.data(), wave.size()}, 0, frequency, wave.data());
    sample rotation = 0;
    for (const auto& rest : d_rest)
        rotation += std::conj(correlate(wave.first(half), rest.data())) *
                    correlate(wave.subspan(half, half), &rest[half]);
    frequency += cycles(rotation) / half;

    tone found{frequency,
               0,
               {},
               std::max(shortest_memory, count / d_block),
               aligned_vector<sample>(d_block)};
    rotate({d_ones.data(), wave.size()}, 0, frequency, wave.data());
    for (auto& rest : d_rest) {
        found.amplitudes.push_back(correlate(wave, rest.data()) / static_cast<float>(count));
        add_scaled(wave, -found.amplitudes.back(), rest.data());
    }
    return found;
}

void tone_canceller::cancel(std::span<sample* const> antennas, int count)
{
    std::vector next(antennas.begin(), antennas.end());
    while (count > 0) {
        const int inside = wrap(d_position, d_block), part = std::min(count, d_block - inside);
        for (tone& each : d_tones) {
            if (inside == 0)
                rotate({d_ones.data(), each.wave.size()}, each.phase, each.frequency,
                       each.wave.data());
            for (size_t antenna = 0; antenna < next.size(); ++antenna)
                add_scaled(std::span(each.wave).subspan(inside, part), -each.amplitudes[antenna],
                           next[antenna]);
        }
        for (sample*& pointer : next)
            pointer += part;
        d_position += part;
        count -= part;
        if (inside + part == d_block) {
            for (tone& each : d_tones)
                follow(each, next);
            detect_onset(next);
        }
    }
}

void tone_canceller::detect_onset(std::span<sample* const> ends)
{
    std::array<sample*, phy::max_antennas> pointers{};
    const auto before_ends = [&](int count) {
        std::ranges::transform(ends, pointers.begin(), [=](sample* end) { return end - count; });
        return std::span(pointers).first(ends.size());
    };
    const int half = d_block / 2;
    sample correlation;
    float block_energy = 0;
    correlate_cells(before_ends(d_block), half, half, {&correlation, 1}, &block_energy);

    for (onset_detector& detector : d_detectors) {
        detector.correlation += correlation;
        detector.energy += block_energy;
        if (++detector.summed < detector.blocks)
            continue;
        const auto products = static_cast<float>(detector.blocks * half * std::ssize(ends));
        if (detector.energy > 0 &&
            std::norm(detector.correlation / detector.energy) * products > d_onset_threshold) {
            d_onset_threshold *= onset_backoff;
            const int count = std::min(detector.blocks * d_block, search_length());
            // The step itself would pass for further lines, in this window or in a longer one.
            find_lines(before_ends(count), d_position - count, count, 1);
            for (onset_detector& each : d_detectors)
                each.restart();
            return;
        }
        detector.restart();
    }
}

/// An alpha-beta filter, whose gains are those of a straight line fitted to `memory` blocks.
void tone_canceller::follow(tone& tone, std::span<sample* const> ends)
{
    std::array<sample, phy::max_antennas> errors{};
    float left = 0;
    for (size_t antenna = 0; antenna < ends.size(); ++antenna) {
        const std::span block(ends[antenna] - d_block, ends[antenna]);
        errors[antenna] = correlate(tone.wave, block.data()) / static_cast<float>(d_block);
        left += energy(block) / d_block;
    }
    // An error with this share of the block's power is a step, as after an overflow, and not noise.
    constexpr float step_share = 0.6f;
    const bool stepped = energy(errors) > step_share * left;
    const float blocks = tone.memory = std::min(tone.memory + 1, longest_memory);
    const float alpha = stepped ? 1 : 2 * (2 * blocks - 1) / (blocks * (blocks + 1));
    const float beta = 6 / (blocks * (blocks + 1));

    const float scale = energy(tone.amplitudes) + energy(errors);
    const float lead = scale > 0 ? correlate(tone.amplitudes, errors.data()).imag() / scale : 0;
    for (size_t antenna = 0; antenna < ends.size(); ++antenna)
        tone.amplitudes[antenna] += alpha * errors[antenna];
    tone.frequency += beta * lead / (2 * std::numbers::pi * d_block);
    tone.phase = std::remainder(tone.phase + tone.frequency * d_block, 1);
    // What was averaged before a step says nothing of the time after it.
    if (stepped)
        tone.memory = shortest_memory;
}

} // namespace gr::blindrx::sync
