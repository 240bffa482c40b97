// The max-log BCJR decoder of one constituent code, on 64 windows at once.
//
// Metrics are costs in unsigned bytes: a branch pays for each LLR that it contradicts. The best
// path stays near 0, so saturation touches only paths that have already lost.
#pragma once

#include "turbo_layout.h"
#include "turbo_trellis.h"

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

    /// Each window starts from the costs that its neighbours last reached.
    state_rows forward_start{}, backward_start{};
    state_rows forward_end{}, backward_end{};
};

struct sweep_request {
    lane_set lanes;
    /// Lanes in which both recursions first run once just to give the neighbours fresh costs.
    lane_set rehearsed;
    bool wants_parity;
    /// Where the other code's `input` is, and the way there.
    rows& other_input;
    const permutation& to_other;
    /// At least `layout::steps` long.
    std::vector<state_rows>& scratch;
};

/// Forgets the costs in `lanes`, whose `tail` is new.
void restart(constituent& code, const layout& layout, lane_set lanes);

/// Half an iteration.
void sweep(constituent& code, const layout& layout, const sweep_request& request);

/// After a sweep.
tail_rows tail_posterior(const constituent& code, lane_set lanes);

} // namespace gr::blindrx::fec::turbo
