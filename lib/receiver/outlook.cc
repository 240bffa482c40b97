#include <gnuradio/blindrx/receiver/outlook.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "receiver/outlook.cc"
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
struct layer_signs {
    float doubt = 0, size = 30, error = 0;
};

layer_signs signs_of_block(std::span<const int8_t> posterior, float llr_step)
{
    constexpr float near_zero = 4;
    if (!(llr_step > 0))
        return {.doubt = 1, .size = 0};
    const uint8_t bound = std::clamp(std::round(near_zero / llr_step), 1.0f, 127.0f);
    const auto [size, shortfall] = HWY_DYNAMIC_DISPATCH(mean_sizes)(posterior, bound);
    return {.doubt = shortfall / bound, .size = size * llr_step};
}

constexpr int prior_term = 1;

/// The log odds of `further` passes, by the prediction alone and given that those so far failed.
float prior_of(const packet_history& history, int further)
{
    constexpr float slack = 1e-4f;
    const float so_far = history.predicted[history.passes - 1];
    const float then = history.predicted[history.passes - 1 + further];
    return std::log((then - so_far + slack) / (1 - then + slack));
}

} // namespace

pass_trace trace_of(const loop& loop, int packet)
{
    const auto& link = loop.layout().link();
    const auto& state = loop.state(packet);
    per_layer<layer_signs> layers;
    for (int user = 0; user < link.users(); ++user) {
        const auto& decoding = state.users[user];
        for (int index = 0; index < std::ssize(decoding.blocks); ++index) {
            if (decoding.blocks[index].decoded)
                continue;
            const auto& block = link.code(user).blocks()[index];
            const auto signs = signs_of_block(
                std::span(decoding.posterior).subspan(block.first_coded, block.coded_bits),
                decoding.blocks[index].llr_step);
            if (auto& worst = layers[link.layer_of(user, index)]; signs.doubt >= worst.doubt)
                worst = signs;
        }
    }
    const int symbols = link.spec().data_symbols;
    for (int row = 0; row < link.layers() * symbols; ++row)
        layers[row / symbols].error += state.beliefs.moments[row].error / symbols;
    if (link.layers() == 1)
        layers[1] = layers[0];
    if (std::pair(layers[0].doubt, layers[0].error) < std::pair(layers[1].doubt, layers[1].error))
        std::swap(layers[0], layers[1]);

    pass_trace trace{1 - float(loop.progress(packet).users_delivered) / link.users()};
    auto sign = trace.signs.begin();
    for (const auto& layer : layers) {
        *sign++ = std::log(layer.doubt + 0.01f);
        *sign++ = std::log(std::clamp(layer.size, 0.1f, 30.0f));
        *sign++ = std::log(std::clamp(layer.error, 1e-3f, 100.0f));
    }
    return trace;
}

give_up_rule::give_up_rule(std::vector<float> coefficients)
    : d_coefficients(std::move(coefficients))
{
    if (d_coefficients.empty())
        for (int i = 0; i < stages * horizons * terms; ++i)
            d_coefficients.push_back(i % terms == prior_term);
    require(d_coefficients.size() == size_t{stages * horizons * terms},
            "the give-up rule must have ", stages * horizons * terms, " coefficients");
}

std::array<float, give_up_rule::terms> give_up_rule::terms_of(const packet_history& history,
                                                              int further)
{
    const float early = 1.0f / history.passes, prior = prior_of(history, further);
    const auto& signs = history.now.signs;
    std::array<float, terms> values{
        1, prior, prior * early, early, signs[0] * early, history.now.undelivered};
    auto next = std::copy(signs.begin(), signs.end(), values.end() - 2 * signs.size());
    std::transform(signs.begin(), signs.end(), history.before.signs.begin(), next, std::minus());
    return values;
}

outlook give_up_rule::assess(const packet_history& history) const
{
    if (std::isnan(history.predicted.back()))
        return {NAN, 1.0f / (2 + history.passes)};
    // Each pass shows more, so a packet that will fail is mostly dropped before the later ones.
    constexpr float still_tried = 0.7f;
    const float* row = &d_coefficients[(history.passes > 1) * horizons * terms];
    float chance = 0, cost = 0, weight = 1, worth = 0;
    for (int further = 1; further <= max_passes - history.passes; ++further, row += terms) {
        cost += weight * (1 - chance);
        weight *= still_tried;
        if (history.passes == 0) {
            chance = history.predicted[further - 1];
        } else {
            const auto values = terms_of(history, further);
            const float odds = std::inner_product(values.begin(), values.end(), row, 0.0f);
            chance = std::max(1 / (1 + std::exp(-odds)), chance);
        }
        worth = std::max(worth, chance / cost);
    }
    return {chance * history.now.undelivered, worth * history.now.undelivered};
}

} // namespace gr::blindrx::receiver
#endif
