#include "phy/lte/schedule.h"

#include "cache.h"
#include "dsp/dft.h"
#include "dsp/samples.h"
#include "fec/gold.h"
#include "phy/lte/pusch.h"
#include "phy/scrambling.h"
#include <gnuradio/blindrx/require.h>

#include <bit>

namespace gr::blindrx::phy::lte
{
namespace
{

/// For this grant's bits or more. A device's sequences come again in every frame.
std::shared_ptr<const std::vector<int8_t>> planes_for(uint32_t c_init, const grant& granted)
{
    constexpr unsigned least_symbols = 1 << 9, most_kept_bits = 1 << 22;
    static cache<std::array<uint32_t, 3>, std::vector<int8_t>> planes(most_kept_bits);
    const unsigned bits = granted.bits_per_symbol;
    const unsigned symbols = std::bit_ceil(
        std::max<unsigned>(granted.data_symbols() * granted.subcarriers(), least_symbols));
    return planes.get(
        {c_init, bits, symbols},
        [&] { return sign_planes(fec::gold_sequence(c_init, symbols * bits), bits); },
        symbols * bits);
}

} // namespace

schedule::sptr schedule::table(const cell& settings, std::vector<grant> grants)
{
    return sptr(new schedule(settings, std::move(grants), false, 0));
}

schedule::sptr schedule::standing(const cell& settings, std::vector<grant> grants, int first_number)
{
    return sptr(new schedule(settings, std::move(grants), true, first_number));
}

schedule::schedule(const cell& settings, std::vector<grant> grants, bool standing, int first_number)
    : d_cell(settings), d_pilots(settings), d_grants(std::move(grants)), d_standing(standing),
      d_first_number(first_number)
{
    require(!standing || !d_grants.empty(), "there are no grants");
    for (const grant& each : d_grants)
        require(dsp::dft::supports(each.subcarriers()) &&
                    std::ranges::max(each.prb_start) + each.prb_count <= settings.bandwidth_prb,
                "a grant in subframe ", each.subframe, " does not fit the cell");
    std::ranges::stable_sort(d_grants, {}, [](const grant& each) {
        return std::pair(each.subframe, each.prb_start[0]);
    });

    const grant first = standing ? d_grants.front() : grant{};
    d_carrier = {.fft_size = settings.fft_size,
                 .symbols = max_symbols,
                 .subcarriers =
                     prb_subcarriers * (standing ? first.prb_count : settings.bandwidth_prb),
                 .first_subcarrier = prb_subcarriers * (standing ? first.prb_start[0] : 0) -
                                     prb_subcarriers * settings.bandwidth_prb / 2,
                 // Timing advance leaves devices up to a microsecond early.
                 .window_advance = settings.fft_size / 64};
}

std::span<const grant> schedule::grants_in(int64_t subframe) const
{
    if (d_standing)
        return d_grants;
    return {std::ranges::lower_bound(d_grants, subframe, {}, &grant::subframe),
            std::ranges::upper_bound(d_grants, subframe, {}, &grant::subframe)};
}

int schedule::number_of(int64_t subframe) const
{
    return dsp::wrap(subframe + d_first_number, frame_subframes);
}

int schedule::first_subcarrier(const grant& granted, int slot) const
{
    return prb_subcarriers * granted.prb_start[slot] - prb_subcarriers * d_cell.bandwidth_prb / 2 -
           d_carrier.first_subcarrier;
}

plan schedule::plan_of(int64_t subframe, grant_group group) const
{
    const grant& first = group.front();
    const int users = std::ssize(group),
              end = max_symbols - (first.shortened && group.back().shortened);
    plan made{{first.subcarriers(), users, {dmrs_symbols.begin(), dmrs_symbols.end()}, {}, {}},
              users,
              {},
              {}};
    auto& allocation = made.allocation;
    allocation.data_symbols.reserve(end);
    for (int symbol = 0; symbol < end; ++symbol)
        if (!std::ranges::count(dmrs_symbols, symbol))
            allocation.data_symbols.push_back(symbol);
    for (int slot = 0, hops = 1 + first.hops(); slot < hops; ++slot)
        allocation.hops.push_back(
            {slot * slot_symbols, max_symbols / hops, first_subcarrier(first, slot)});

    for (int user = 0; user < users; ++user) {
        const grant& own = group[user];
        made.codewords[user] = codeword_of(own);
        const uint32_t c_init = scrambling_seed(own.rnti, number_of(subframe), d_cell.cell_id);
        layer_sequences sequences{dsp::rows(2, own.subcarriers()), pilot(subframe, 0, own).shift,
                                  scrambling_signs(allocation, *made.codewords[user],
                                                   *planes_for(c_init, own), own.data_symbols())};
        for (const int slot : {0, 1})
            pilot(subframe, slot, own).write(sequences.pilots[slot]);
        made.sequences[user] = std::make_shared<const layer_sequences>(std::move(sequences));
    }
    return made;
}

} // namespace gr::blindrx::phy::lte
