#include <gnuradio/blindrx/receiver/equalizer.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "receiver/equalizer.cc"
#include <hwy/foreach_target.h>

#include "simd/complex-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::receiver::HWY_NAMESPACE
{

using namespace simd::HWY_NAMESPACE;
using namespace waveform;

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
void filter_symbol(symbol_view symbol, per_layer<sample> turn, symbol_beliefs& beliefs, int index)
{
    const int length = beliefs.estimate.length(), half = symbol.half;
    const bool has_prior = beliefs.has_prior;
    symbol_beliefs::symbol_moments* moments[Layers];
    const float* prior[Layers];
    float* out[Layers];
    real_vec v[Layers], gain[Layers], diagonal[Layers];
    for (int l = 0; l < Layers; ++l) {
        const int row = l * beliefs.estimate.count() / Layers + index;
        moments[l] = &beliefs.moments[row];
        prior[l] = beliefs.spectrum[row];
        out[l] = beliefs.estimate[row];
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

void filter(const packet_layout& layout, const equalizer_job& job)
{
    const auto& link = layout.link();
    const auto& estimate = header<channel_header>(job.channel);
    symbol_view symbol{.grid = nullptr,
                       .channel = job.channel + layout.channel(0, 0, level),
                       .half = half_row(link.subcarriers()),
                       .grid_stride = layout.grid(1, 0) - layout.grid(0, 0),
                       .item_stride = layout.floats(),
                       .antennas = layout.antennas(),
                       .time = 0,
                       .weight = {}};
    for (int antenna = 0; antenna < layout.antennas(); ++antenna)
        if (const float noise = estimate.noise[antenna]; std::isnormal(noise))
            symbol.weight[antenna] = 1 / (noise * (1 + estimate.excess_noise));
    const auto turns = turns_of(link, estimate);
    for (int index = 0; index < link.spec().data_symbols; ++index) {
        const int at = link.data_symbols()[index];
        symbol.grid = job.item + layout.grid(0, at);
        symbol.time = link.time_of(at);
        (link.layers() == 1 ? filter_symbol<1> : filter_symbol<2>)(symbol, turns[at], *job.beliefs,
                                                                   index);
    }
}

/// out = a p + b q over a row. Returns the mean of |out|^2.
float blend(float a, const float* p, float b, const float* q, int length, float* out)
{
    const int half = half_row(length);
    auto energy = all(0.0f);
    for (int k = 0; k < length; k += lanes) {
        const auto sum = mul_add(load(p + k, half), all(a), load(q + k, half) * all(b));
        store(sum, out + k, half);
        energy += norm(sum);
    }
    return sum_lanes(energy) / length;
}

} // namespace gr::blindrx::receiver::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <numeric>

namespace gr::blindrx::receiver
{

using namespace waveform;

HWY_EXPORT(filter);
HWY_EXPORT(blend);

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

} // namespace

equalizer::equalizer(packet_layout layout)
    : d_layout(std::move(layout)), d_spread(dft::forward, d_layout.link().subcarriers()),
      d_despread(dft::inverse, d_layout.link().subcarriers())
{
}

int equalizer::group_size() const
{
    const int rows = d_layout.link().layers() * d_layout.link().spec().data_symbols;
    return std::clamp((128 << 10) / d_layout.bytes(), 1, widest / std::gcd(rows, widest));
}

void equalizer::take_prior(std::span<const equalizer_job> jobs)
{
    const auto& link = d_layout.link();
    const int symbols = link.spec().data_symbols;
    const auto blend = HWY_DYNAMIC_DISPATCH(blend);
    for (const auto& job : jobs) {
        auto& beliefs = *job.beliefs;
        const uint64_t number = header<packet_header>(job.item).number;
        for (int layer = 0; layer < link.layers(); ++layer)
            for (int index = 0; job.fresh[layer] && index < symbols; ++index) {
                const int row = layer * symbols + index;
                auto& moments = beliefs.moments[row];
                float* mean = beliefs.mean[row];
                const float variance = map_soft(link.format(number, layer, index),
                                                job.planes + link.plane_offset(layer, index), mean);
                const auto prior = beliefs.has_estimate ? propagate(variance, moments.error)
                                                        : extrinsic{0, variance};
                moments.energy = blend(1 + prior.share, mean, -prior.share, beliefs.estimate[row],
                                       link.subcarriers(), mean);
                moments.variance = prior.variance;
                d_spread.add(mean, beliefs.spectrum[row]);
                beliefs.has_prior = true;
            }
    }
    d_spread.flush();
}

void equalizer::equalize(std::span<equalizer_job> jobs)
{
    const auto& link = d_layout.link();
    const int symbols = link.spec().data_symbols;
    for (const auto& job : jobs) {
        HWY_DYNAMIC_DISPATCH(filter)(d_layout, job);
        for (int row = 0; row < job.beliefs->estimate.count(); ++row)
            if (job.wanted[row / symbols])
                d_despread.add(job.beliefs->estimate[row], job.beliefs->estimate[row]);
    }
    d_despread.flush();

    const auto blend = HWY_DYNAMIC_DISPATCH(blend);
    for (auto& job : jobs) {
        auto& beliefs = *job.beliefs;
        const uint64_t number = header<packet_header>(job.item).number;
        job.squared_evm = {};
        for (int layer = 0; layer < link.layers(); ++layer)
            for (int index = 0; job.wanted[layer] && index < symbols; ++index) {
                const int row = layer * symbols + index;
                float* z = beliefs.estimate[row];
                blend(1 / beliefs.moments[row].gain, z, beliefs.has_prior ? 1 : 0,
                      beliefs.has_prior ? beliefs.mean[row] : z, link.subcarriers(), z);
                job.squared_evm[layer] +=
                    demap(link.format(number, layer, index), z, beliefs.moments[row].error,
                          job.planes + link.plane_offset(layer, index)) /
                    symbols;
            }
        beliefs.has_estimate = true;
    }
}

} // namespace gr::blindrx::receiver
#endif
