#include <gnuradio/blindrx/receiver/estimator.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "receiver/estimator.cc"
#include <hwy/foreach_target.h>

#include "simd/matrix-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::receiver::HWY_NAMESPACE
{

using namespace simd::HWY_NAMESPACE;
using namespace waveform;

constexpr int basis = delay_model::basis_size;

/// Observes one pilot symbol, into the term with its index. Returns the energy on the probes.
float observe_pilot(observations& seen, const float* item, int antenna, int layer, int index,
                    float* raw)
{
    const auto& link = seen.layout.link();
    const int half = half_row(link.subcarriers());
    const float* pilot = link.pilot(header<packet_header>(item).number, layer, index);
    const float* received = item + seen.layout.grid(antenna, link.pilot_symbols()[index]);
    for (int k = 0; k < link.subcarriers(); k += lanes)
        store(conj_mul(load(pilot + k, half), load(received + k, half)), raw + k, half);

    constexpr int outputs = basis + delay_model::probes;
    auto noise = all(0.0f);
    for (int segment = 0; segment < seen.segments; ++segment) {
        float out[2 * outputs];
        multiply({raw + seen.start_of(segment), half}, whole(link.spec().delays.separate[layer]),
                 {out, outputs});
        for (int i = 0; i < basis; i += lanes)
            store(load(out + i, outputs), &seen.at(antenna, layer, index, segment)[i], basis);
        for (int i = basis; i < outputs; i += lanes)
            noise += norm(load(out + i, outputs));
    }
    return sum_lanes(noise);
}

float mean_power(const float* row, int length)
{
    auto sum = all(0.0f);
    for (int k = 0; k < length; k += lanes)
        sum += norm(load(row + k, half_row(length)));
    return sum_lanes(sum) / length;
}

/// The sum of conj(a) b.
sample correlate(const coefficients& a, const coefficients& b)
{
    auto sum = zero();
    for (int i = 0; i < basis; i += lanes)
        sum = conj_mul_add(load(&a[i], basis), load(&b[i], basis), sum);
    return {sum_lanes(sum.re), sum_lanes(sum.im)};
}

/// From the channel at times -t and t, which `turn` leaves unrotated, to its level and slope.
void level_and_slope(coefficients& early, coefficients& late, sample turn, float t)
{
    for (int i = 0; i < basis; i += lanes) {
        const auto a = load(&early[i], basis) * all(turn);
        const auto b = conj_mul(all(turn), load(&late[i], basis));
        store((a + b) * all(0.5f), &early[i], basis);
        store((b - a) * all(0.5f / t), &late[i], basis);
    }
}

/// One SC-FDMA symbol as a reference for one antenna.
struct reference {
    const float* received;
    per_layer<const float*> sent;
    per_layer<sample> turn;
    float time, weight;
};

/// One step of weighted least squares from the present estimate, for each layer and term. Returns
/// the residual's energy, weighted twice.
template <int Layers>
float correct(const observations& seen, int antenna, std::span<const reference> symbols,
              const float* channel, rows& raw)
{
    const int half = half_row(raw.length());
    auto residual = all(0.0f);
    for (int k = 0; k < raw.length(); k += lanes) {
        complex_vec h[Layers][channel_terms], step[Layers][channel_terms];
        for (int l = 0; l < Layers; ++l)
            for (int term = 0; term < channel_terms; ++term) {
                h[l][term] = load(channel + seen.layout.channel(antenna, l, term) + k, half);
                step[l][term] = zero();
            }
        for (const auto& symbol : symbols) {
            const auto t = all(symbol.time);
            complex_vec x[Layers], error = load(symbol.received + k, half);
            for (int l = 0; l < Layers; ++l) {
                x[l] = load(symbol.sent[l] + k, half) * all(symbol.turn[l]);
                error = error - mul_add(h[l][slope], t, h[l][level]) * x[l];
            }
            error = error * all(symbol.weight);
            residual += norm(error);
            for (int l = 0; l < Layers; ++l) {
                const auto pull = conj_mul(x[l], error);
                step[l][level] = step[l][level] + pull;
                step[l][slope] = mul_add(pull, t, step[l][slope]);
            }
        }
        for (int l = 0; l < Layers; ++l)
            for (int term = 0; term < channel_terms; ++term) {
                const float energy = seen.energy[antenna][l][term];
                store(mul_add(step[l][term], all(energy > 0 ? 1 / energy : 0), h[l][term]),
                      raw[l * channel_terms + term] + k, half);
            }
    }
    return sum_lanes(residual);
}

/// The pilots and, with `beliefs`, the data symbols of one antenna. Returns their number.
int list_references(const packet_layout& layout, const float* item, const symbol_beliefs* beliefs,
                    const channel_header& estimate, int antenna, reference* symbols)
{
    const auto& link = layout.link();
    const int pilots = std::ssize(link.pilot_symbols()), data = link.spec().data_symbols;
    const int count = pilots + (beliefs ? data : 0);
    const auto turns = turns_of(link, estimate);
    for (int i = 0; i < count; ++i) {
        const int symbol = i < pilots ? link.pilot_symbols()[i] : link.data_symbols()[i - pilots];
        symbols[i].received = item + layout.grid(antenna, symbol);
        symbols[i].time = link.time_of(symbol);
        symbols[i].turn = turns[symbol];
        for (int l = 0; l < link.layers(); ++l)
            symbols[i].sent[l] = i < pilots ? link.pilot(header<packet_header>(item).number, l, i)
                                            : beliefs->spectrum[l * data + i - pilots];
    }
    return count;
}

/// A noise estimate, and the number of independent samples behind it.
struct noise_reading {
    float variance, samples;
};

/// Observes all symbols of one antenna around the present estimate.
noise_reading observe_all(observations& seen, const float* item, const symbol_beliefs* beliefs,
                          const float* channel, int antenna, rows& raw)
{
    const auto& link = seen.layout.link();
    const auto& estimate = header<channel_header>(channel);
    reference storage[max_symbols];
    const std::span symbols(
        storage, list_references(seen.layout, item, beliefs, estimate, antenna, storage));
    const int pilots = std::ssize(link.pilot_symbols()), data = link.spec().data_symbols;
    const float noise = estimate.noise[antenna];

    auto& energy = seen.energy[antenna];
    std::fill_n(&energy[0][0], max_layers * channel_terms, 0.0f);
    float weights = 0, interference_sum = 0;
    for (int i = 0; i < std::ssize(symbols); ++i) {
        auto& symbol = symbols[i];
        per_layer<symbol_beliefs::symbol_moments> moments;
        float interference = 0;
        for (int l = 0; l < link.layers(); ++l) {
            moments[l] = i < pilots ? symbol_beliefs::symbol_moments{.energy = 1, .variance = 0}
                                    : beliefs->moments[l * data + i - pilots];
            interference += estimate.power[antenna][l] * moments[l].variance;
        }
        symbol.weight = noise / (noise + interference);
        weights += symbol.weight * symbol.weight;
        interference_sum += symbol.weight * symbol.weight * interference;
        for (int l = 0; l < link.layers(); ++l) {
            energy[l][level] += symbol.weight * moments[l].energy;
            if (symbols.size() > 1)
                energy[l][slope] += symbol.weight * moments[l].energy * symbol.time * symbol.time;
        }
    }
    const float residual =
        (link.layers() == 1 ? correct<1> : correct<2>)(seen, antenna, symbols, channel, raw);

    for (int row = 0; row < raw.count(); ++row)
        for (int segment = 0; segment < seen.segments; ++segment)
            multiply({raw[row] + seen.start_of(segment), half_row(raw.length())},
                     whole(link.spec().delays.project),
                     {seen.at(antenna, row / channel_terms, row % channel_terms, segment).data(),
                      basis});
    return {(residual / raw.length() - interference_sum) / weights, weights * raw.length()};
}

/// Antennas share one noise estimate, unless chance cannot explain how theirs differ. The floor,
/// 50 dB below the signal, keeps the equaliser's determinant within the precision of floats.
void settle_noise(const packet_layout& layout, const float* item,
                  std::span<const noise_reading> readings, channel_header& estimate)
{
    float mean = 0;
    for (const auto& reading : readings)
        mean += reading.variance / readings.size();
    const bool alike = std::all_of(readings.begin(), readings.end(), [&](const auto& reading) {
        return std::abs(reading.variance - mean) < 2.5f * mean / std::sqrt(reading.samples);
    });
    const auto& link = layout.link();
    for (int antenna = 0; antenna < layout.antennas(); ++antenna) {
        const float signal =
            mean_power(item + layout.grid(antenna, link.pilot_symbols()[0]), link.subcarriers());
        estimate.noise[antenna] =
            std::max(alike ? mean : readings[antenna].variance, 1e-5f * signal + 1e-14f);
    }
}

/// Turns the observations of two pilots into the layer's rotation, level and slope.
void combine_pilots(observations& seen, int layer, channel_header& estimate)
{
    const float t = seen.layout.link().time_of(seen.layout.link().pilot_symbols()[1]);
    sample turn = 0;
    for (int antenna = 0; antenna < seen.layout.antennas(); ++antenna)
        for (int segment = 0; segment < seen.segments; ++segment)
            turn += correlate(seen.at(antenna, layer, 0, segment),
                              seen.at(antenna, layer, 1, segment)) /
                    estimate.noise[antenna];
    estimate.rotation[layer] = std::arg(turn) / (2 * t);
    turn = std::polar(1.0f, estimate.rotation[layer] * t);
    for (int antenna = 0; antenna < seen.layout.antennas(); ++antenna) {
        for (int segment = 0; segment < seen.segments; ++segment)
            level_and_slope(seen.at(antenna, layer, 0, segment),
                            seen.at(antenna, layer, 1, segment), turn, t);
        seen.energy[antenna][layer][level] = 2;
        seen.energy[antenna][layer][slope] = 2 * t * t;
    }
}

void observe_pilots(observations& seen, const float* item, rows& raw, channel_header& estimate)
{
    const auto& link = seen.layout.link();
    const int pilots = std::ssize(link.pilot_symbols()), antennas = seen.layout.antennas();
    const float samples = link.spec().delays.used_probes * link.layers() * pilots * seen.segments;
    std::array<noise_reading, max_antennas> readings;
    for (int antenna = 0; antenna < antennas; ++antenna) {
        readings[antenna] = {0, samples};
        for (int layer = 0; layer < link.layers(); ++layer) {
            for (int index = 0; index < pilots; ++index)
                readings[antenna].variance +=
                    observe_pilot(seen, item, antenna, layer, index, raw[0]) / samples;
            seen.energy[antenna][layer][level] = 1;
            seen.energy[antenna][layer][slope] = 0;
        }
    }
    settle_noise(seen.layout, item, std::span(readings).first(antennas), estimate);
    for (int layer = 0; pilots == 2 && layer < link.layers(); ++layer)
        combine_pilots(seen, layer, estimate);
}

void observe_again(observations& seen, const float* item, const symbol_beliefs* beliefs, rows& raw,
                   float* channel)
{
    auto& estimate = header<channel_header>(channel);
    std::array<noise_reading, max_antennas> readings;
    for (int antenna = 0; antenna < seen.layout.antennas(); ++antenna) {
        readings[antenna] = observe_all(seen, item, beliefs, channel, antenna, raw);
        // Wrong soft symbols can fit the noise, so one reading may lower the estimate only so far.
        readings[antenna].variance =
            std::max(readings[antenna].variance, 0.7f * estimate.noise[antenna]);
    }
    settle_noise(seen.layout, item, std::span(readings).first(seen.layout.antennas()), estimate);
}

} // namespace gr::blindrx::receiver::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::receiver
{

using namespace waveform;

HWY_EXPORT(observe_pilots);
HWY_EXPORT(observe_again);

estimator::estimator(packet_layout layout)
    : d_seen(std::move(layout)),
      d_raw(d_seen.layout.link().layers() * channel_terms, d_seen.layout.link().subcarriers())
{
}

void estimator::from_pilots(const float* item, float* channel)
{
    std::fill_n(channel, layout().channel_floats(), 0.0f);
    HWY_DYNAMIC_DISPATCH(observe_pilots)(d_seen, item, d_raw, header<channel_header>(channel));
    smooth(d_seen, channel);
    for (int round = 0; round < layout().link().spec().delays.extra_rounds; ++round)
        refine(item, nullptr, channel);
}

void estimator::refine(const float* item, const symbol_beliefs* beliefs, float* channel)
{
    HWY_DYNAMIC_DISPATCH(observe_again)(d_seen, item, beliefs, d_raw, channel);
    smooth(d_seen, channel);
}

void estimator::assume(const float* item, std::span<const sample> response, float noise,
                       float* channel) const
{
    const int width = layout().link().subcarriers();
    const float gain = header<packet_header>(item).gain;
    std::fill_n(channel, layout().channel_floats(), 0.0f);
    auto& estimate = header<channel_header>(channel);
    estimate.known = true;
    estimate.noise.fill(noise * gain * gain);
    auto next = response.begin();
    for (int antenna = 0; antenna < layout().antennas(); ++antenna)
        for (int layer = 0; layer < layout().link().layers(); ++layer)
            for (const int term : {level, slope})
                for (int k = 0; k < width; ++k) {
                    const sample value = *next++ * gain;
                    float* row = channel + layout().channel(antenna, layer, term);
                    row[k] = value.real();
                    row[half_row(width) + k] = value.imag();
                    if (term == level)
                        estimate.power[antenna][layer] += std::norm(value) / width;
                }
}

} // namespace gr::blindrx::receiver
#endif
