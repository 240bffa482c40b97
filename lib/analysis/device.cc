#include "analysis/device.h"

#include "phy/lte/pusch.h"

#include <cmath>

namespace gr::blindrx::analysis
{

using namespace phy::lte;

namespace
{

/// Log odds: the least that any offset keeps, since a cell may change them, and what one
/// transmission says against those that do not fit it.
constexpr float least_odds = -8, misfit_odds = -3;
/// srsRAN's eNB signals this index, and others' lie near it.
constexpr int usual_beta = 6;

void normalize(std::array<float, beta_indices>& priors, control_kind kind)
{
    const float best = std::ranges::max(priors);
    float sum = 0;
    for (int index = 0; index < beta_indices; ++index) {
        float& prior = priors[index];
        prior = beta_offset(kind, index) > 0 ? std::max(prior - best, least_odds) : -INFINITY;
        sum += std::exp(prior);
    }
    for (float& prior : priors)
        prior -= std::log(sum);
}

} // namespace

device::device(uint16_t own_rnti, int most_bits, const std::optional<std::array<int, 3>>& betas)
    : rnti(own_rnti), most_bits_per_symbol(most_bits)
{
    for (const control_kind kind : {harq_ack, rank_indicator, channel_quality}) {
        for (int index = 0; index < beta_indices; ++index)
            beta_priors[kind][index] = betas ? least_odds * (index != (*betas)[kind])
                                             : -0.2f * std::abs(index - usual_beta);
        normalize(beta_priors[kind], kind);
    }
}

void device::learn(const grant& decoded)
{
    const int block_bits = 8 * fec::transport_code::lte(decoded.tbs / 8).block_bytes();
    for (const control_kind kind : {harq_ack, rank_indicator, channel_quality}) {
        if (!decoded.control_bits[kind])
            continue;
        grant other = decoded;
        for (other.beta[kind] = 0; other.beta[kind] < beta_indices; ++other.beta[kind])
            if (control_elements(other, kind, block_bits) !=
                control_elements(decoded, kind, block_bits))
                beta_priors[kind][other.beta[kind]] += misfit_odds;
        normalize(beta_priors[kind], kind);
    }
    if (const int size = decoded.control_bits[channel_quality]; size && size != cqi_sizes[0])
        cqi_sizes = {size, cqi_sizes[0]};
}

std::array<int, 3> device::likeliest_betas() const
{
    std::array<int, 3> betas{};
    for (int kind = 0; kind < phy::control_fields; ++kind)
        betas[kind] = std::ranges::max_element(beta_priors[kind]) - beta_priors[kind].begin();
    return betas;
}

} // namespace gr::blindrx::analysis
