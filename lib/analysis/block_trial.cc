#include "analysis/block_trial.h"

#include "receiver/agreement.h"

#include <cmath>

namespace gr::blindrx::analysis
{

using namespace phy;
using namespace phy::lte;

namespace
{

/// A wrong guess runs through all of them, and a right one near its threshold needs about as many.
constexpr int turbo_iterations = 6;
/// Log odds beyond which a size of HARQ-ACK or RI is not tried, and the most sizes that are.
constexpr float decisive_odds = 7;
constexpr size_t most_options = 3;

void set_field(grant& granted, control_kind kind, const control_option& option)
{
    granted.control_bits[kind] = option.bits;
    granted.beta[kind] = option.beta;
}

block_trial::transmission received(const detection& seen, const grant& granted,
                                   const schedule& cell)
{
    block_trial::transmission made{granted, cell.plan_of(granted.subframe, {&granted, 1}), {}, {}};
    made.llr_buffer.resize(made.plan.llr_floats());
    seen.symbols.demap(made.plan, made.llr_buffer.data());
    return made;
}

/// The likeliest first, and of those with one size and length only the likeliest.
std::vector<control_option> close_rivals(const std::vector<control_option>& ranked)
{
    std::vector<control_option> kept;
    for (const auto& option : ranked)
        if (option.score > ranked[0].score - decisive_odds && kept.size() < most_options &&
            std::ranges::none_of(kept, [&](const control_option& other) {
                return other.bits == option.bits && other.elements == option.elements;
            }))
            kept.push_back(option);
    return kept;
}

/// Of the CQIs that have the part's length, the one that fits best.
control_option likeliest_cqi(const hypothesis& guess, const hypothesis::part& part,
                             int bandwidth_prb)
{
    if (!part.cqi.elements)
        return {};
    auto options = cqi_options(part.grant, guess.block_bits, *guess.sender, bandwidth_prb,
                               part.cqi.prior - decisive_odds);
    std::erase_if(options, [&](const auto& each) { return each.elements != part.cqi.elements; });
    std::ranges::stable_sort(options, std::greater(), &control_option::prior);
    // A size whose code fits well is right. No code fits a report that was lost in noise.
    control_option best = options.front();
    best.score = -INFINITY;
    for (auto& option : options) {
        if (best.score > best.prior + decisive_odds && option.prior < best.prior - decisive_odds)
            break;
        option.score = option.prior + part.bits->cqi_evidence(option);
        best = option.score > best.score ? option : best;
    }
    return best;
}

} // namespace

block_trial::block_trial() : d_decoder(turbo_iterations) {}

void block_trial::plan(const hypothesis& guess, const schedule& cell, int bandwidth_prb)
{
    d_transmissions.clear();
    d_options.clear();
    for (const auto& part : guess.parts()) {
        grant granted = part.grant;
        set_field(granted, channel_quality, likeliest_cqi(guess, part, bandwidth_prb));
        auto& own = d_options.emplace_back();
        for (const control_kind kind : {harq_ack, rank_indicator}) {
            own[kind] = close_rivals(
                part.bits->indicator_options(kind, granted, guess.block_bits, *guess.sender));
            set_field(granted, kind, own[kind][0]);
        }
        d_transmissions.push_back(received(*part.seen, granted, cell));
    }
}

bool block_trial::decode_block()
{
    const transmission& latest = d_transmissions.back();
    const auto& code = latest.plan.code(0);
    d_earlier.assign(d_transmissions.size() > 1 ? code.coded_bits() : 0, 0);
    for (const auto& each : std::span(d_transmissions).first(d_transmissions.size() - 1))
        for (size_t index = 0; index < code.blocks().size(); ++index) {
            const auto& block = code.blocks()[index];
            std::vector<float> sum(block.coded_bits);
            each.plan.codewords[0]->maps[index].collect(each.llr_buffer.data(),
                                                        &d_earlier[block.first_coded], sum);
            std::ranges::copy(sum, &d_earlier[block.first_coded]);
        }
    d_decoder.start(code, d_decoding);
    d_decoder.add(*latest.plan.codewords[0], latest.llr_buffer.data(),
                  {.earlier = d_earlier.empty() ? nullptr : d_earlier.data()}, d_decoding);
    d_decoder.flush();

    d_block.payload.resize(code.payload_bytes());
    // Zeros are a codeword of every size, so they tell none.
    if (!d_decoding.deliver(code, d_block.payload) ||
        std::ranges::none_of(d_block.payload, std::identity()))
        return false;
    d_block.coded.resize(code.coded_bits());
    for (const auto& block : code.blocks())
        code.encode(block, d_decoding.bytes, d_block.coded);
    return true;
}

/// Writes what the transmission sent, if it carries the block. Returns the log-likelihood of that.
float block_trial::compare(transmission& own) const
{
    // A distorted symbol must not outweigh many clean ones.
    constexpr float largest_llr = 6;
    const codeword& word = *own.plan.codewords[0];
    own.sent.assign(own.llr_buffer.size(), 0);
    for (size_t index = 0; index < word.maps.size(); ++index)
        word.maps[index].write_bits(&d_block.coded[word.code.blocks()[index].first_coded],
                                    own.sent.data());

    control_values values{};
    for (const auto& field : word.control) {
        std::vector<float> llrs(field.code.coded_bits());
        field.map.collect(own.llr_buffer.data(), nullptr, llrs);
        field.code.decode(llrs, values[field.index]);
    }
    write_control(word, values, {certain, certain, certain}, own.sent.data());
    float misfit = 0;
    for (size_t i = 0; i < own.sent.size(); ++i)
        if (own.sent[i] * own.llr_buffer[i] < 0)
            misfit += std::min(std::abs(own.llr_buffer[i]), largest_llr);
    return -misfit;
}

void block_trial::confirm(transmission& own) const
{
    const codeword& word = *own.plan.codewords[0];
    receiver::agreement test;
    for (size_t index = 0; index < word.maps.size(); ++index)
        test.add(word.maps[index], own.llr_buffer.data(),
                 &d_block.coded[word.code.blocks()[index].first_coded]);
    own.is_confirmed = test.is_confirmed();
}

/// The data tell the sizes of HARQ-ACK and RI far better than the fields alone do.
void block_trial::choose_indicators(const hypothesis& guess, const schedule& cell, int index)
{
    transmission& best = d_transmissions[index];
    float best_fit = compare(best);
    for (const control_kind kind : {rank_indicator, harq_ack}) {
        float best_prior = d_options[index][kind][0].prior;
        for (const auto& option : std::span(d_options[index][kind]).subspan(1)) {
            grant granted = best.grant;
            set_field(granted, kind, option);
            auto other = received(*guess.parts()[index].seen, granted, cell);
            if (const float fit = compare(other); fit + option.prior > best_fit + best_prior) {
                best = std::move(other);
                best_fit = fit;
                best_prior = option.prior;
            }
        }
    }
}

bool block_trial::decode(const hypothesis& guess, const schedule& cell)
{
    if (guess.repeated)
        d_block = *guess.repeated;
    // RI moves the last data, and with several code blocks all that follow the first.
    auto& ranks = d_options.back()[rank_indicator];
    for (size_t tried = 1; !guess.repeated && !decode_block(); ++tried) {
        if (tried == ranks.size() || !(d_decoding.blocks[0].decoded || guess.score > 0))
            return false;
        std::rotate(ranks.begin(), ranks.begin() + 1, ranks.end());
        grant granted = d_transmissions.back().grant;
        set_field(granted, rank_indicator, ranks[0]);
        d_transmissions.back() = received(*guess.parts().back().seen, granted, cell);
    }
    for (int index = 0; index < guess.count; ++index) {
        choose_indicators(guess, cell, index);
        confirm(d_transmissions[index]);
    }
    d_block.grant = d_transmissions.back().grant;
    return d_transmissions.back().is_confirmed;
}

} // namespace gr::blindrx::analysis
