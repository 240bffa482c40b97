#include "analysis/descrambled_bits.h"

#include "analysis/equalized_user.h"

#include "fec/gold.h"
#include "phy/lte/pusch.h"

#include <cmath>
#include <numbers>

namespace gr::blindrx::analysis
{

using namespace phy::lte;

namespace
{

constexpr float nats_per_bit = std::numbers::ln2_v<float>;
/// Log probabilities of 0, 1 and 2 bits of HARQ-ACK and of RI.
constexpr std::array<std::array<float, 3>, 2> indicator_priors{
    {{-0.5f, -1.5f, -1.7f}, {-0.15f, -2.2f, -3.5f}}};
/// Those of no CQI, of a size that is usual in the cell or in any, and of each other size.
constexpr float no_cqi_prior = -0.25f, usual_cqi_prior = -2.7f, common_cqi_prior = -5,
                other_cqi_prior = -7.5f;
/// TS 36.212 5.2.2.6 and 5.2.3.3: wideband with a PMI, and by subbands at each bandwidth.
constexpr std::array common_cqi{6, 7, 8, 11, 12, 18, 22, 24, 30};
constexpr int largest_cqi = 64, wideband_cqi = 4;
constexpr float hopeless = -30;

/// The wideband CQI and two bits for each subband (TS 36.213 table 7.2.1-3).
int subband_cqi(int prbs)
{
    const int subband = prbs <= 26 ? 4 : prbs <= 63 ? 6 : 8;
    return wideband_cqi + 2 * ((prbs + subband - 1) / subband);
}

} // namespace

float evidence_for(std::span<const float> soft, std::span<const uint8_t> bits)
{
    // A product of this many factors stays within the range of a double.
    constexpr size_t run = 64;
    float sum = 0;
    for (size_t first = 0; first < soft.size(); first += run) {
        double product = 1;
        for (size_t i = first; i < std::min(first + run, soft.size()); ++i)
            product *= 1 + soft[i] * (1 - 2 * bits[i]);
        sum += std::log(product);
    }
    return sum;
}

descrambled_bits::descrambled_bits(std::span<const float> soft, const grant& guess, int cell_id)
    : d_rows(guess.subcarriers()), d_columns(guess.data_symbols()), d_bits(guess.bits_per_symbol),
      d_soft(d_rows * d_columns * d_bits)
{
    const auto flips = fec::gold_sequence(
        scrambling_seed(guess.rnti, guess.subframe % frame_subframes, cell_id), std::ssize(d_soft));
    for (int column = 0, sent = 0; column < d_columns; ++column)
        for (int row = 0; row < d_rows; ++row)
            for (int bit = 0; bit < d_bits; ++bit, ++sent)
                d_soft[(row * d_columns + column) * d_bits + bit] =
                    soft[sent] * (1 - 2 * flips[sent]);

    read_indicator(harq_ack, soft, flips);
    read_indicator(rank_indicator, soft, flips);
    for (int i = 0, count = likeliest_elements(harq_ack); i < count; ++i) {
        const int element = (d_rows - 1 - i / 4) * d_columns + indicator_column(harq_ack, i);
        std::fill_n(&d_soft[element * d_bits], d_bits, 0.0f);
    }
    const int moved_rows = (likeliest_elements(rank_indicator) + 3) / 4;
    std::fill(d_soft.end() - moved_rows * d_columns * d_bits, d_soft.end(), 0.0f);
}

/// TS 36.212 5.2.2.6. Only an element's first two bits are coded, and the others are 1 as sent.
void descrambled_bits::read_indicator(control_kind kind, std::span<const float> soft,
                                      std::span<const uint8_t> flips)
{
    for (const int bits : {1, 2}) {
        auto& evidence = d_evidence[kind][bits - 1];
        std::array<float, 4> sums{};
        evidence.push_back(0);
        for (int i = 0; i < 4 * d_rows && evidence.back() > hopeless; ++i) {
            const int first = (indicator_column(kind, i) * d_rows + d_rows - 1 - i / 4) * d_bits;
            float best = -INFINITY;
            for (int value = 0; value < 1 << bits; ++value) {
                const std::array coded{value & 1, value >> 1, (value ^ value >> 1) & 1};
                std::array<uint8_t, 6> sent{0, 0, 1, 1, 1, 1};
                sent[0] = coded[bits > 1 ? 2 * i % 3 : 0] ^ flips[first];
                sent[1] = bits > 1 ? coded[(2 * i + 1) % 3] ^ flips[first + 1] : sent[0];
                sums[value] += evidence_for(soft.subspan(first, d_bits), sent);
                best = std::max(best, sums[value]);
            }
            evidence.push_back(best);
        }
    }
}

int descrambled_bits::likeliest_elements(control_kind kind) const
{
    // The choice of a size, a value and an end costs about this much.
    float best = 4;
    int elements = 0;
    for (const auto& evidence : d_evidence[kind])
        if (const auto peak = std::ranges::max_element(evidence); *peak > best) {
            best = *peak;
            elements = peak - evidence.begin();
        }
    return elements;
}

std::span<const float> descrambled_bits::first_block(int cqi_elements, int blocks) const
{
    const int elements = std::max(0, d_rows * d_columns - cqi_elements);
    return std::span(d_soft).last(elements * d_bits).first(elements / blocks * d_bits);
}

std::vector<control_option> descrambled_bits::indicator_options(control_kind kind, grant guess,
                                                                int block_bits,
                                                                const device& sender) const
{
    const float none = indicator_priors[kind][0];
    std::vector<control_option> options{{.prior = none, .score = none}};
    for (uint8_t bits = 1; bits <= 2; ++bits)
        for (uint8_t beta = 0; beta < beta_indices; ++beta) {
            guess.control_bits[kind] = bits;
            guess.beta[kind] = beta;
            const int elements = std::min(control_elements(guess, kind, block_bits), 4 * d_rows);
            const float prior =
                indicator_priors[kind][bits] + sender.beta_priors[kind][beta] - bits * nats_per_bit;
            if (const auto& evidence = d_evidence[kind][bits - 1];
                elements > 0 && elements < std::ssize(evidence))
                options.push_back({bits, beta, elements, prior, prior + evidence[elements]});
        }
    std::ranges::stable_sort(options, std::greater(), &control_option::score);
    return options;
}

float descrambled_bits::cqi_evidence(const control_option& option) const
{
    if (!option.bits)
        return 0;
    static const auto codes = [] {
        std::vector<fec::control_code> all;
        for (int bits = 1; bits <= largest_cqi; ++bits)
            all.push_back(fec::control_code::report(bits));
        return all;
    }();
    const auto& code = codes[option.bits - 1];
    const auto own =
        std::span(d_soft).first(std::min<size_t>(option.elements * d_bits, d_soft.size()));
    std::vector<float> llrs(code.coded_bits());
    for (size_t i = 0; i < own.size(); ++i)
        llrs[i % llrs.size()] -= own[i] * (1 + own[i] * own[i]);
    std::array<uint8_t, fec::control_code::max_bits> bits{};
    code.decode(llrs, bits);
    std::vector<uint8_t> coded(llrs.size()), sent(own.size());
    code.encode(bits, coded);
    for (size_t i = 0; i < sent.size(); ++i)
        sent[i] = coded[i % coded.size()];
    // A report may be lost in noise that the data survive.
    constexpr float least_evidence = -4;
    return std::max(least_evidence, evidence_for(own, sent) - option.bits * nats_per_bit);
}

std::vector<control_option> cqi_options(grant guess, int block_bits, const device& sender, int prbs,
                                        float least)
{
    std::vector<control_option> options;
    if (no_cqi_prior > least)
        options.push_back({.prior = no_cqi_prior});
    const std::array usual{wideband_cqi, subband_cqi(prbs), sender.cqi_sizes[0],
                           sender.cqi_sizes[1]};
    const float likeliest_beta = std::ranges::max(sender.beta_priors[channel_quality]);
    for (uint8_t bits = 1; bits <= largest_cqi && usual_cqi_prior + likeliest_beta > least;
         ++bits) {
        const float own = std::ranges::count(usual, bits)        ? usual_cqi_prior
                          : std::ranges::count(common_cqi, bits) ? common_cqi_prior
                                                                 : other_cqi_prior;
        for (uint8_t beta = 0; beta < beta_indices && own + likeliest_beta > least; ++beta) {
            const float prior = own + sender.beta_priors[channel_quality][beta];
            if (prior <= least)
                continue;
            guess.control_bits[channel_quality] = bits;
            guess.beta[channel_quality] = beta;
            const int elements = control_elements(guess, channel_quality, block_bits);
            if (elements < guess.subcarriers() * guess.data_symbols())
                options.push_back({bits, beta, elements, prior});
        }
    }
    return options;
}

} // namespace gr::blindrx::analysis
