#include "analysis/hypotheses.h"

#include "cache.h"

#include <cmath>

namespace gr::blindrx::analysis
{

using namespace phy::lte;

namespace
{

/// The order in which devices use the redundancy versions, and the log probability that the first
/// transmission received is each of them.
constexpr std::array<uint8_t, 4> rv_cycle{0, 2, 3, 1};
constexpr std::array<float, 4> first_rv_priors{-0.2f, -3.5f, -4.5f, -4.5f};
/// Further log probabilities. They only order the search, and no CRC depends on them.
constexpr float retransmission_prior = -0.7f, repeat_prior = -1, out_of_order_prior = -2;
constexpr float other_width_prior = -4, other_cell_prior = -4, without_64qam_prior = -1;
/// A block of more than this many times the bits that arrived leaves no trace in them.
constexpr float most_excess = 1.25f;
/// About ten MCS share a modulation.
constexpr float mcs_prior = -2.3f;

std::shared_ptr<const fec::transport_code> code_of(int tbs)
{
    static cache<int, fec::transport_code> codes(1024);
    return codes.get(tbs, [&] { return fec::transport_code::lte(tbs / 8); });
}

/// One depth-first walk through the tree of hypotheses, pruned by their prior.
class walk
{
public:
    walk(const hypothesis_space& space, float least, float most,
         const hypothesis_space::visitor& visit)
        : d_space(space), d_least(least), d_most(most), d_visit(visit)
    {
    }

    void run()
    {
        const float sender_prior = -std::log(float(d_space.senders.size()));
        for (const int cell_id : d_space.cell_ids)
            for (device* sender : d_space.senders) {
                d_guess = {sender, cell_id};
                const float prior =
                    sender_prior + (cell_id == d_space.cell_ids[0] ? 0 : other_cell_prior);
                repeat_block(prior + repeat_prior);
                d_guess.repeated = nullptr;
                std::vector chain{d_space.latest};
                extend_chain(chain, prior);
            }
    }

private:
    /// The process's last block again. An rv of 0 is left to the decoder, since a new block may
    /// differ from the last in a few bits only.
    void repeat_block(float prior)
    {
        const int64_t now = d_space.latest->grant.subframe;
        const auto& block = d_guess.sender->processes[now % phy::link::harq_processes];
        if (!block || now - block->grant.subframe > 4 * phy::link::harq_processes)
            return;
        d_guess.repeated = &*block;
        d_guess.count = 1;
        d_code = code_of(block->grant.tbs);
        const auto next_step = std::ranges::find(rv_cycle, block->grant.rv) - rv_cycle.begin() + 1;
        for (const int step : {1, 2, 3}) {
            start_part(0, d_space.latest, block->grant, rv_cycle[step]);
            vary_part(0,
                      prior + (step == next_step ? 0 : out_of_order_prior) +
                          d_space.latest->symbols.modulation_prior(block->grant.bits_per_symbol));
        }
    }

    /// `chain` has a block's transmissions, the latest first.
    void extend_chain(std::vector<detection*>& chain, float prior)
    {
        if (prior <= d_least)
            return;
        vary_format(chain, prior);
        if (chain.size() > d_space.earlier.size())
            return;
        const auto& rivals = d_space.earlier[chain.size() - 1];
        for (detection* before : rivals) {
            const bool is_as_wide = before->grant.prb_count == chain.back()->grant.prb_count;
            chain.push_back(before);
            extend_chain(chain,
                         prior + retransmission_prior + (is_as_wide ? 0 : other_width_prior));
            chain.pop_back();
        }
    }

    void vary_format(std::span<detection* const> chain, float prior)
    {
        d_guess.count = std::ssize(chain);
        grant first = chain.back()->grant;
        first.first_subframe = first.subframe;
        for (const auto [tbs, usual_bits] : d_space.formats[first.prb_count - 1])
            for (int bits = std::min(usual_bits, d_guess.sender->most_bits_per_symbol);
                 bits >= std::min(usual_bits, 4); bits -= 2) {
                const bool is_limited =
                    bits < std::min(usual_bits, d_guess.sender->most_bits_per_symbol);
                // A transmission that failed shows its modulation poorly, so the clearest counts.
                float clearest = 0,
                      own = prior + mcs_prior + (is_limited ? without_64qam_prior : 0);
                for (const detection* each : chain)
                    clearest = std::min(clearest, each->symbols.modulation_prior(bits));
                own += clearest / chain.size();
                float capacity = 0;
                for (detection* each : chain)
                    capacity += own > d_least ? each->capacity(bits) : 0;
                if (own <= d_least || tbs > most_excess * capacity)
                    continue;
                first.tbs = tbs;
                first.bits_per_symbol = bits;
                d_code = code_of(tbs);
                for (int step = 0; step + d_guess.count <= std::ssize(rv_cycle); ++step) {
                    for (int i = 0; i < d_guess.count; ++i)
                        start_part(i, chain[d_guess.count - 1 - i], first, rv_cycle[step + i]);
                    vary_part(0, own + first_rv_priors[step]);
                }
            }
    }

    void start_part(int index, detection* seen, const grant& block, uint8_t rv)
    {
        grant& own = (d_guess.storage[index] = {seen, seen->grant, nullptr, {}}).grant;
        own.rnti = d_guess.sender->rnti;
        own.first_subframe = block.first_subframe;
        own.tbs = block.tbs;
        own.bits_per_symbol = block.bits_per_symbol;
        own.initial_elements = block.initial_elements;
        own.rv = rv;
        own.control_bits = own.beta = {};
    }

    /// Shortening and the CQI's length, of this transmission and the later ones.
    void vary_part(int index, float prior)
    {
        if (prior <= d_least)
            return;
        if (index == d_guess.count)
            return finish(prior);
        auto& part = d_guess.storage[index];
        for (const bool shortened : {false, true}) {
            const float own = prior + part.seen->symbols.shortened_prior(shortened);
            if (own <= d_least)
                continue;
            part.grant.shortened = shortened;
            const grant& first = d_guess.storage[0].grant;
            if (!d_guess.repeated)
                part.grant.initial_elements = first.subcarriers() * first.data_symbols();
            auto options = cqi_options(part.grant, 8 * d_code->block_bytes(), *d_guess.sender,
                                       d_space.bandwidth_prb, d_least - own);
            // Only the length matters to the data, so each is tried once.
            std::ranges::sort(options, {}, [](const control_option& each) {
                return std::pair(each.elements, -each.prior);
            });
            part.cqi.elements = -1;
            for (const auto& option : options)
                if (option.elements != part.cqi.elements) {
                    part.cqi = option;
                    vary_part(index + 1, own + option.prior);
                }
        }
    }

    void finish(float prior)
    {
        if (prior > d_most)
            return;
        d_guess.score = prior;
        d_guess.block_bits = 8 * d_code->block_bytes();
        for (auto& part : std::span(d_guess.storage).first(d_guess.count))
            part.bits = &part.seen->bits(part.grant, d_guess.cell_id);
        d_visit(d_guess, *d_code);
    }

    const hypothesis_space& d_space;
    float d_least, d_most;
    const hypothesis_space::visitor& d_visit;
    hypothesis d_guess{};
    std::shared_ptr<const fec::transport_code> d_code;
};

} // namespace

void hypothesis_space::list(float least, float most, const visitor& visit) const
{
    walk(*this, least, most, visit).run();
}

} // namespace gr::blindrx::analysis
