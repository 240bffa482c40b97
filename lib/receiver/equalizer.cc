#include "receiver/equalizer.h"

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
    int half, grid_stride, item_stride;
    float time;
    std::array<float, max_antennas> weight;
};

template <int Layers, int Antennas>
HWY_INLINE matched_filter match(const symbol_view& symbol, int k)
{
    matched_filter sum{{all(0.0f), all(0.0f)}, zero(), {zero(), zero()}};
    const float* rows = symbol.channel + k;
    for (int antenna = 0; antenna < Antennas; ++antenna) {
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

/// Writes A (m - G DFT(x)) and the moments of one symbol. `phase` is each layer's rotation there.
template <int Layers, int Antennas>
void filter_symbol(symbol_view symbol, per_layer<sample> phase, soft_symbols& soft, int index)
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
        prior[l] = has_prior ? soft.spectrum[row] : nullptr;
        out[l] = soft.estimate[row];
        v[l] = all(has_prior ? moments[l]->variance : 1);
        gain[l] = diagonal[l] = all(0.0f);
    }
    const auto one = all(1.0f);
    for (int k = 0; k < length; k += lanes) {
        auto [g, cross, m] = match<Layers, Antennas>(symbol, k);
        for (int l = 0; l < Layers; ++l)
            m[l] = conj_mul(all(phase[l]), m[l]);
        if constexpr (Layers == 1) {
            if (has_prior)
                m[0] = m[0] - load(prior[0] + k, half) * g[0];
            const auto a = one / hn::MulAdd(g[0], v[0], one);
            store(m[0] * a, out[0] + k, half);
            gain[0] += a * g[0];
            diagonal[0] += first_lanes(a, length - k);
        } else {
            cross = cross * all(std::conj(phase[0]) * phase[1]);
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

/// By the number of antennas, less one.
template <int Layers>
constexpr std::array<decltype(&filter_symbol<1, 1>), max_antennas> symbol_filters{
    filter_symbol<Layers, 1>, filter_symbol<Layers, 2>, filter_symbol<Layers, 3>,
    filter_symbol<Layers, 4>};

void filter_job(const equalizer_job& job)
{
    const auto& where = job.grid.plan.allocation;
    const auto& layout = job.grid.layout;
    const auto filter =
        (where.layers == 1 ? symbol_filters<1> : symbol_filters<2>)[layout.antennas() - 1];
    const float* channel = job.channel;
    int index = 0;
    for (const hop& span : job.hops) {
        const auto& estimate = header<channel_header>(channel);
        symbol_view symbol{.grid = nullptr,
                           .channel = channel + layout.channel(0, 0, level),
                           .half = half_row(where.subcarriers),
                           .grid_stride = layout.grid(1, 0) - layout.grid(0, 0),
                           .item_stride = layout.floats(),

                           .time = 0,
                           .weight = {}};
        const auto phases = phases_of(span, where.layers, estimate);
        for (; index < where.data_count() && span.holds(where.data_symbols[index]); ++index) {
            const int at = where.data_symbols[index];
            for (int antenna = 0; antenna < layout.antennas(); ++antenna)
                if (const float noise = estimate.noise[antenna]; std::isnormal(noise))
                    symbol.weight[antenna] =
                        1 / (noise * (1 + estimate.excess_noise) * job.noise_factor[index]);
            symbol.grid = job.grid.row(0, at);
            symbol.time = span.time_of(at);
            filter(symbol, phases[at], *job.soft, index);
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

HWY_EXPORT(filter_job);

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
    constexpr float damping = 0.85f, overconfidence = 1.2f, highest_ratio = 0.5f;
    const float ratio = std::min(variance / error, highest_ratio),
                share = damping * ratio / (1 - ratio);
    return {share, variance * (1 + share) * overconfidence};
}

/// Raises the job's `noise_factor` for each symbol that lies much further from the constellation
/// than its predicted error allows.
void find_misfits(equalizer_job& job, int layer, const per_symbol& distances)
{
    // A mean of n squared distances has a relative deviation of at most 1 / sqrt(n).
    constexpr float deviations = 2.5f;
    // A channel error is partly a rotation, which later passes undo, so counting all of it as noise
    // costs packets near the threshold. Divisors from 2 to 3 did best over seven fast channels.
    constexpr float tolerated = 2.5f;
    const auto& planned = job.grid.plan;
    const int bits = planned.bits_per_symbol(layer);
    const float margin = 1 + deviations / std::sqrt(float(planned.allocation.subcarriers));
    const std::span moments(&job.soft->moments[layer * planned.allocation.data_count()],
                            planned.data_count(layer));
    // Nearly every packet passes this one test, which is stricter than each symbol's own.
    const float least_error =
        std::ranges::min(moments, {}, &soft_symbols::symbol_moments::error).error;
    if (std::isnormal(least_error) &&
        std::ranges::max(distances) <= margin * nearest_distance(bits, least_error))
        return;
    for (int index = 0; index < std::ssize(moments); ++index) {
        const float error = moments[index].error;
        if (std::isnormal(error) && distances[index] > margin * nearest_distance(bits, error))
            job.noise_factor[index] =
                std::max(job.noise_factor[index],
                         variance_behind(bits, distances[index]) / (tolerated * error));
    }
}

void choose_order(equalizer_job& job)
{
    const auto share_of = [&](int layer) {
        return job.soft->mean_error(job.grid.plan.allocation, layer) / job.decodable_error[layer];
    };
    for (const int layer : {0, 1})
        if (job.wanted[0] && job.wanted[1] && job.decodable_error[layer] > 0 &&
            share_of(layer) > 1 && share_of(1 - layer) < 1) {
            job.waits[layer] = true;
            job.wanted[layer] = false;
        }
}

} // namespace

std::span<const hop> symbol_hops(const allocation& where)
{
    static constexpr auto all = [] {
        std::array<hop, max_symbols> hops{};
        for (int symbol = 0; symbol < max_symbols; ++symbol)
            hops[symbol] = {symbol, 1};
        return hops;
    }();
    return std::span(all).first(where.symbols());
}

void point_to(std::span<equalizer_job> jobs, std::vector<equalizer_job*>& pointers)
{
    pointers.clear();
    for (auto& job : jobs)
        pointers.push_back(&job);
}

per_symbol demap_layer(const equalizer_job& job, int layer)
{
    const auto& planned = job.grid.plan;
    const auto& soft = *job.soft;
    // The decoder has 8 bits for a block's LLRs. Those of a clean hop or symbol must stay within
    // reach of the others', and beyond 4 deviations from a boundary they say nothing more.
    const float least_error =
        job.calibrate ? unit_variance(planned.bits_per_symbol(layer)) / 16 : 0;
    per_symbol distances{};
    for (int index = 0; index < planned.data_count(layer); ++index) {
        const int row = layer * planned.allocation.data_count() + index;
        distances[index] = demap(planned.format(layer, index), soft.estimate[row],
                                 std::max(soft.moments[row].error, least_error),
                                 job.llr_buffer + planned.llr_offset(layer, index));
    }
    return distances;
}

int equalizer::group_size(const received_grid& grid)
{
    const int rows = grid.plan.allocation.layers * grid.plan.allocation.data_count();
    // With their soft symbols and LLRs, these fill about half of a second-level cache.
    constexpr int group_bytes = 128 << 10;
    return std::clamp(group_bytes / grid.layout.bytes(), 1, widest / std::gcd(rows, widest));
}

void equalizer::take_prior(std::span<const equalizer_job> jobs)
{
    for (const auto& job : jobs) {
        const auto& planned = job.grid.plan;
        const int symbols = planned.allocation.data_count(), width = planned.allocation.subcarriers;
        auto& soft = *job.soft;
        if (!soft.has_prior && (job.fresh[0] || job.fresh[1]))
            soft.start_prior(planned.allocation, job.fresh);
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
                             job.llr_buffer + planned.llr_offset(layer, index), mean);
                const auto prior =
                    index < estimated ? propagate(variance, moments.error) : extrinsic{0, variance};
                moments.energy =
                    blend(1 + prior.share, mean, -prior.share, soft.estimate[row], width, mean);
                moments.variance = prior.variance;
                spread.add(mean, soft.spectrum[row]);
            }
        }
    }
    d_spread.flush();
}

void equalizer::filter(std::span<equalizer_job* const> jobs)
{
    for (auto* job : jobs) {
        HWY_DYNAMIC_DISPATCH(filter_job)(*job);
        choose_order(*job);
        auto& estimate = job->soft->estimate;
        dft& despread = d_despread.of_size(estimate.length());
        const int symbols = job->grid.plan.allocation.data_count();
        for (int row = 0; row < estimate.count(); ++row)
            if (job->wanted[row / symbols])
                despread.add(estimate[row], estimate[row]);
    }
    d_despread.flush();
    for (const auto* job : jobs) {
        auto& soft = *job->soft;
        const int symbols = job->grid.plan.allocation.data_count();
        for (int row = 0; row < soft.estimate.count(); ++row)
            if (float* z = soft.estimate[row]; job->wanted[row / symbols])
                blend(1 / soft.moments[row].gain, z, soft.has_prior ? 1 : 0,
                      soft.has_prior ? soft.mean[row] : z, soft.estimate.length(), z);
    }
}

void equalizer::equalize(std::span<equalizer_job> jobs, const user_stage& own)
{
    point_to(jobs, d_pending);
    for (const bool is_first_try : {true, false}) {
        if (own.reads_builtin)
            filter(d_pending);
        if (own.call && !d_pending.empty())
            own.call(d_pending);
        std::erase_if(d_pending, [&](equalizer_job* job) {
            const auto& planned = job->grid.plan;
            for (int layer = 0; layer < planned.allocation.layers; ++layer) {
                if (!job->wanted[layer])
                    continue;
                const auto distances = demap_layer(*job, layer);
                job->squared_evm[layer] =
                    std::reduce(distances.begin(), distances.end()) / planned.data_count(layer);
                if (is_first_try && job->calibrate)
                    find_misfits(*job, layer, distances);
            }
            job->soft->has_estimate = true;
            return std::ranges::max(job->noise_factor) == 1;
        });
    }
}

} // namespace gr::blindrx::receiver
#endif
