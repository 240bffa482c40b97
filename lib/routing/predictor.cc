#include <gnuradio/blindrx/routing/features.h>
#include <gnuradio/blindrx/routing/predictor.h>

namespace gr::blindrx::routing
{

using namespace receiver;

max_min::max_min(const phy::link& link) : d_one_user(link.users() == 1)
{
    constexpr int crc_bytes = 3;
    for (int layer = 0; layer < phy::max_layers; ++layer) {
        const auto& user = *link.plan_of(0).codewords[std::min(layer, link.users() - 1)];
        const float carried = 8.0f * (user.code.payload_bytes() + crc_bytes) * link.users() /
                              (link.layers() * link.layer_symbols());
        const float gap =
            0.8f - 3 * std::log10(std::max(1 - carried / user.bits_per_symbol, 0.02f));
        d_required[layer] = 10 * std::log10(std::exp2(carried) - 1) + gap;
    }
}

std::array<per_layer<float>, 2> max_min::margins_db(const float* pilot) const
{
    const auto margin = [&](int row, int layer) {
        return 10 * pilot[(row + layer) * pilot_features::columns] - d_required[layer];
    };
    per_layer<float> first, later;
    for (const int l : {0, 1}) {
        first[l] = margin(pilot_row::after_mmse, l);
        later[l] = std::max(first[l], std::min(margin(pilot_row::after_mmse, 1 - l),
                                               margin(pilot_row::after_cancelling, l)));
    }
    if (d_one_user) {
        first.fill(std::min(first[0], first[1]));
        later.fill(std::min(later[0], later[1]));
    }
    return {first, later};
}

chances max_min::predict(const float* pilot) const
{
    // For each R_k: the decibels by which it undercuts the rule, and the log odds of one more.
    constexpr chances gain_db{0.5f, 1.0f, 1.5f, 1.7f, 1.9f, 2.0f, 2.1f, 2.2f, 2.2f};
    constexpr chances slope{2.0f, 1.7f, 1.6f, 1.5f, 1.5f, 1.5f, 1.5f, 1.5f, 1.5f};
    const auto margins = margins_db(pilot);
    const int users = d_one_user ? 1 : 2;
    chances predicted{};
    for (int k = 0; k < max_passes; ++k) {
        for (int user = 0; user < users; ++user)
            predicted[k] += logistic(slope[k] * (margins[k > 0][user] + gain_db[k])) / users;
        predicted[k] = std::max(predicted[k], predicted[std::max(k - 1, 0)]);
    }
    return predicted;
}

predictor::predictor(const phy::link& link, network ask, bool thrifty, size_t fewest)
    : d_rule(link), d_network(std::move(ask)), d_thrifty(thrifty), d_fewest(fewest)
{
}

void predictor::predict(std::span<const float> features, std::span<chances> out)
{
    if (out.empty())
        return;
    if (d_network && !d_thrifty)
        return d_network(features, out);

    // A packet with this chance in R_1 is not shed for `loss`, whatever a network would say.
    constexpr float safe = 0.99f;
    constexpr size_t floats = pilot_features::rows * pilot_features::columns;
    require(features.size() == out.size() * floats, "the max-min rule reads the input 'pilot'");
    d_doubtful.clear();
    d_features.clear();
    for (size_t packet = 0; packet < out.size(); ++packet) {
        const auto pilot = features.subspan(packet * floats, floats);
        out[packet] = d_rule.predict(pilot.data());
        if (d_network && out.size() >= d_fewest && out[packet][1] < safe) {
            d_doubtful.push_back(packet);
            d_features.insert(d_features.end(), pilot.begin(), pilot.end());
        }
    }
    if (d_doubtful.empty())
        return;
    d_answers.resize(d_doubtful.size());
    d_network(d_features, d_answers);
    for (size_t i = 0; i < d_doubtful.size(); ++i)
        out[d_doubtful[i]] = d_answers[i];
}

std::optional<int> likely_branch(const chances& predicted, int users, std::span<const int> branches)
{
    for (const int k : branches)
        if (predicted.at(k) > 1 - 0.5f / users)
            return k;
    return std::nullopt;
}

} // namespace gr::blindrx::routing
