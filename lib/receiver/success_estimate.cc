#include "receiver/success_estimate.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "receiver/success_estimate.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::receiver::HWY_NAMESPACE
{

namespace hn = hwy::HWY_NAMESPACE;

/// The means of the values' sizes, and of how far these fall short of `bound`.
std::pair<float, float> mean_sizes(std::span<const int8_t> values, uint8_t bound)
{
    const hn::ScalableTag<int8_t> signed_bytes;
    const hn::ScalableTag<uint8_t> bytes;
    const hn::ScalableTag<uint64_t> sums;
    auto size_sums = hn::Zero(sums), shortfall_sums = hn::Zero(sums);
    size_t i = 0;
    for (; i + hn::Lanes(bytes) <= values.size(); i += hn::Lanes(bytes)) {
        const auto sizes = hn::BitCast(bytes, hn::Abs(hn::LoadU(signed_bytes, &values[i])));
        size_sums += hn::SumsOf8(sizes);
        shortfall_sums += hn::SumsOf8(hn::SaturatedSub(hn::Set(bytes, bound), sizes));
    }
    uint64_t size = hn::GetLane(hn::SumOfLanes(sums, size_sums));
    uint64_t shortfall = hn::GetLane(hn::SumOfLanes(sums, shortfall_sums));
    for (; i < values.size(); ++i) {
        size += std::abs(values[i]);
        shortfall += std::max(bound - std::abs(values[i]), 0);
    }
    return {float(size) / values.size(), float(shortfall) / values.size()};
}

} // namespace gr::blindrx::receiver::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <numeric>

namespace gr::blindrx::receiver
{

HWY_EXPORT(mean_sizes);

namespace
{

/// As it starts, it stands for a decoded layer.
struct decoder_metrics {
    float near_zero_share = 0, size = 30, error = 0;
};

decoder_metrics metrics_of_block(std::span<const int8_t> posterior, float llr_step)
{
    constexpr float near_zero = 4;
    if (!(llr_step > 0))
        return {.near_zero_share = 1, .size = 0};
    const uint8_t bound = std::clamp(std::round(near_zero / llr_step), 1.0f, 127.0f);
    const auto [size, shortfall] = HWY_DYNAMIC_DISPATCH(mean_sizes)(posterior, bound);
    return {.near_zero_share = shortfall / bound, .size = size * llr_step};
}

/// Of a probability, given that it is more than `floor`.
float log_odds(float probability, float floor = 0)
{
    constexpr float slack = 1e-3f;
    return std::log((probability - floor + slack) / (1 - probability + slack));
}

} // namespace

pass_trace trace_of(const loop& loop, int packet)
{
    const auto& planned = loop.plan(packet);
    const auto& where = planned.allocation;
    const auto& state = loop.state(packet);
    per_layer<decoder_metrics> layers;
    for (int user = 0; user < planned.users; ++user) {
        const auto& decoding = state.users[user];
        for (int index = 0; index < std::ssize(decoding.blocks); ++index) {
            if (decoding.blocks[index].decoded)
                continue;
            const auto& block = planned.code(user).blocks()[index];
            const auto metrics = metrics_of_block(
                std::span(decoding.posterior).subspan(block.first_coded, block.coded_bits),
                decoding.blocks[index].llr_step);
            if (auto& worst = layers[planned.layer_of(user, index)];
                metrics.near_zero_share >= worst.near_zero_share)
                worst = metrics;
        }
    }
    for (int layer = 0; layer < where.layers; ++layer)
        layers[layer].error = state.soft.mean_error(where, layer);
    if (where.layers == 1)
        layers[1] = layers[0];
    if (std::pair(layers[0].near_zero_share, layers[0].error) <
        std::pair(layers[1].near_zero_share, layers[1].error))
        std::swap(layers[0], layers[1]);

    pass_trace trace{1 - loop.progress(packet).delivered};
    auto metric = trace.metrics.begin();
    for (const auto& layer : layers) {
        *metric++ = std::log(layer.near_zero_share + 0.01f);
        *metric++ = std::log(std::clamp(layer.size, 0.1f, 30.0f));
        *metric++ = std::log(std::clamp(layer.error, 1e-3f, 100.0f));
    }
    return trace;
}

early_termination::early_termination(std::vector<float> weights) : d_weights(std::move(weights))
{
    constexpr size_t size = units * (inputs + horizons);
    if (d_weights.empty())
        d_weights.resize(size);
    require(d_weights.size() == size, "the early-termination rule must have ", size, " weights");
}

early_termination::evidence early_termination::evidence_of(const packet_history& history)
{
    const auto& [predicted, passes, before, now, is_traced] = history;
    evidence seen{};
    for (int i = 0; i < horizons; ++i)
        seen.prior_odds[i] =
            log_odds(predicted[std::min(passes + i, last_branch)], predicted[passes - 1]);
    // The factors bring each input to about the same range.
    seen.values = {1,
                   1.0f / passes,
                   float(passes) / max_passes,
                   now.undelivered,
                   log_odds(predicted[0]) / 4,
                   log_odds(predicted[1]) / 4,
                   log_odds(predicted.back()) / 4,
                   seen.prior_odds.front() / 4,
                   seen.prior_odds.back() / 4};
    auto next = std::copy(now.metrics.begin(), now.metrics.end(),
                          seen.values.end() - 2 * now.metrics.size());
    std::transform(now.metrics.begin(), now.metrics.end(), before.metrics.begin(), next,
                   [](float late, float early) { return 3 * (late - early); });
    return seen;
}

/// The success probabilities of 1, 2, ... further passes.
success_probabilities early_termination::after_failure(const packet_history& history) const
{
    const auto [values, prior_odds] = evidence_of(history);
    const float* row = d_weights.data();
    std::array<float, units> hidden{};
    for (int input = 0; input < inputs; ++input, row += units)
        for (int unit = 0; unit < units; ++unit)
            hidden[unit] += values[input] * row[unit];
    for (float& value : hidden)
        value = std::max(value, 0.0f);
    success_probabilities ahead{};
    for (int i = 0; i < max_passes - history.passes; ++i, row += units)
        ahead[i] =
            logistic(std::transform_reduce(hidden.begin(), hidden.end(), row, prior_odds[i]));
    return ahead;
}

success_estimate early_termination::assess(const packet_history& history) const
{
    const success_probabilities ahead = history.passes ? after_failure(history) : history.predicted;
    if (std::isnan(ahead[0]))
        return {NAN, 1.0f / (2 + history.passes), NAN};
    // Each pass shows more, so a packet that will fail is often dropped before the later ones.
    constexpr float still_tried = 0.8f;
    float probability = 0, cost = 0, weight = 1, gain = 0;
    for (int i = 0; i < max_passes - history.passes; ++i, weight *= still_tried) {
        cost += weight * (1 - probability);
        probability = std::max(probability, ahead[i]);
        gain = std::max(gain, probability / cost);
    }
    return {probability * history.now.undelivered, gain * history.now.undelivered, ahead[0]};
}

} // namespace gr::blindrx::receiver
#endif
