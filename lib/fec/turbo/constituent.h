// The max-log BCJR decoder of one constituent code, on 64 windows at once.
//
// The code's two polynomials mirror each other. Read backwards it is therefore the same trellis,
// with the bits of each state reversed and with systematic and parity bits swapped. One recursion
// down the rows is thus the forward one for even windows and the backward one for odd windows.
// Partners meet in the last row, trade their costs, and come back up with the other recursion.
// Only between neighbours must costs be taken from the iteration before. They are taken a few rows
// short of the edge, and a warm-up carries them over those rows with the new LLRs.
#pragma once

#include "fec/turbo/layout.h"
#include "fec/turbo/trellis.h"

namespace gr::blindrx::fec::turbo
{

using state_rows = std::array<row, states>;

/// The termination, in the lane of each block's last window.
struct tail_rows {
    row systematic[tail_steps], parity[tail_steps];
};

/// All LLRs are in this code's own bit order.
struct constituent {
    explicit constituent(int steps)
        : systematic(steps), parity(steps), input(steps), posterior(steps), parity_posterior(steps)
    {
    }

    rows systematic, parity;
    /// The systematic LLR plus the other code's extrinsic one.
    rows input;
    rows posterior, parity_posterior;
    tail_rows tail{};

    /// Costs at the first row: those that a sweep starts from, and those that it came back with.
    state_rows start{}, end{};
    /// Costs at the last row, for the partners.
    state_rows met{};
    /// The costs that the last sweep brought back up to row `warm_up_steps`, a multiple of 8.
    state_rows warm_up{};
    int warm_up_steps = 0;
};

struct sweep_request {
    lane_set lanes;
    /// Lanes in which, for a warm-up, both recursions first run in full.
    lane_set rehearsed;
    /// Max-log overrates its extrinsic LLRs, so the other code gets 5, 6 or 7 eighths of them.
    /// With 0 its `input` is not needed again, and stays.
    int eighths;
    /// Whether `posterior` and `parity_posterior` are needed.
    bool wants_posterior, wants_parity;
    /// Where the other code's `input` is, and the way there.
    rows& other_input;
    const permutation& to_other;
    /// `layout::steps` long.
    std::vector<state_rows>& scratch;
    /// Null, or `layout::steps` cache lines of later input to fetch in passing.
    const std::byte* upcoming;
};

/// Forgets the costs in `lanes`, whose `tail` is new.
void restart(constituent& code, const layout& layout, lane_set lanes);

/// Half an iteration.
void sweep(constituent& code, const layout& layout, const sweep_request& request);

/// After a sweep.
tail_rows tail_posterior(const constituent& code, lane_set lanes);

} // namespace gr::blindrx::fec::turbo
