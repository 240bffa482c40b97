#include "receiver/estimator.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "receiver/estimator.cc"
#include <hwy/foreach_target.h>

#include "dsp/matrix-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::receiver::HWY_NAMESPACE
{

using namespace simd::HWY_NAMESPACE;
using namespace dsp;
using namespace phy;

constexpr int basis = delay_window::basis_size;

/// One segment of a row, times a table of the delay model.
void analyze(observations& seen, const float* row, int segment, const real_matrix& table,
             float* out)
{
    const int half = half_row(seen.width);
    fold({row + seen.start_of(segment), half_row(seen.subcarriers)}, seen.width,
         {seen.segment[0], half});
    multiply({seen.segment[0], half}, whole(table), {out, table.columns()});
}

/// Observes one pilot symbol, into the term with its index. Returns the energy on the probes.
float observe_pilot(observations& seen, int antenna, int layer, int index, float* raw)
{
    const int half = half_row(seen.subcarriers);
    const float* pilot = seen.packet->plan.pilot(layer, seen.first_pilot + index);
    const float* received =
        seen.packet->row(antenna, seen.allocation().pilot_symbols[seen.first_pilot + index]);
    for (int k = 0; k < seen.subcarriers; k += lanes)
        store(conj_mul(load(pilot + k, half), load(received + k, half)), raw + k, half);

    constexpr int outputs = basis + delay_model::probes;
    auto noise = all(0.0f);
    for (int segment = 0; segment < seen.segments; ++segment) {
        float out[2 * outputs];
        analyze(seen, raw, segment, seen.model->separate[layer], out);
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

/// One SC-FDMA symbol as a reference for one antenna.
struct reference {
    const float* received;
    per_layer<const float*> sent;
    per_layer<sample> phase;
    /// The data symbol's index, or -1 for a pilot.
    int index;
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
                h[l][term] = load(channel + seen.layout().channel(antenna, l, term) + k, half);
                step[l][term] = zero();
            }
        for (int l = 0; l < Layers; ++l)
            h[l][level] = mul_add(h[l][slope], all(seen.centre), h[l][level]);
        for (const auto& symbol : symbols) {
            const auto t = all(symbol.time);
            complex_vec x[Layers], error = load(symbol.received + k, half);
            for (int l = 0; l < Layers; ++l) {
                x[l] = load(symbol.sent[l] + k, half) * all(symbol.phase[l]);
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

/// The hop's pilots and, with `soft`, its data symbols on one antenna. Returns their number.
int list_references(const observations& seen, const soft_symbols* soft,
                    const channel_header& estimate, int antenna, reference* symbols)
{
    const auto& where = seen.allocation();
    const auto phases = phases_of(seen.hop, seen.layers, estimate);
    int count = 0;
    const auto add = [&](int symbol, int index) -> reference& {
        return symbols[count++] = {seen.packet->row(antenna, symbol), {}, phases[symbol], index,
                                   seen.hop.time_of(symbol),          0};
    };
    for (int i = seen.first_pilot; i < seen.first_pilot + seen.pilots; ++i) {
        auto& pilot = add(where.pilot_symbols[i], -1);
        for (int l = 0; l < seen.layers; ++l)
            pilot.sent[l] = seen.packet->plan.pilot(l, i);
    }
    for (int i = 0; soft && i < where.data_count(); ++i)
        if (seen.hop.holds(where.data_symbols[i])) {
            auto& data = add(where.data_symbols[i], i);
            for (int l = 0; l < seen.layers; ++l)
                data.sent[l] = soft->spectrum[l * where.data_count() + i];
        }
    return count;
}

/// A noise estimate, and the number of independent samples behind it.
struct noise_estimate {
    float variance, samples;
};

/// Observes all symbols of one antenna around the present estimate.
noise_estimate observe_all(observations& seen, const soft_symbols* soft, const float* channel,
                           int antenna, rows& raw)
{
    const auto& estimate = header<channel_header>(channel);
    reference storage[max_symbols];
    const std::span symbols(storage, list_references(seen, soft, estimate, antenna, storage));
    const int data = seen.allocation().data_count();
    const float noise = estimate.noise[antenna];

    auto& energy = seen.energy[antenna];
    std::fill_n(&energy[0][0], max_layers * channel_terms, 0.0f);
    const auto moments_of = [&](const reference& symbol, int layer) {
        return symbol.index < 0 ? soft_symbols::symbol_moments{.energy = 1, .variance = 0}
                                : soft->moments[layer * data + symbol.index];
    };
    float weights = 0, interference_sum = 0, mass = 0, moment = 0;
    for (auto& symbol : symbols) {
        float interference = 0, sent = 0;
        for (int l = 0; l < seen.layers; ++l) {
            interference += estimate.power[antenna][l] * moments_of(symbol, l).variance;
            sent += moments_of(symbol, l).energy;
        }
        symbol.weight = noise / (noise + interference);
        weights += symbol.weight * symbol.weight;
        interference_sum += symbol.weight * symbol.weight * interference;
        mass += symbol.weight * sent;
        moment += symbol.weight * sent * symbol.time;
    }
    if (antenna == 0)
        seen.centre = moment / mass;
    for (auto& symbol : symbols) {
        symbol.time -= seen.centre;
        for (int l = 0; l < seen.layers; ++l) {
            const float own = symbol.weight * moments_of(symbol, l).energy;
            energy[l][level] += own;
            energy[l][slope] += symbols.size() > 1 ? own * symbol.time * symbol.time : 0;
        }
    }
    const float residual =
        (seen.layers == 1 ? correct<1> : correct<2>)(seen, antenna, symbols, channel, raw);

    for (int row = 0; row < raw.count(); ++row)
        for (int segment = 0; segment < seen.segments; ++segment)
            analyze(seen, raw[row], segment, seen.model->window->project,
                    seen.at(antenna, row / channel_terms, row % channel_terms, segment).data());
    return {(residual / raw.length() - interference_sum) / weights, weights * raw.length()};
}

/// Antennas and hops share one noise estimate, unless chance cannot explain how theirs differ.
/// `noises` has each hop's antennas in turn. Returns the samples behind one estimate.
float settle_noise(std::span<const observations> hops, std::span<const noise_estimate> noises,
                   float* channel)
{
    // Standard deviations of an estimate: equal noise exceeds them once in 80.
    constexpr float by_chance = 2.5f;
    float mean = 0;
    for (const auto& measured : noises)
        mean += measured.variance / noises.size();
    const bool alike = std::all_of(noises.begin(), noises.end(), [&](const auto& measured) {
        return std::abs(measured.variance - mean) < by_chance * mean / std::sqrt(measured.samples);
    });
    auto measured = noises.begin();
    for (const auto& seen : hops) {
        const int pilot = seen.allocation().pilot_symbols[seen.first_pilot];
        for (int antenna = 0; antenna < seen.antennas; ++antenna, ++measured)
            header<channel_header>(channel).set_noise(
                antenna, alike ? mean : measured->variance,
                mean_power(seen.packet->row(antenna, pilot), seen.subcarriers));
        channel += seen.layout().hop_floats();
    }
    return noises[0].samples * (alike ? noises.size() : 1);
}

/// Turns the observations of several pilots into the layer's rotation, from each pilot to the next,
/// and the level and slope of a least-squares line through what that leaves.
void combine_pilots(observations& seen, int layer, channel_header& estimate)
{
    const int pilots = seen.pilots;
    float times[max_symbols] = {}, spread = 0;
    seen.centre = 0;
    for (int i = 0; i < pilots; ++i) {
        times[i] = seen.hop.time_of(seen.allocation().pilot_symbols[seen.first_pilot + i]);
        seen.centre += times[i] / pilots;
    }
    sample correlation = 0;
    for (int antenna = 0; antenna < seen.antennas; ++antenna)
        for (int segment = 0; segment < seen.segments; ++segment)
            for (int i = 1; i < pilots; ++i)
                correlation += correlate(seen.at(antenna, layer, i - 1, segment),
                                         seen.at(antenna, layer, i, segment)) /
                               estimate.noise[antenna];
    estimate.rotation[layer] =
        std::arg(correlation) * (pilots - 1) / (times[pilots - 1] - times[0]);

    sample back[max_symbols];
    for (int i = 0; i < pilots; ++i) {
        back[i] = std::polar(1.0f, -estimate.rotation[layer] * times[i]);
        times[i] -= seen.centre;
        spread += times[i] * times[i];
    }
    for (int antenna = 0; antenna < seen.antennas; ++antenna) {
        for (int segment = 0; segment < seen.segments; ++segment)
            for (int k = 0; k < basis; k += lanes) {
                auto sum = zero(), moment = zero();
                for (int i = 0; i < pilots; ++i) {
                    const auto h =
                        load(&seen.at(antenna, layer, i, segment)[k], basis) * all(back[i]);
                    sum = sum + h;
                    moment = mul_add(h, all(times[i]), moment);
                }
                store(sum * all(1.0f / pilots), &seen.at(antenna, layer, level, segment)[k], basis);
                store(moment * all(1 / spread), &seen.at(antenna, layer, slope, segment)[k], basis);
            }
        seen.energy[antenna][layer][level] = pilots;
        seen.energy[antenna][layer][slope] = spread;
    }
}

/// Returns the number of samples behind the noise estimate.
float observe_pilots(std::span<observations> hops, rows& raw, float* channel)
{
    std::array<noise_estimate, 2 * max_antennas> noises;
    auto measured = noises.begin();
    for (auto& seen : hops) {
        const float samples = seen.model->used_probes * seen.layers * seen.pilots * seen.segments;
        for (int antenna = 0; antenna < seen.antennas; ++antenna, ++measured) {
            *measured = {0, samples};
            for (int layer = 0; layer < seen.layers; ++layer) {
                for (int index = 0; index < seen.pilots; ++index)
                    measured->variance +=
                        observe_pilot(seen, antenna, layer, index, raw[0]) / samples;
                seen.energy[antenna][layer][level] = 1;
                seen.energy[antenna][layer][slope] = 0;
            }
        }
    }
    const float samples = settle_noise(hops, {noises.begin(), measured}, channel);
    for (int layer = 0; hops[0].pilots > 1 && layer < hops[0].layers; ++layer)
        combine_pilots(hops[0], layer, header<channel_header>(channel));
    return samples;
}

void observe_again(std::span<observations> hops, const soft_symbols* soft, rows& raw,
                   float* channel)
{
    std::array<noise_estimate, 2 * max_antennas> noises;
    auto measured = noises.begin();
    for (const float* own = channel; auto& seen : hops) {
        for (int antenna = 0; antenna < seen.antennas; ++antenna, ++measured) {
            *measured = observe_all(seen, soft, own, antenna, raw);
            // Wrong soft symbols can fit the noise, so a pass lowers its estimate only to this
            // share.
            constexpr float least_share = 0.7f;
            measured->variance =
                std::max(measured->variance,
                         least_share * header<channel_header>(own).measured_noise[antenna]);
        }
        own += seen.layout().hop_floats();
    }
    settle_noise(hops, {noises.begin(), measured}, channel);
}

} // namespace gr::blindrx::receiver::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::receiver
{

using namespace dsp;
using namespace phy;

HWY_EXPORT(observe_pilots);
HWY_EXPORT(observe_again);

std::span<observations> estimator::prepare(const received_grid& packet)
{
    const auto& where = packet.plan.allocation;
    const auto& layers = packet.plan.sequences;
    const std::array key{where.subcarriers, where.layers,
                         layers[where.layers - 1]->cyclic_shift - layers[0]->cyclic_shift};
    if (key != d_model_key)
        d_model = delay_model::of(key[0], key[1], key[2]);
    d_model_key = key;
    d_raw.reshape(where.layers * channel_terms, where.subcarriers);
    d_seen.resize(std::max(d_seen.size(), where.hops.size()));
    for (int hop = 0; hop < std::ssize(where.hops); ++hop)
        d_seen[hop].start(packet, hop, *d_model);
    return std::span(d_seen).first(where.hops.size());
}

void estimator::from_pilots(const received_grid& packet, float* channel, per_layer<float> rotation)
{
    const auto hops = prepare(packet);
    const int stride = packet.layout.hop_floats();
    std::fill_n(channel, packet.layout.channel_floats(), 0.0f);
    for (size_t hop = 0; hop < hops.size(); ++hop)
        header<channel_header>(channel + hop * stride).rotation = rotation;
    const float samples = HWY_DYNAMIC_DISPATCH(observe_pilots)(hops, d_raw, channel);
    for (size_t hop = 0; hop < hops.size(); ++hop)
        smooth(hops[hop], channel + hop * stride);
    // Choosing the delay profiles takes half of a round, and matters only in the last.
    for (int left = d_model->extra_rounds; left-- > 0;) {
        for (observations& seen : hops)
            seen.keeps_profiles = left > 0;
        refine(packet, nullptr, channel);
    }
    // The ratio so far takes the noise as known. This is its counterpart for a measured one.
    for (size_t hop = 0; hop < hops.size(); ++hop)
        for (float& evidence : header<channel_header>(channel + hop * stride).evidence)
            evidence = samples * std::log1p(std::max(evidence, 0.0f) / samples);
}

void estimator::refine(const received_grid& packet, const soft_symbols* soft, float* channel)
{
    const auto hops = prepare(packet);
    HWY_DYNAMIC_DISPATCH(observe_again)(hops, soft, d_raw, channel);
    for (size_t hop = 0; hop < hops.size(); ++hop)
        smooth(hops[hop], channel + hop * packet.layout.hop_floats());
}

} // namespace gr::blindrx::receiver
#endif
