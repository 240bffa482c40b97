// On x86, GCC leaves dependent instructions next to each other unless it is asked to schedule.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("schedule-insns", "sched-pressure")
#endif

#include "fec/turbo/constituent.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fec/turbo/constituent.cc"
#include <hwy/foreach_target.h>

#include "fec/turbo/steps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::fec::turbo::HWY_NAMESPACE
{

/// The best path pays at most one parity LLR a step, so its cost need not be taken out each time.
constexpr int normalise_every = 8;

/// Down the rows. If `Keep`, `kept` receives the costs before each step.
template <bool Keep>
HWY_NOINLINE void descend(constituent& code, int column, state_costs* kept)
{
    const row *input = code.input.data(), *parity = code.parity.data();
    const int steps = code.input.size();
    const lane_mask reversed = reversed_at(column);
    state_costs forward = load(code.start, column);
    for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 8
        for (int state = 0; state < states; ++state)
            if constexpr (Keep)
                kept[step].of[state] = forward.of[state];
        forward = step_forward(
            forward, branches(load(input[step], column), load(parity[step], column), reversed));
        if (HWY_UNLIKELY((step + 1) % normalise_every == 0))
            normalise(forward);
    }
    normalise(forward);
    store(forward, code.met, column);
}

/// The costs of windows that run the other way. Each part is taken from the lane `sources` names.
HWY_INLINE state_costs facing(const state_rows& from, const part_starts& sources, int column)
{
    state_costs result;
#pragma GCC unroll 8
    for (int state = 0; state < states; ++state) {
        const auto part = [&](size_t lane) {
            return from[mirrored(state)].lane + sources[(column + lane) / part_lanes];
        };
        result.of[state] = hn::BitCast(du8, simd::load_blocks(d8, part, 0));
    }
    return result;
}

/// Up `steps` rows to the first. `take_step(step, costs)` moves the costs on.
template <class Step>
HWY_INLINE void ascend(constituent& code, int column, const state_rows& from, int steps,
                       const Step& take_step)
{
    state_costs backward = load(from, column);
    const int warm_up_steps = code.warm_up_steps;
    for (int step = steps - 1; step >= 0; --step) {
        take_step(step, backward);
        if (HWY_UNLIKELY(step % normalise_every == 0)) {
            normalise(backward);
            if (step == warm_up_steps)
                store(backward, code.warm_up, column);
        }
    }
    store(backward, code.end, column);
}

HWY_NOINLINE void ascend_only(constituent& code, int column, const state_rows& from, int steps)
{
    const row *input = code.input.data(), *parity = code.parity.data();
    const lane_mask reversed = reversed_at(column);
    ascend(code, column, from, steps, [&](int step, state_costs& backward) {
        backward = step_backward(
            backward, branches(load(input[step], column), load(parity[step], column), reversed));
    });
}

/// The sweeps that only pass on their extrinsic LLRs get a loop for each of the `Eighths`.
/// With 0 the loop does whatever the request says.
template <int Eighths>
HWY_FLATTEN void ascend_and_decode(constituent& code, int column, const state_costs* kept,
                                   const sweep_request& request)
{
    const row *input = code.input.data(), *parity = code.parity.data();
    const row* systematic = code.systematic.data();
    row *posterior = code.posterior.data(), *parity_posterior = code.parity_posterior.data();
    const scatter to_other(request.to_other, request.other_input.data());
    const int eighths = Eighths ? Eighths : request.eighths;
    const bool wants_parity = request.wants_parity;
    const lane_mask reversed = reversed_at(column);
    const auto* upcoming =
        request.upcoming ? request.upcoming : reinterpret_cast<const std::byte*>(input);
    ascend(code, column, code.end, code.input.size(), [&](int step, state_costs& backward) {
        const llrs x = load(input[step], column);
        const path_costs paths =
            join(kept[step], branches(x, load(parity[step], column), reversed), reversed, backward);
        if (eighths != 0) {
            const llrs gained = damped(extrinsic(paths, x), eighths);
            to_other(hn::SaturatedAdd(load(systematic[step], column), gained), step, column);
        }
        __builtin_prefetch(upcoming + step * sizeof(row));
        if constexpr (Eighths == 0) {
            store(llr(paths.with_bit(0), paths.with_bit(1)), posterior[step], column);
            if (wants_parity)
                store(llr(paths.with_parity(0), paths.with_parity(1)), parity_posterior[step],
                      column);
        }
    });
}

/// Calls `down(column, index)` and later `up(column, index)` for as few columns at a time as hold
/// both partners of a pair. `index` counts those columns.
template <class Down, class Up>
HWY_INLINE void for_partners(constituent& code, lane_set lanes, const Down& down, const Up& up)
{
    constexpr int columns = std::max(1, 2 * part_lanes / vector_lanes);
    for_columns(columns == 1 ? lanes : lanes & ~reversed_lanes, [&](int column) {
        for (int index = 0; index < columns; ++index)
            down(column + index * vector_lanes, index);
        for (int index = 0; index < columns; ++index) {
            const int own = column + index * vector_lanes;
            store(facing(code.met, partner_parts, own), code.end, own);
            up(own, index);
        }
    });
}

