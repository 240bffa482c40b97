#include "analysis/allocation_equalizer.h"

#include "dsp/samples.h"
#include "receiver/loop.h"
#include "receiver/pusch_receiver.h"

namespace gr::blindrx::analysis
{

using namespace dsp;
using namespace phy;

namespace
{

bool are_adjacent(const lte::schedule& cell, const lte::grant& one, const lte::grant& other)
{
    const int apart = cell.pilot(0, 0, one).shift - cell.pilot(0, 0, other).shift;
    return wrap(apart + 1, lte::cyclic_shifts) <= 2;
}

} // namespace

void allocation_equalizer::estimate(const lte::schedule& cell, lte::grant_group group)
{
    d_plan = cell.plan_of(group[0].subframe, group);
    d_channel.resize(received().layout.channel_floats());
    d_estimator.from_pilots(received(), d_channel.data());
}

void allocation_equalizer::load(const lte::schedule& cell, const float* grid,
                                const detected_allocation& found)
{
    d_level = found.level;
    d_plan = cell.plan_of(found.first.subframe, {&found.first, 1});
    d_item.resize(received().layout.floats());
    receiver::extract_allocation(grid, cell.carrier(), d_antennas, d_plan.allocation,
                                 d_item.data());
}

/// Afterwards `d_channel` holds the estimate for the users that it returns.
std::vector<lte::grant> allocation_equalizer::find_users(const lte::schedule& cell,
                                                         const float* grid,
                                                         const detected_allocation& found)
{
    const auto count_present = [&](size_t users) {
        const auto verdicts = d_presence.find_users(received(), d_channel.data());
        return users -
               std::count(verdicts.begin(), verdicts.begin() + users, receiver::presence::absent);
    };
    load(cell, grid, found);
    for (const uint8_t shift : found.other_shifts) {
        std::vector pair{found.first, found.first};
        pair[1].dci_cyclic_shift = shift;
        estimate(cell, pair);
        if (count_present(2) == 2)
            return pair;
    }
    estimate(cell, {&found.first, 1});
    return std::vector(count_present(1), found.first);
}

allocation_equalizer::equalized_allocation
allocation_equalizer::equalize(size_t index, std::vector<lte::grant> grants, float prior)
{
    auto first_pass = job();
    d_equalizer.equalize({&first_pass, 1});
    equalized_allocation made{index, std::move(grants), {}, -INFINITY};
    for (int user = 0; user < d_plan.users; ++user) {
        made.symbols.push_back(symbols(user));
        made.odds = std::max(made.odds, prior + made.symbols.back().constellation_odds());
    }
    return made;
}

std::optional<allocation_equalizer::equalized_allocation>
allocation_equalizer::choose(const lte::schedule& cell, const float* grid,
                             std::span<const detected_allocation> rivals)
{
    // Below this SNR the data show no constellation, so the pilots' first choice stands.
    constexpr float telling_snr_db = 3;
    // Once a rival's data have these log odds, only the first few and those whose prior is above
    // its floor are still equalised.
    constexpr float fair_odds = 2;
    constexpr size_t always_tried = 3;
    // A second user with less than this share of the first one's power is more likely its echo, by
    // these log odds, and one with more is as much less likely to be.
    constexpr float echo_share = 0.4f, echo_odds = 2;
    std::optional<equalized_allocation> best;
    bool is_loaded = false;
    const auto consider = [&](equalized_allocation other) {
        if ((is_loaded = !best || other.odds > best->odds))
            best = std::move(other);
    };
    for (size_t index = 0; index < rivals.size(); ++index) {
        const auto& rival = rivals[index];
        if (best && (std::ranges::any_of(best->symbols, &equalized_user::is_clear) ||
                     (best->odds > fair_odds && rival.prior <= lowest_rival_prior &&
                      index >= always_tried)))
            break;
        const auto users = find_users(cell, grid, rival);
        is_loaded = false;
        if (users.empty())
            continue;
        const bool is_faint =
            rival.level < strong_level && pilot_estimate_of(0).snr_db < telling_snr_db;
        const float second_share =
            users.size() > 1 ? pilot_estimate_of(1).power / pilot_estimate_of(0).power : 0;
        consider(equalize(index, users, rival.prior));
        // One user's late paths look like a second user at the next shift.
        if (users.size() > 1 && are_adjacent(cell, users[0], users[1])) {
            estimate(cell, {&rival.first, 1});
            consider(equalize(index, {rival.first},
                              rival.prior + (second_share < echo_share ? echo_odds : -echo_odds)));
        }
        if (is_faint && index == 0)
            break;
    }
    if (best && !is_loaded) {
        load(cell, grid, rivals[best->index]);
        estimate(cell, best->grants);
    }
    return best;
}

receiver::equalizer_job allocation_equalizer::job()
{
    d_soft.start(d_plan.allocation);
    d_llr_buffer.assign(d_plan.llr_floats(), 0);
    return {.grid = received(),
            .channel = d_channel.data(),
            .soft = &d_soft,
            .llr_buffer = d_llr_buffer.data(),
            .calibrate = false};
}

void allocation_equalizer::cancel(int user, const plan& alone, std::span<const float> llr_buffer)
{
    auto sequences = std::make_shared<layer_sequences>(*alone.sequences[0]);
    d_plan.codewords[user] = alone.codewords[0];
    // A shortened user is silent in the last symbol, which the other may use.
    sequences->scrambling.resize(data_symbols * alone.bits_per_symbol(0) *
                                 half_row(d_plan.allocation.subcarriers));
    d_plan.sequences[user] = std::move(sequences);

    auto again = job();
    std::ranges::copy(llr_buffer, &d_llr_buffer[d_plan.llr_offset(user)]);
    again.fresh = {true, true};
    again.wanted[user] = false;
    d_equalizer.take_prior({&again, 1});
    d_estimator.refine(received(), &d_soft, d_channel.data());
    d_equalizer.equalize({&again, 1});
}

pilot_estimate allocation_equalizer::pilot_estimate_of(int user) const
{
    const auto grid = received();
    const int width = d_plan.allocation.subcarriers;
    std::vector<sample> response(width);
    sample slope = 0;
    float power = 0;
    for (size_t hop = 0; hop < d_plan.allocation.hops.size(); ++hop)
        for (int antenna = 0; antenna < d_antennas; ++antenna) {
            const int row =
                hop * grid.layout.hop_floats() + grid.layout.channel(antenna, user, level);
            from_row(&d_channel[row], width, response.data());
            slope += correlate(std::span(response).first(width - 1), &response[1]);
            power += energy(response) / (width * d_plan.allocation.hops.size());
        }
    return {power, receiver::snr_db(grid, d_channel.data(), user), d_level,
            float(-cycles(slope) / subcarrier_spacing),
            header<channel_header>(d_channel.data()).rotation[user]};
}

equalized_user allocation_equalizer::symbols(int user) const
{
    return {d_soft, user, d_plan.allocation.hops.size() > 1, comb_odds()};
}

/// In a shortened subframe, the last symbol is empty or has SRS, on every other subcarrier and in
/// a band of its own. Either way its power differs from that of the slot's other symbols.
float allocation_equalizer::comb_odds() const
{
    const auto grid = received();
    const int width = d_plan.allocation.subcarriers, half = half_row(width);
    // By resource block and comb.
    std::vector<float> last(width / 6), usual(last.size());
    for (int antenna = 0; antenna < d_antennas; ++antenna)
        for (int symbol = lte::slot_symbols; symbol < max_symbols; ++symbol) {
            const float* row = grid.row(antenna, symbol);
            auto& sums = symbol + 1 == max_symbols ? last : usual;
            for (int k = 0; k < width; ++k)
                sums[k / 12 * 2 + k % 2] += row[k] * row[k] + row[half + k] * row[half + k];
        }
    // Each free power gains about 0.6 by chance, and costs as much again.
    constexpr float cost = 1.2f, prior = -1.5f;
    const auto gain = [&](float own, float others, int values) {
        const float ratio =
            std::clamp(own * (lte::slot_symbols - 1) / (others + 1e-30f), 1e-3f, 1e3f);
        return values * (ratio - 1 - std::log(ratio)) - cost;
    };
    float by_block = 0;
    std::array<float, 2> last_comb{}, usual_comb{};
    for (size_t i = 0; i < last.size(); ++i) {
        by_block += gain(last[i], usual[i], 6);
        last_comb[i % 2] += last[i];
        usual_comb[i % 2] += usual[i];
    }
    return prior + std::max(by_block, gain(last_comb[0], usual_comb[0], width / 2) +
                                          gain(last_comb[1], usual_comb[1], width / 2));
}

} // namespace gr::blindrx::analysis
