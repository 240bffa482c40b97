#include "routing/router.h"

#include "routing/features.h"

namespace gr::blindrx::routing
{

using namespace receiver;

std::array<per_layer<float>, 2> max_min_margins_db(const float* pilot, const grant_features& grant)
{
    const auto margin = [&](int row, int layer) {
        return 10 * (pilot[(row + layer) * pilot_features::columns] -
                     grant.rows[layer].own.required_sinr);
    };
    per_layer<float> first, later;
    for (const int l : {0, 1}) {
        first[l] = margin(pilot_row::after_mmse, l);
        later[l] = std::max(first[l], std::min(margin(pilot_row::after_mmse, 1 - l),
                                               margin(pilot_row::after_cancelling, l)));
    }
    if (grant.users() == 1) {
        first.fill(std::min(first[0], first[1]));
        later.fill(std::min(later[0], later[1]));
    }
    return {first, later};
}

success_probabilities max_min_prediction(const float* pilot, const grant_features& grant)
{
    // For each R_k: the decibels by which it undercuts the rule, and the log odds of one more.
    constexpr std::array gain_db{0.5f, 1.0f, 1.5f, 1.7f, 1.9f, 2.0f, 2.1f, 2.2f, 2.2f};
    constexpr std::array slope{2.0f, 1.7f, 1.6f, 1.5f, 1.5f, 1.5f, 1.5f, 1.5f, 1.5f};
    const auto margins = max_min_margins_db(pilot, grant);
    const int users = grant.users();
    success_probabilities predicted{};
    for (int k = 0; k < max_passes; ++k) {
        for (int user = 0; user < users; ++user)
            predicted[k] += logistic(slope[k] * (margins[k > 0][user] + gain_db[k])) / users;
        predicted[k] = std::max(predicted[k], predicted[std::max(k - 1, 0)]);
    }
    return predicted;
}

network
packet_by_packet(std::function<success_probabilities(const float*, const grant_features&)> rule)
{
    return [rule = std::move(rule)](auto features, auto grants, auto out) {
        require(features.size() == out.size() * pilot_features::floats,
                "there must be an input 'pilot' for each packet");
        for (size_t packet = 0; packet < out.size(); ++packet)
            out[packet] = rule(&features[packet * pilot_features::floats], grants[packet]);
    };
}

router pilot_router(network ask)
{
    return [ask = std::move(ask)](std::span<const packet> batch, std::span<const int> chosen,
                                  std::span<success_probabilities> out) {
        if (batch[chosen[0]].known_channel)
            return;
        pilot_features extractor;
        std::vector<float> features(chosen.size() * pilot_features::floats);
        std::vector<grant_features> grants;
        for (float* next = features.data(); const int index : chosen) {
            const packet& own = batch[index];
            grants.emplace_back(own.grid.plan, own.grid.layout.antennas(), own.users);
            extractor.extract(own.grid, own.channel, grants.back().has_alike_layers(), next);
            next += pilot_features::floats;
        }
        ask(features, grants, out);
    };
}

std::optional<int> likely_branch(const success_probabilities& predicted, int users,
                                 std::span<const int> branches)
{
    for (const int k : branches)
        if (predicted.at(k) > 1 - 0.5f / users)
            return k;
    return std::nullopt;
}

} // namespace gr::blindrx::routing
