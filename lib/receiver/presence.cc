#include "receiver/presence.h"

namespace gr::blindrx::receiver
{

using namespace phy;

namespace
{

/// The log-likelihood ratios from which pilots count as doubtful, and as sent. Noise reaches the
/// first in about one unused grant of 200, and the second in fewer than one of 5,000.
constexpr float least_evidence = 7, sure_evidence = 11;

/// What an estimate leaves of the pilots, and the share of their dimensions that it took for that.
struct pilot_fit {
    double residual = 0, dimensions = 0;
};

pilot_fit fit_of(const received_grid& packet, const float* channel)
{
    const auto& where = packet.plan.allocation;
    const int half = dsp::half_row(where.subcarriers), pilots = std::ssize(where.pilot_symbols);
    const auto at = [&](const float* row, int k) { return sample(row[k], row[half + k]); };
    pilot_fit fit;
    for (int index = 0; index < pilots; ++index) {
        const int symbol = where.pilot_symbols[index], hop = where.hop_of(symbol);
        const float* own = channel + hop * packet.layout.hop_floats();
        const auto& estimate = header<channel_header>(own);
        const auto phases = phases_of(where.hops[hop], where.layers, estimate)[symbol];
        const float time = where.hops[hop].time_of(symbol);
        fit.dimensions += estimate.excess_noise / pilots;
        for (int antenna = 0; antenna < packet.layout.antennas(); ++antenna)
            for (int k = 0; k < where.subcarriers; ++k) {
                sample rest = at(packet.row(antenna, symbol), k);
                for (int l = 0; l < where.layers; ++l)
                    rest -= (at(own + packet.layout.channel(antenna, l, level), k) +
                             time * at(own + packet.layout.channel(antenna, l, slope), k)) *
                            phases[l] * at(packet.plan.pilot(l, index), k);
                fit.residual += std::norm(rest);
            }
    }
    return fit;
}

} // namespace

per_layer<presence> presence_test::find_users(const received_grid& packet, const float* channel)
{
    per_layer<float> evidence{}, power{};
    for (size_t hop = 0; hop < packet.plan.allocation.hops.size(); ++hop) {
        const auto& estimate = header<channel_header>(channel + hop * packet.layout.hop_floats());
        for (int user = 0; user < packet.plan.users; ++user) {
            evidence[user] += estimate.evidence[user];
            for (int antenna = 0; antenna < packet.layout.antennas(); ++antenna)
                power[user] += estimate.power[antenna][user];
        }
    }

    // Some of a strong user's pilot leaks into the estimate of a neighbouring shift, 10 dB down or
    // more.
    const int strong = power[1] > power[0], weak = 1 - strong;
    constexpr float most_leakage = 0.1f;
    if (evidence[weak] >= least_evidence && power[weak] < most_leakage * power[strong])
        evidence[weak] = std::min(evidence_beside(strong, packet, channel), evidence[weak]);
    const auto verdict = [](float ratio) {
        return ratio >= sure_evidence    ? presence::present
               : ratio >= least_evidence ? presence::doubtful
                                         : presence::absent;
    };
    return {verdict(evidence[0]), verdict(evidence[1])};
}

float presence_test::evidence_beside(int strong, const received_grid& pair, const float* channel)
{
    plan single{
        pair.plan.allocation, 1, {pair.plan.codewords[strong]}, {pair.plan.sequences[strong]}};
    single.allocation.layers = 1;
    const received_grid alone(single, pair.item, pair.layout.antennas());
    d_channel.resize(alone.layout.channel_floats());
    d_estimator.from_pilots(alone, d_channel.data(),
                            {header<channel_header>(channel).rotation[strong]});

    const pilot_fit one = fit_of(alone, d_channel.data()), two = fit_of(pair, channel);
    const double samples = single.allocation.pilot_symbols.size() * single.allocation.subcarriers *
                           pair.layout.antennas();
    // Each dimension that an estimate takes removes up to twice its share of the noise as well.
    const double gain =
        std::log(one.residual / two.residual) - 2 * std::max(0.0, two.dimensions - one.dimensions);
    return samples * gain;
}

} // namespace gr::blindrx::receiver
