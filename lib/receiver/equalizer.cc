#include <gnuradio/blindrx/receiver/equalizer.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "receiver/equalizer.cc"
#include <hwy/foreach_target.h>

#include "simd/complex-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::receiver::HWY_NAMESPACE
{

using namespace simd::HWY_NAMESPACE;
using namespace dsp;
using namespace phy;

/// G and m on a vector of subcarriers. With one layer, the second's entries stay zero.
struct matched_filter {
    real_vec g[max_layers];
    complex_vec cross, m[max_layers];
};

struct symbol_view {
    const float *grid, *channel;
    int half, grid_stride, item_stride, antennas;
    float time;
    std::array<float, max_antennas> weight;
};

template <int Layers>
HWY_INLINE matched_filter match(const symbol_view& symbol, int k)
{
    matched_filter sum{{all(0.0f), all(0.0f)}, zero(), {zero(), zero()}};
    const float* rows = symbol.channel + k;
    for (int antenna = 0; antenna < symbol.antennas; ++antenna) {
        const float* received = symbol.grid + antenna * symbol.grid_stride + k;
        const auto y = load(received, symbol.half);
        // A batch of items outgrows the cache, and the next one is usually wanted next.
        __builtin_prefetch(received + symbol.item_stride, 0, 2);
        __builtin_prefetch(received + symbol.item_stride + symbol.half, 0, 2);
        complex_vec h[Layers], weighted[Layers];
        for (int l = 0; l < Layers; ++l, rows += 2 * channel_terms * symbol.half) {
            h[l] = mul_add(load(rows + 2 * symbol.half, symbol.half), all(symbol.time),
                           load(rows, symbol.half));
            weighted[l] = h[l] * all(symbol.weight[antenna]);
            sum.g[l] = conj_mul_add(weighted[l], h[l], {sum.g[l], sum.g[l]}).re;
            sum.m[l] = conj_mul_add(weighted[l], y, sum.m[l]);
        }
        if constexpr (Layers == 2)
            sum.cross = conj_mul_add(weighted[0], h[1], sum.cross);
    }
    return sum;
}

/// Writes A (m - G DFT(x)) and the moments of one symbol. `turn` is each layer's phase there.
template <int Layers>
void filter_symbol(symbol_view symbol, per_layer<sample> turn, soft_symbols& soft, int index)
{
    const int length = soft.estimate.length(), half = symbol.half;
    const bool has_prior = soft.has_prior;
    soft_symbols::symbol_moments* moments[Layers];
    const float* prior[Layers];
    float* out[Layers];
    real_vec v[Layers], gain[Layers], diagonal[Layers];
    for (int l = 0; l < Layers; ++l) {
        const int row = l * soft.estimate.count() / Layers + index;
        moments[l] = &soft.moments[row];
        prior[l] = soft.spectrum[row];
        out[l] = soft.estimate[row];
        v[l] = all(has_prior ? moments[l]->variance : 1);
        gain[l] = diagonal[l] = all(0.0f);
    }
    const auto one = all(1.0f);
    for (int k = 0; k < length; k += lanes) {
        auto [g, cross, m] = match<Layers>(symbol, k);
        for (int l = 0; l < Layers; ++l)
            m[l] = conj_mul(all(turn[l]), m[l]);
        if constexpr (Layers == 1) {
            if (has_prior)
                m[0] = m[0] - load(prior[0] + k, half) * g[0];
            const auto a = one / hn::MulAdd(g[0], v[0], one);
            store(m[0] * a, out[0] + k, half);
            gain[0] += a * g[0];
            diagonal[0] += first_lanes(a, length - k);
        } else {
            cross = cross * all(std::conj(turn[0]) * turn[1]);
            if (has_prior) {
                const auto x0 = load(prior[0] + k, half), x1 = load(prior[1] + k, half);
                m[0] = m[0] - mul_add(cross, x1, x0 * g[0]);
                m[1] = m[1] - conj_mul_add(cross, x0, x1 * g[1]);
            }
            const auto det_g = hn::Max(g[0] * g[1] - norm(cross), all(0.0f));
            const real_vec other[] = {hn::MulAdd(g[1], v[1], one), hn::MulAdd(g[0], v[0], one)};
            const auto scale = one / (other[0] + v[0] * hn::MulAdd(det_g, v[1], g[0]));
            store((m[0] * other[0] - cross * m[1] * v[1]) * scale, out[0] + k, half);
            store((m[1] * other[1] - conj_mul(cross, m[0]) * v[0]) * scale, out[1] + k, half);
            for (int l = 0; l < Layers; ++l) {
                gain[l] += hn::MulAdd(det_g, v[1 - l], g[l]) * scale;
                diagonal[l] += first_lanes(other[l] * scale, length - k);
            }
        }
    }
    // 1 / mu - v equals mean(diag A) / mu, which does not cancel at high SNR. A layer with no
    // channel at all gets an infinite error: an erasure.
    for (int l = 0; l < Layers; ++l) {
        const float sum = sum_lanes(gain[l]);
        moments[l]->gain = sum > 1e-20f ? sum / length : INFINITY;
        moments[l]->error = sum > 1e-20f ? sum_lanes(diagonal[l]) / sum : INFINITY;
    }
}

void filter(const equalizer_job& job)
{
    const auto& where = job.grid.plan.allocation;
    const auto& layout = job.grid.layout;
    const float* channel = job.channel;
    int index = 0;
    for (const hop& span : where.hops) {
        const auto& estimate = header<channel_header>(channel);
        symbol_view symbol{.grid = nullptr,
                           .channel = channel + layout.channel(0, 0, level),
                           .half = half_row(where.subcarriers),
                           .grid_stride = layout.grid(1, 0) - layout.grid(0, 0),
                           .item_stride = layout.floats(),
                           .antennas = layout.antennas(),
                           .time = 0,
                           .weight = {}};
        for (int antenna = 0; antenna < layout.antennas(); ++antenna)
            if (const float noise = estimate.noise[antenna]; std::isnormal(noise))
                symbol.weight[antenna] = 1 / (noise * (1 + estimate.excess_noise));
        const auto phases = phases_of(span, where.layers, estimate);
        for (; index < where.data_count() && span.holds(where.data_symbols[index]); ++index) {
            const int at = where.data_symbols[index];
            symbol.grid = job.grid.row(0, at);
            symbol.time = span.time_of(at);
            (where.layers == 1 ? filter_symbol<1> : filter_symbol<2>)(symbol, phases[at], *job.soft,
                                                                      index);
        }
        channel += layout.hop_floats();
    }
}

} // namespace gr::blindrx::receiver::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <numeric>

