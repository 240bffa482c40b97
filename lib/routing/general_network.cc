#include "routing/general_network.h"

#include "routing/features.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "routing/general_network.cc"
#include <hwy/foreach_target.h>

#include "simd/complex-inl.h"
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::routing::HWY_NAMESPACE
{

using namespace simd::HWY_NAMESPACE;

constexpr int columns = pilot_features::columns, sinr_rows = pilot_row::drift;
constexpr int span = 2, band_groups = (columns - 1) / span, band_outputs = 16, width = 96;
constexpr int grant_floats = sizeof(grant_features) / sizeof(float);
constexpr int head_inputs = sinr_rows + pilot_features::rows + grant_floats + band_outputs;

/// Each layer's inputs and outputs. The last has the log odds, and then their steepness.
constexpr std::array<std::pair<int, int>, 4> layers{{{span * sinr_rows, band_outputs},
                                                     {head_inputs, width},
                                                     {width, width},
                                                     {width, receiver::max_passes + 1}}};

/// Moves `weights` on to the next layer.
template <int Layer>
HWY_INLINE auto dense(const float* in, const float*& weights)
{
    constexpr int outputs = round_up(layers[Layer].second, dsp::widest), vectors = outputs / lanes;
    real_vec sums[vectors];
    for (int v = 0; v < vectors; ++v, weights += lanes)
        sums[v] = hn::Load(floats, weights);
    for (int i = 0; i < layers[Layer].first; ++i)
#pragma GCC unroll 24
        for (int v = 0; v < vectors; ++v, weights += lanes)
            sums[v] = hn::MulAdd(all(in[i]), hn::Load(floats, weights), sums[v]);
    std::array<float, outputs> out;
    for (int v = 0; v < vectors; ++v)
        hn::StoreU(Layer + 1 < layers.size() ? hn::ZeroIfNegative(sums[v]) : sums[v], floats,
                   &out[v * lanes]);
    return out;
}

std::array<float, dsp::widest> forward(const float* pilot, const grant_features& grant,
                                       const float* weights)
{
    // Column by column, so that neighbouring bands are one input of the convolution.
    std::array<float, round_up(columns * sinr_rows, dsp::widest)> margins{};
    for (int row = 0; row < sinr_rows; ++row)
        for (int column = 0; column < columns; ++column)
            margins[column * sinr_rows + row] =
                2 * (pilot[row * columns + column] - grant.rows[row % 2].own.required_sinr);
    for (size_t i = 0; i < margins.size(); i += lanes)
        hn::StoreU(hn::Tanh(floats, hn::LoadU(floats, &margins[i])), floats, &margins[i]);

    std::array<float, head_inputs> seen{};
    float* next = seen.data();
    for (int row = 0; row < sinr_rows; ++row)
        *next++ = 3 * margins[row];
    for (int row = 0; row < pilot_features::rows; ++row)
        *next++ = pilot[row * columns];
    std::memcpy(next, &grant, sizeof grant);
    const float* const convolution = weights;
    for (int group = 0; group < band_groups; ++group) {
        weights = convolution;
        const auto rating = dense<0>(&margins[(1 + span * group) * sinr_rows], weights);
        for (int i = 0; i < band_outputs; ++i)
            next[grant_floats + i] += rating[i] / band_groups;
    }
    const auto first = dense<1>(seen.data(), weights);
    const auto second = dense<2>(first.data(), weights);
    return dense<3>(second.data(), weights);
}

} // namespace gr::blindrx::routing::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::routing
{

using namespace receiver;

HWY_EXPORT(forward);

general_network::general_network(std::span<const float> weights, float scale) : d_scale(scale)
{
    for (const auto& [inputs, outputs] : HWY_NAMESPACE::layers)
        for (int row = 0; row <= inputs; ++row, weights = weights.subspan(outputs)) {
            require(std::ssize(weights) >= outputs, "the weights do not fit the network");
            d_weights.insert(d_weights.end(), weights.begin(), weights.begin() + outputs);
            d_weights.resize(round_up<size_t>(d_weights.size(), dsp::widest), 0.0f);
        }
    require(weights.empty(), "the weights do not fit the network");
}

success_probabilities general_network::predict(const float* pilot,
                                               const grant_features& grant) const
{
    if (std::isnan(pilot[0]))
        return no_prediction;
    const auto odds = HWY_DYNAMIC_DISPATCH(forward)(pilot, grant, d_weights.data());
    const float steepness = 8 * d_scale * logistic(odds[max_passes]);
    success_probabilities predicted;
    for (int k = 0; k < max_passes; ++k)
        predicted[k] = std::max(logistic(steepness * odds[k]), k ? predicted[k - 1] : 0);
    return predicted;
}

} // namespace gr::blindrx::routing
#endif
