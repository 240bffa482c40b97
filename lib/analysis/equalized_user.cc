#include "analysis/equalized_user.h"

#include "phy/lte/dmrs.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace gr::blindrx::analysis
{

using namespace dsp;
using namespace phy;

namespace
{

/// Histograms of the size of I and Q have this many bins, up to this size.
constexpr int bins = 128;
constexpr float largest_size = 2.56f;
/// Likelihoods are tabulated for each whole dB of SNR between these.
constexpr int lowest_snr_db = -10, highest_snr_db = 28;
constexpr int snrs = highest_snr_db - lowest_snr_db + 1;

/// An error in the channel estimate is common to many symbols, so they count as no more than this.
constexpr float independent_symbols = 400;

using histogram = std::array<float, bins>;

void count(const float* row, int length, histogram& counts)
{
    for (const float* part : {row, row + half_row(length)})
        for (int i = 0; i < length; ++i)
            ++counts[int(std::fmin(std::abs(part[i]) * (bins / largest_size), bins - 1))];
}

/// The log probability of each bin, for equally likely levels in noise, with a few outliers.
histogram log_density(std::span<const double> levels, double variance)
{
    constexpr double outliers = 2e-3;
    const auto below = [&](int bin) {
        double sum = 0;
        for (const double level : levels)
            for (const double centre : {level, -level})
                sum += std::erf((bin * largest_size / bins - centre) / std::sqrt(variance));
        return bin < bins ? sum / (2 * levels.size()) : 1;
    };
    histogram logs;
    for (int bin = 0; bin < bins; ++bin)
        logs[bin] = std::log(below(bin + 1) - below(bin) + outliers / bins);
    return logs;
}

/// By modulation and SNR. The last "modulation" is Gaussian, with the same power.
const auto& densities()
{
    static const auto all = [] {
        std::array<std::array<histogram, snrs>, modulations + 1> made;
        for (int order = 0; order <= modulations; ++order) {
            const bool is_gaussian = order == modulations;
            std::vector<double> levels(is_gaussian ? 1 : 1 << order);
            for (size_t i = 0; i < levels.size() && !is_gaussian; ++i)
                levels[i] = (2 * i + 1) * std::sqrt(unit_variance(2 * order + 2) / 2);
            for (int i = 0; i < snrs; ++i)
                made[order][i] =
                    log_density(levels, std::pow(10, -0.1 * (lowest_snr_db + i)) + is_gaussian);
        }
        return made;
    }();
    return all;
}

float log_likelihood(const histogram& counts, int order, int snr_db)
{
    const auto& logs = densities()[order][snr_db - lowest_snr_db];
    return std::transform_reduce(counts.begin(), counts.end(), logs.begin(), 0.0f);
}

/// A data symbol's distance from its slot's pilot.
int symbols_from_pilot(int index)
{
    const int own = index % (data_symbols / 2) - lte::dmrs_symbols[0];
    return own + (own >= 0);
}

} // namespace

equalized_user::equalized_user(const receiver::soft_symbols& soft, int layer, bool hops,
                               float comb_odds)
    : d_symbols(data_symbols, soft.estimate.length())
{
    for (int index = 0; index < data_symbols; ++index) {
        const int row = layer * data_symbols + index;
        std::copy_n(soft.estimate[row], row_floats(subcarriers()), d_symbols[index]);
        d_error[index] = std::clamp(soft.moments[row].error, 1e-6f, 1e3f);
    }
    if (hops)
        remove_rotation();
    fit_constellations(comb_odds);
}

/// One pilot shows no frequency offset, but the fourth power of any QAM does.
void equalized_user::remove_rotation()
{
    // Up to 500 Hz in steps of 11, with a prior that has a deviation of 180 Hz.
    constexpr int steps = 45;
    constexpr float step = 0.005f, deviation = 0.08f;
    std::array<sample, lte::slot_symbols> sums{};
    float spread = 1e-9f;
    // The last symbol may be SRS.
    for (int index = 0; index + 1 < data_symbols; ++index)
        for (int i = 0; i < subcarriers(); ++i) {
            const sample value = d_symbols.at(index, i), square = value * value;
            const sample fourth = square * square / std::max(1.0f, std::norm(value) / 2);
            sums[symbols_from_pilot(index) + lte::dmrs_symbols[0]] -= fourth;
            spread += std::norm(fourth);
        }
    float best = -INFINITY;
    for (int i = -steps; i <= steps; ++i) {
        float fit = 0;
        for (int symbol = 0; symbol < lte::slot_symbols; ++symbol)
            fit += std::real(sums[symbol] *
                             std::polar(1.0f, -4 * step * i * (symbol - lte::dmrs_symbols[0])));
        const float score = fit * std::abs(fit) / spread - std::pow(step * i / deviation, 2.0f) / 2;
        if (score > best) {
            best = score;
            d_rotation = step * i;
        }
    }
    for (int index = 0; index < data_symbols; ++index) {
        const sample rotation = std::polar(1.0f, -d_rotation * symbols_from_pilot(index));
        for (int i = 0; i < subcarriers(); ++i)
            d_symbols.set(index, i, d_symbols.at(index, i) * rotation);
    }
}

void equalized_user::fit_constellations(float comb_odds)
{
    // The first symbol may lie on a ramp.
    histogram counts{}, last{};
    float error = 0;
    for (int index = 1; index + 1 < data_symbols; ++index) {
        count(d_symbols[index], subcarriers(), counts);
        error += d_error[index] / (data_symbols - 2);
    }
    count(d_symbols[data_symbols - 1], subcarriers(), last);

    // The log prior of the real SNR falls this fast for each dB above and below the predicted one.
    constexpr float above_cost = 2, below_cost = 0.7f;
    // No scheduler picks a modulation far below the SNR at which its lowest MCS decodes.
    constexpr std::array<float, modulations> needed_snr_db{lowest_snr_db, 7, 13};
    constexpr float lacking_cost = 0.5f;
    const float predicted =
        std::clamp<float>(-10 * std::log10(error), lowest_snr_db, highest_snr_db);
    // At a low SNR an error in the gain changes the histogram more than the modulation does, so the
    // likelihoods count in full only from 12 dB on.
    constexpr float full_weight_db = 12, least_weight = 0.15f;
    const float weight = std::min(1.0f, independent_symbols / (10 * subcarriers())) *
                         std::clamp(predicted / full_weight_db, least_weight, 1.0f);
    std::array<int, modulations> fitted{};
    for (int order = 0; order < modulations; ++order) {
        d_priors[order] = -INFINITY;
        for (int snr = lowest_snr_db; snr <= std::min<float>(highest_snr_db, predicted + 4);
             ++snr) {
            const float score =
                weight * log_likelihood(counts, order, snr) -
                std::max(above_cost * (snr - predicted), below_cost * (predicted - snr));
            if (score > d_priors[order]) {
                d_priors[order] = score;
                fitted[order] = snr;
            }
        }
        d_priors[order] -= lacking_cost * std::max(0.0f, needed_snr_db[order] - predicted);
        d_error_factors[order] = std::pow(10.0f, (predicted - fitted[order]) / 10);
    }
    const float best = std::ranges::max(d_priors);
    for (float& prior : d_priors)
        prior -= best;
    float gaussian = -INFINITY;
    for (int snr = lowest_snr_db; snr <= highest_snr_db; ++snr)
        gaussian = std::max(gaussian, weight * log_likelihood(counts, modulations, snr));
    d_constellation_odds = best - gaussian;

    // The last symbol lies far from its pilot, so it is allowed a little more noise.
    constexpr float surest_odds = 9;
    const int order = likeliest_bits_per_symbol() / 2 - 1;
    const int snr = std::max(lowest_snr_db, fitted[order] - 2);
    const float odds = log_likelihood(last, modulations, snr) - log_likelihood(last, order, snr);
    d_shortened_odds = std::clamp(comb_odds + odds, -surest_odds, surest_odds);
}

bool equalized_user::is_clear() const
{
    // A part of a spread signal is flatter than a Gaussian, by up to about 0.1 nats a symbol.
    constexpr float least_odds = 0.2f;
    return d_constellation_odds >
           least_odds * std::min<float>(independent_symbols, 10 * subcarriers());
}

float equalized_user::shortened_prior(bool shortened) const
{
    return -std::log1p(std::exp(shortened ? -d_shortened_odds : d_shortened_odds));
}

int equalized_user::likeliest_bits_per_symbol() const
{
    return 2 + 2 * static_cast<int>(std::ranges::max_element(d_priors) - d_priors.begin());
}

/// Returns the mean squared distance from the constellation.
float equalized_user::demap_symbol(const symbol_format& format, int index, float* llrs) const
{
    const int bits = format.bits_per_symbol;
    const float error =
        std::max(d_error[index] * d_error_factors[bits / 2 - 1], unit_variance(bits) / 16);
    const float distance = phy::demap(format, d_symbols[index], error, llrs);
    // A mean of n squared distances has a relative deviation of at most 1 / sqrt(n).
    if (distance > (1 + 2.5f / std::sqrt(float(subcarriers()))) * nearest_distance(bits, error))
        phy::demap(format, d_symbols[index], variance_behind(bits, distance), llrs);
    return distance;
}

void equalized_user::demap(const plan& planned, float* llr_buffer) const
{
    for (int index = 0; index < planned.data_count(0); ++index)
        demap_symbol(planned.format(0, index), index, llr_buffer + planned.llr_offset(0, index));
}

float equalized_user::evm() const
{
    const int bits = likeliest_bits_per_symbol(), symbols = data_symbols - (d_shortened_odds > 0);
    const aligned_vector<int8_t> unscrambled(bits * half_row(subcarriers()), 1);
    aligned_vector<float> llrs(unscrambled.size());
    float sum = 0;
    for (int index = 0; index < symbols; ++index)
        sum += demap_symbol({subcarriers(), bits, unscrambled.data()}, index, llrs.data());
    return std::sqrt(sum / symbols);
}

std::vector<float> equalized_user::soft_bits(int bits) const
{
    // Max-log LLRs from an estimated channel are about a fifth too large.
    constexpr float caution = 0.8f;
    const int length = subcarriers(), half = half_row(length);
    const aligned_vector<int8_t> unscrambled(bits * half, 1);
    aligned_vector<float> llr_buffer(unscrambled.size());
    std::vector<float> soft(data_symbols * length * bits);
    for (int index = 0; index < data_symbols; ++index) {
        demap_symbol({length, bits, unscrambled.data()}, index, llr_buffer.data());
        // tanh(-llr / 2), by a Pade approximant that reaches 1 at 3.
        for (float& value : llr_buffer) {
            const float x = std::min(std::max(-caution / 2 * value, -3.0f), 3.0f);
            value = surest_soft_bit * x * (27 + x * x) / (27 + 9 * x * x);
        }
        for (int bit = 0; bit < bits; ++bit)
            for (int i = 0; i < length; ++i)
                soft[(index * length + i) * bits + bit] = llr_buffer[bit * half + i];
    }
    return soft;
}

} // namespace gr::blindrx::analysis