namespace gr::blindrx::receiver
{

using namespace dsp;
using namespace phy;

HWY_EXPORT(filter);

namespace
{

struct extrinsic {
    float share, variance;
};

/// Expectation propagation divides the posterior N(x, v) by the equaliser's N(z, error), which
/// gives x + k (x - z) and v (1 + k), with k = v / (error - v). Undamped or unbounded it diverges,
/// and a max-log decoder is too sure of itself, so its variance is raised.
extrinsic propagate(float variance, float error)
{
    constexpr float damping = 0.85f, overconfidence = 1.2f;
    const float ratio = std::min(variance / error, 0.5f), share = damping * ratio / (1 - ratio);
    return {share, variance * (1 + share) * overconfidence};
}

/// The error variance that `count` symbols show by their distance from the constellation, if chance
/// cannot explain that with the `predicted` one.
float shown_error(int bits_per_symbol, float predicted, float distance, int count)
{
    // A mean of squared distances has a relative deviation of at most 1 / sqrt(count).
    constexpr float significant = 2.5f;
    const float deviation = 1 / std::sqrt(float(count));
    if (!(distance > nearest_distance(bits_per_symbol, predicted) * (1 + significant * deviation)))
        return predicted;
    return std::max(predicted, variance_behind(bits_per_symbol, distance));
}

/// Returns the mean squared distance from the constellation.
///
/// The predicted error holds only the noise that the pilots see. A transmitter's distortion, a
/// channel that bends more than its model, and a symbol hit by a ramp or a burst show only here. At
/// a high SNR they are most of the error, and LLRs that ignored them would mislead the decoder.
float demap_layer(const equalizer_job& job, int layer)
{
    const auto& planned = job.grid.plan;
    const int width = planned.allocation.subcarriers, symbols = planned.data_count(layer);
    const int first = layer * planned.allocation.data_count(),
              bits = planned.bits_per_symbol(layer);
    auto& soft = *job.soft;
    const auto demap_symbol = [&](int index) {
        return demap(planned.format(layer, index), soft.estimate[first + index],
                     soft.moments[first + index].error,
                     job.planes + planned.plane_offset(layer, index));
    };

    std::array<float, max_symbols> distances;
    float distance = 0, predicted = 0;
    for (int index = 0; index < symbols; ++index) {
        const int row = first + index;
        float* z = soft.estimate[row];
        blend(1 / soft.moments[row].gain, z, soft.has_prior ? 1 : 0,
              soft.has_prior ? soft.mean[row] : z, width, z);
        distances[index] = demap_symbol(index);
        distance += distances[index] / symbols;
        predicted += soft.moments[row].error / symbols;
    }
    if (!job.calibrate || !std::isfinite(predicted))
        return distance;

    // The median symbol stands for what all share, and is not moved by a few bad ones.
    auto sorted = distances;
    std::nth_element(sorted.begin(), sorted.begin() + symbols / 2, sorted.begin() + symbols);
    const float common =
        shown_error(bits, predicted, std::min(distance, sorted[symbols / 2]), symbols * width) -
        predicted;
    for (int index = 0; index < symbols; ++index) {
        float& error = soft.moments[first + index].error;
        if (const float shown = shown_error(bits, error + common, distances[index], width);
            shown > error) {
            error = shown;
            demap_symbol(index);
        }
    }
    return distance;
}

} // namespace

int equalizer::group_size(const received_grid& grid)
{
    const int rows = grid.plan.allocation.layers * grid.plan.allocation.data_count();
    return std::clamp((128 << 10) / grid.layout.bytes(), 1, widest / std::gcd(rows, widest));
}

void equalizer::take_prior(std::span<const equalizer_job> jobs)
{
    for (const auto& job : jobs) {
        const auto& planned = job.grid.plan;
        const int symbols = planned.allocation.data_count(), width = planned.allocation.subcarriers;
        auto& soft = *job.soft;
        for (int layer = 0; layer < planned.allocation.layers; ++layer) {
            if (!job.fresh[layer])
                continue;
            dft& spread = d_spread.of_size(width);
            const int estimated = soft.has_estimate ? planned.data_count(layer) : 0;
            for (int index = 0; index < symbols; ++index) {
                const int row = layer * symbols + index;
                auto& moments = soft.moments[row];
                float* mean = soft.mean[row];
                const float variance =
                    map_soft(planned.format(layer, index),
                             job.planes + planned.plane_offset(layer, index), mean);
                const auto prior =
                    index < estimated ? propagate(variance, moments.error) : extrinsic{0, variance};
                moments.energy =
                    blend(1 + prior.share, mean, -prior.share, soft.estimate[row], width, mean);
                moments.variance = prior.variance;
                spread.add(mean, soft.spectrum[row]);
            }
            soft.has_prior = true;
        }
    }
    d_spread.flush();
}

void equalizer::equalize(std::span<equalizer_job> jobs)
{
    for (const auto& job : jobs) {
        HWY_DYNAMIC_DISPATCH(filter)(job);
        auto& estimate = job.soft->estimate;
        dft& despread = d_despread.of_size(estimate.length());
        for (int row = 0, symbols = job.grid.plan.allocation.data_count(); row < estimate.count();
             ++row)
            if (job.wanted[row / symbols])
                despread.add(estimate[row], estimate[row]);
    }
    d_despread.flush();
    for (auto& job : jobs) {
        for (int layer = 0; layer < job.grid.plan.allocation.layers; ++layer)
            job.squared_evm[layer] = job.wanted[layer] ? demap_layer(job, layer) : 0;
        job.soft->has_estimate = true;
    }
}

} // namespace gr::blindrx::receiver
#endif