/// The costs that came back to the first row are those that the neighbours start from.
void meet_neighbours(constituent& code, const layout& layout, lane_set lanes)
{
    const lane_set takers = lanes & ~(layout.first_windows | layout.last_windows);
    for_columns(takers, [&](int column) {
        const state_costs theirs = facing(code.end, layout.neighbour_parts, column);
        const llrs order = load(layout.neighbour_order, column);
#pragma GCC unroll 8
        for (int state = 0; state < states; ++state)
            store(hn::TableLookupBytes(theirs.of[state], order), code.start[state], column, takers);
    });
}

void sweep(constituent& code, const layout& layout, const sweep_request& request)
{
    const lane_set edged = layout.windows > 2 ? request.lanes : 0;
    const lane_set rehearsed = edged & request.rehearsed, warmed = edged & ~rehearsed;
    for_columns(warmed,
                [&](int column) { ascend_only(code, column, code.warm_up, code.warm_up_steps); });
    meet_neighbours(code, layout, warmed);
    for_partners(
        code, rehearsed, [&](int column, int) { descend<false>(code, column, nullptr); },
        [&](int column, int) { ascend_only(code, column, code.end, layout.steps); });
    meet_neighbours(code, layout, rehearsed);

    const auto decode = request.wants_posterior ? ascend_and_decode<0>
                        : request.eighths == 5  ? ascend_and_decode<5>
                        : request.eighths == 6  ? ascend_and_decode<6>
                                                : ascend_and_decode<7>;
    auto* kept = reinterpret_cast<state_costs*>(request.scratch.data());
    for_partners(
        code, request.lanes,
        [&](int column, int index) { descend<true>(code, column, kept + index * layout.steps); },
        [&](int column, int index) { decode(code, column, kept + index * layout.steps, request); });
    meet_neighbours(code, layout, rehearsed);
}

/// The last window is reversed, so its costs come from the end of the tail, where the state is 0.
HWY_INLINE branch_costs tail_branches(const tail_rows& tail, int from_end, int column)
{
    const int step = tail_steps - 1 - from_end;
    return branches(load(tail.systematic[step], column), load(tail.parity[step], column),
                    reversed_at(column));
}

void restart(constituent& code, const layout& layout, lane_set lanes)
{
    for_columns(lanes, [&](int column) {
        const state_costs at_first = in_state_zero();
        state_costs at_last = at_first;
        for (int step = 0; step < tail_steps; ++step)
            at_last = step_forward(at_last, tail_branches(code.tail, step, column));
        normalise(at_last);
        const lane_mask first = mask_of(du8, layout.first_windows, column);
        const lane_mask last = mask_of(du8, layout.last_windows, column);
#pragma GCC unroll 8
        for (int state = 0; state < states; ++state) {
            const costs known = hn::IfThenElse(first, at_first.of[state],
                                               hn::IfThenElseZero(last, at_last.of[state]));
            store(hn::BitCast(d8, known), code.start[state], column, lanes);
            store(hn::Zero(d8), code.warm_up[state], column, lanes);
        }
    });
}

tail_rows tail_posterior(const constituent& code, lane_set lanes)
{
    tail_rows result{};
    for_columns(lanes, [&](int column) {
        state_costs forward[tail_steps] = {in_state_zero()};
        for (int step = 1; step < tail_steps; ++step)
            forward[step] =
                step_forward(forward[step - 1], tail_branches(code.tail, step - 1, column));
        state_costs backward = load(code.end, column);
        for (int step = tail_steps - 1; step >= 0; --step) {
            const path_costs paths = join(forward[step], tail_branches(code.tail, step, column),
                                          reversed_at(column), backward);
            const int at = tail_steps - 1 - step;
            store(llr(paths.with_bit(0), paths.with_bit(1)), result.systematic[at], column);
            store(llr(paths.with_parity(0), paths.with_parity(1)), result.parity[at], column);
        }
    });
    return result;
}

} // namespace gr::blindrx::fec::turbo::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::fec::turbo
{

HWY_EXPORT(restart);
HWY_EXPORT(sweep);
HWY_EXPORT(tail_posterior);

void restart(constituent& code, const layout& layout, lane_set lanes)
{
    HWY_DYNAMIC_DISPATCH(restart)(code, layout, lanes);
}

void sweep(constituent& code, const layout& layout, const sweep_request& request)
{
    HWY_DYNAMIC_DISPATCH(sweep)(code, layout, request);
}

tail_rows tail_posterior(const constituent& code, lane_set lanes)
{
    return HWY_DYNAMIC_DISPATCH(tail_posterior)(code, lanes);
}

} // namespace gr::blindrx::fec::turbo
#endif
