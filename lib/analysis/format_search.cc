#include "analysis/format_search.h"

#include "fec/rate_matching.h"

#include <cmath>

namespace gr::blindrx::analysis
{

using namespace phy::lte;

namespace
{

/// The log priors down to which each slice of hypotheses reaches.
constexpr std::array<float, 4> slices{-4.5f, -7.5f, -10.5f, -14};
/// A hypothesis is decoded from this score on, and its format believed without a CRC from that.
constexpr float promising_odds = 3, decisive_odds = 8;
/// The work that one detection may take: steps of trellis tests, and decodings.
constexpr int most_steps = 120'000, most_trials = 24;
/// A trellis test that is undecided after `longest_test` steps is left to the decoder. A CQI is
/// costly to decode, so that waits until its hypothesis has survived `steps_before_cqi`.
constexpr int longest_test = 1536, steps_before_cqi = 192;
/// Soft bits are cautious, so a block may decode with this many times the bits that they carry.
constexpr float capacity_margin = 1.15f;
/// A block that is known is looked for in this many bits.
constexpr int compared_bits = 512;

} // namespace

format_search::format_search(const phy::lte::cell& settings, std::vector<int> cell_ids,
                             std::vector<device> devices, std::vector<mcs_formats> formats)
    : d_settings(settings), d_cell_ids(std::move(cell_ids)), d_cell(schedule::table(settings, {})),
      d_devices(std::move(devices)), d_formats(std::move(formats))
{
    require(!d_cell_ids.empty() && d_cell_ids[0] == settings.cell_id &&
                std::ssize(d_formats) >= settings.bandwidth_prb,
            "the search needs the cell's id, and formats for each width");
}

/// The log of its probability for each unit of the work that it has taken. At a high code rate, a
/// test says next to nothing, and would otherwise hold up all that are less likely.
float format_search::candidate::priority() const
{
    constexpr float most_of_cqi = 4;
    return guess.score + std::clamp(cqi_evidence.value_or(0), -most_of_cqi, most_of_cqi) -
           (guess.score < promising_odds ? std::log1p(float(test.steps()) / trellis_test::stride)
                                         : 0);
}

/// The same pilots under another id.
schedule::sptr format_search::cell_with(int cell_id) const
{
    if (cell_id == d_cell->cell_id())
        return d_cell;
    auto settings = d_settings;
    settings.delta_ss =
        (settings.delta_ss + settings.cell_id - cell_id + sequence_groups) % sequence_groups;
    settings.cell_id = cell_id;
    return schedule::table(settings, {});
}

void format_search::add(const hypothesis& guess, const fec::transport_code& code)
{
    const auto& block = code.blocks()[0];
    auto& made = d_candidates.emplace_back(candidate{guess, trellis_test(block), true});
    float capacity = 0;
    for (const auto& part : guess.parts()) {
        const auto soft = part.bits->first_block(part.cqi.elements, std::ssize(code.blocks()));
        capacity += part.seen->capacity(part.grant.bits_per_symbol);
        if (!guess.repeated) {
            made.test.add(soft, part.grant.rv);
            continue;
        }
        const int count = std::min<int>(compared_bits, std::ssize(soft));
        std::vector<uint8_t> sent;
        for (const int source :
             fec::rate_matching(8 * block.bytes, 8 * block.filler_bytes, count, part.grant.rv))
            sent.push_back(guess.repeated->coded[source]);
        made.guess.score += evidence_for(soft.first(count), sent);
    }
    made.may_decode = guess.repeated || capacity_margin * capacity > 8 * code.block_bytes();
    d_open.emplace_back(made.priority(), d_candidates.size() - 1);
    std::ranges::push_heap(d_open);
}

bool format_search::decodes(const hypothesis& guess)
{
    const auto cell = cell_with(guess.cell_id);
    d_trial.plan(guess, *cell, d_settings.bandwidth_prb);
    if (!d_trial.decode(guess, *cell))
        return false;
    d_cell = cell;
    d_cell_ids = {guess.cell_id};
    d_is_confirmed = true;
    for (int i = 0; i < guess.count; ++i)
        if (const auto& own = d_trial.transmissions()[i]; own.is_confirmed) {
            guess.parts()[i].seen->grant = own.grant;
            guess.parts()[i].seen->known = detection::block;
        }
    const known_block& block = d_trial.block();
    guess.sender->learn(block.grant);
    guess.sender->processes[block.grant.subframe % phy::link::harq_processes] = block;
    return true;
}

/// Until a hypothesis decodes, or none is left above `least`.
bool format_search::test_down_to(float least)
{
    while (!d_open.empty() && d_open[0].first > least && d_steps_left > 0 && d_trials_left > 0) {
        std::ranges::pop_heap(d_open);
        candidate& own = d_candidates[d_open.back().second];
        auto& [guess, test, may_decode, cqi_evidence] = own;
        if (guess.score < promising_odds && !guess.repeated && !test.is_finished() &&
            test.steps() < longest_test) {
            d_steps_left -= trellis_test::stride;
            guess.score += test.advance();
            if (!cqi_evidence && test.steps() >= steps_before_cqi)
                cqi_evidence = guess.parts().back().bits->cqi_evidence(guess.parts().back().cqi);
            d_open.back().first = own.priority();
            std::ranges::push_heap(d_open);
            continue;
        }
        if (!guess.repeated)
            d_undecoded.push_back(d_open.back().second);
        d_open.pop_back();
        if (!may_decode || (guess.repeated && guess.score < promising_odds))
            continue;
        --d_trials_left;
        if (decodes(guess))
            return true;
    }
    return false;
}

/// The receiver's iterations and later retransmissions may still deliver a block whose format is
/// beyond doubt. Padding fits many formats, so it must also be far ahead of the others.
void format_search::accept_format_without_crc()
{
    std::erase_if(d_undecoded,
                  [&](size_t index) { return d_candidates[index].guess.score < promising_odds; });
    const hypothesis* best = nullptr;
    float best_odds = decisive_odds, next_odds = 0;
    for (const size_t index :
         std::span(d_undecoded).first(std::min<size_t>(d_undecoded.size(), most_trials))) {
        auto& [guess, test, may_decode, cqi_evidence] = d_candidates[index];
        while (!test.is_finished() && guess.score > 0)
            guess.score += test.advance();
        // The latest transmission must add to what the earlier ones show by themselves.
        const float earlier =
            guess.count > 1 ? guess.parts()[guess.count - 2].seen->format_odds : 0;
        const float odds = guess.score - earlier;
        const bool is_rival =
            best && best->parts().back().grant.tbs != guess.parts().back().grant.tbs;
        if (is_rival)
            next_odds = std::max(next_odds, std::min(odds, best_odds));
        if (odds > best_odds) {
            best = &guess;
            best_odds = odds;
        }
    }
    if (!best || best_odds < next_odds + decisive_odds || best->cell_id != d_cell->cell_id())
        return;
    d_trial.plan(*best, *d_cell, d_settings.bandwidth_prb);
    for (int i = 0; i < best->count; ++i) {
        detection& seen = *best->parts()[i].seen;
        seen.grant = d_trial.transmissions()[i].grant;
        seen.known = detection::format;
    }
    best->parts().back().seen->format_odds = best->score;
}

const block_trial::transmission* format_search::identify(hypothesis_space space,
                                                         std::span<const uint16_t> busy)
{
    for (device& each : d_devices)
        if (!std::ranges::count(busy, each.rnti))
            space.senders.push_back(&each);
    if (space.senders.empty())
        return nullptr;
    const std::vector<int> cell_ids = d_cell_ids;
    space.cell_ids = cell_ids;
    space.formats = d_formats;
    space.bandwidth_prb = d_settings.bandwidth_prb;
    d_candidates.clear();
    d_open.clear();
    d_undecoded.clear();
    d_steps_left = most_steps;
    d_trials_left = most_trials;

    // Each further device makes all hypotheses less likely, and must not push them out of reach.
    const float shift = -std::log(float(space.senders.size()));
    bool is_decoded = false;
    for (float most = 0; const float least : slices) {
        space.list(least + shift, most, std::bind_front(&format_search::add, this));
        most = least + shift;
        is_decoded = test_down_to(most);
        const bool stands_out = std::ranges::any_of(d_undecoded, [&](size_t index) {
            return d_candidates[index].guess.score >= promising_odds;
        });
        if (is_decoded || d_steps_left <= 0 || d_trials_left <= 0 ||
            (stands_out && least < slices[1]))
            break;
    }
    if (!is_decoded)
        accept_format_without_crc();
    space.latest->forget_bits();
    for (const auto& round_trip : space.earlier)
        for (detection* each : round_trip)
            each->forget_bits();
    return is_decoded ? &d_trial.transmissions().back() : nullptr;
}

} // namespace gr::blindrx::analysis
