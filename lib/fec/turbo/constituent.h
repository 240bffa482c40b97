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
    void resize(int steps)
    {
        for (rows* each : {&systematic, &parity, &input, &history, &posterior, &parity_posterior})
            each->resize(steps);
    }

    rows systematic, parity;
    /// The systematic LLR plus the other code's extrinsic one.
    rows input;
    /// The extrinsic LLRs that the last sweep passed on, plus 128.
    rows history;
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

/// What a sweep writes. Each includes those before it.
enum class sweep_output : uint8_t { extrinsic, posterior, parity_posterior };

struct sweep_request {
    lane_set lanes;
    /// Lanes whose warm-up is a run of both recursions over the whole window.
    lane_set full_warm_up;
    sweep_output output;
    /// For each lane, the size up to which extrinsic LLRs are scaled down more.
    const row& knees;
    /// Where the other code's `input` is, and the way there.
    rows& other_input;
    const permutation& to_other;
    /// At least `layout::steps` long.
    std::vector<state_rows>& scratch;
    /// Null, or `layout::steps` cache lines of later input to fetch in passing.
    const std::byte* upcoming;
};

/// Forgets the costs and the history in `lanes`, whose `tail` is new.
void restart(constituent& code, const layout& layout, lane_set lanes);

/// Half an iteration.
void sweep(constituent& code, const layout& layout, const sweep_request& request);

/// After a sweep: the lanes in whose first `steps` rows the input and the extrinsic LLR that was
/// passed on add up to less than `least_llr` in size.
lane_set doubtful_lanes(const constituent& code, lane_set lanes, int steps, int least_llr);

/// After a sweep.
tail_rows tail_posterior(const constituent& code, lane_set lanes);

} // namespace gr::blindrx::fec::turbo
