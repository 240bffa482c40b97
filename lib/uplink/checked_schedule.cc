#include "uplink/checked_schedule.h"

#include <algorithm>

namespace gr::blindrx
{

using namespace phy::lte;

schedule::sptr checked_schedule(const cell& cell, std::vector<grant> grants)
{
    require(cell.bandwidth_prb >= 6 && cell.bandwidth_prb <= 100, "bandwidth_prb must be 6 to 100");
    require(cell.fft_size % 128 == 0 && cell.fft_size > prb_subcarriers * cell.bandwidth_prb,
            "fft_size must be a multiple of 128 that holds the band, not ", cell.fft_size);
    require(cell.cell_id >= 0 && cell.delta_ss >= 0 && cell.cyclic_shift >= 0 &&
                cell.cyclic_shift < std::ssize(cell_shifts),
            "cell_id, delta_ss or cyclic_shift is out of range");
    for (grant& each : grants) {
        const auto check = [&](bool holds, const char* rule) {
            require(holds, "the grant in subframe ", each.subframe, ": ", rule);
        };
        check(each.subframe >= 0, "subframes count from 0");
        check(each.tbs > 0 && each.tbs % 8 == 0, "tbs must be a positive multiple of 8");
        check(each.bits_per_symbol == 2 || each.bits_per_symbol == 4 || each.bits_per_symbol == 6,
              "bits_per_symbol must be 2, 4 or 6");
        check(each.rv < 4 && each.dci_cyclic_shift < 8, "rv or dci_cyclic_shift is out of range");
        if (each.initial_elements == 0) {
            each.first_subframe = each.subframe;
            each.initial_elements = each.subcarriers() * each.data_symbols();
        }
    }
    auto table = schedule::table(cell, std::move(grants));
    for (const grant& each : table->grants()) {
        const auto shares_blocks = [&](const grant& other) {
            return other.prb_start == each.prb_start;
        };
        const auto is_wider = [&](const grant& other) {
            return shares_blocks(other) && other.prb_count > each.prb_count;
        };
        const auto others = table->grants_in(each.subframe);
        require(std::ranges::count_if(others, shares_blocks) <= phy::max_layers &&
                    std::ranges::none_of(others, is_wider),
                "grants in subframe ", each.subframe, " must lie apart, or coincide in pairs");
    }
    return table;
}

} // namespace gr::blindrx
