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
HWY_NOINLINE HWY_FLATTEN void descend(constituent& code, int column, state_costs* kept)
{
    const row *input = code.input.data(), *parity = code.parity.data();
    const ptrdiff_t steps = code.input.size();
    state_costs forward = load(code.start, column);
    const auto take_step = [&](ptrdiff_t step) {
#pragma GCC unroll 8
        for (int state = 0; state < states; ++state)
            if constexpr (Keep)
                kept[step].of[state] = forward.of[state];
        forward = step_forward(forward, branches(input[step], parity[step], column));
    };
    ptrdiff_t step = 0;
    for (; step + normalise_every <= steps; step += normalise_every) {
#pragma GCC unroll 8
        for (int i = 0; i < normalise_every; ++i)
            take_step(step + i);
        normalise(forward);
    }
    if (step < steps) {
#pragma GCC unroll 1
        for (; step < steps; ++step)
            take_step(step);
        normalise(forward);
    }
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
    ptrdiff_t step = steps;
    if (step % normalise_every != 0) {
#pragma GCC unroll 1
        while (step % normalise_every != 0)
            take_step(--step, backward);
        normalise(backward);
    }
    for (; step > 0; step -= normalise_every) {
        if (step == warm_up_steps)
            store(backward, code.warm_up, column);
#pragma GCC unroll 8
        for (int i = 1; i <= normalise_every; ++i)
            take_step(step - i, backward);
        normalise(backward);
    }
    store(backward, code.end, column);
}

HWY_NOINLINE HWY_FLATTEN void ascend_only(constituent& code, int column, const state_rows& from,
                                          int steps)
{
    const row *input = code.input.data(), *parity = code.parity.data();
    ascend(code, column, from, steps, [&](ptrdiff_t step, state_costs& backward) {
        step_backward(backward, branches(input[step], parity[step], column), backward, column);
    });
}

template <sweep_output Output>
HWY_NOINLINE HWY_FLATTEN void ascend_and_decode(constituent& code, int column,
                                                const state_costs* kept,
                                                const sweep_request& request)
{
    const row *input = code.input.data(), *parity = code.parity.data();
    const row* systematic = code.systematic.data();
    row *posterior = code.posterior.data(), *parity_posterior = code.parity_posterior.data();
    row* history = code.history.data();
    const llrs knee = load(request.knees, column);
    const scatter to_other(request.to_other, request.other_input.data());
    const auto* upcoming =
        request.upcoming ? request.upcoming : reinterpret_cast<const std::byte*>(input);
    ascend(code, column, code.end, code.input.size(), [&](ptrdiff_t step, state_costs& backward) {
        const path_costs paths = step_backward(
            backward, branches(input[step], parity[step], column), kept[step], column);
        if constexpr (Output >= sweep_output::posterior)
            store(llr(paths.with_bit), posterior[step], column);
        if constexpr (Output >= sweep_output::parity_posterior)
            store(llr(paths.with_parity), parity_posterior[step], column);
        const llrs gained =
            scaled(extrinsic(paths, load(input[step], column)), knee, history[step], column);
        to_other(hn::SaturatedAdd(load(systematic[step], column), gained), step, column);
        __builtin_prefetch(upcoming + step * sizeof(row));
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
        const auto taking = mask_of(d8, takers, column);
        const llrs order = load(layout.neighbour_order, column);
#pragma GCC unroll 8
        for (int state = 0; state < states; ++state)
            store(hn::TableLookupBytes(theirs.of[state], order), code.start[state], column, taking);
    });
}

void sweep(constituent& code, const layout& layout, const sweep_request& request)
{
    const lane_set with_neighbours = layout.windows > 2 ? request.lanes : 0;
    const lane_set full = with_neighbours & request.full_warm_up, brief = with_neighbours & ~full;
    for_columns(brief,
                [&](int column) { ascend_only(code, column, code.warm_up, code.warm_up_steps); });
    meet_neighbours(code, layout, brief);
    for_partners(
        code, full, [&](int column, int) { descend<false>(code, column, nullptr); },
        [&](int column, int) { ascend_only(code, column, code.end, layout.steps); });
    meet_neighbours(code, layout, full);

    using enum sweep_output;
    const auto decode = request.output == extrinsic   ? ascend_and_decode<extrinsic>
                        : request.output == posterior ? ascend_and_decode<posterior>
                                                      : ascend_and_decode<parity_posterior>;
    auto* kept = reinterpret_cast<state_costs*>(request.scratch.data());
    for_partners(
        code, request.lanes,
        [&](int column, int index) { descend<true>(code, column, kept + index * layout.steps); },
        [&](int column, int index) { decode(code, column, kept + index * layout.steps, request); });
    meet_neighbours(code, layout, full);
}

/// The last window is reversed, so its costs come from the end of the tail, where the state is 0.
HWY_INLINE branch_costs tail_branches(const tail_rows& tail, int from_end, int column)
{
    const int step = tail_steps - 1 - from_end;
    return branches(tail.systematic[step], tail.parity[step], column);
}

void restart(constituent& code, const layout& layout, lane_set lanes)
{
    for_columns(lanes, [&](int column) {
        const state_costs at_first = in_state_zero();
        state_costs at_last = at_first;
        for (int step = 0; step < tail_steps; ++step)
            at_last = step_forward(at_last, tail_branches(code.tail, step, column));
        normalise(at_last);
        const auto fresh = mask_of(d8, lanes, column);
        const auto first = mask_of(du8, layout.first_windows, column);
        const auto last = mask_of(du8, layout.last_windows, column);
#pragma GCC unroll 8
        for (int state = 0; state < states; ++state) {
            const costs known = hn::IfThenElse(first, at_first.of[state],
                                               hn::IfThenElseZero(last, at_last.of[state]));
            store(hn::BitCast(d8, known), code.start[state], column, fresh);
            store(hn::Zero(d8), code.warm_up[state], column, fresh);
        }
        for (row& values : code.history)
            store(hn::Set(d8, INT8_MIN), values, column, fresh);
    });
}

lane_set doubtful_lanes(const constituent& code, lane_set lanes, int steps, int least_llr)
{
    lane_set result = 0;
    for_columns(lanes, [&](int column) {
        costs least = hn::Set(du8, UINT8_MAX);
        for (int step = 0; step < steps; ++step) {
            const llrs passed = hn::Xor(load(code.history[step], column), hn::Set(d8, INT8_MIN));
            const llrs sum = hn::SaturatedAdd(load(code.input[step], column), passed);
            least = hn::Min(least, hn::BitCast(du8, hn::Abs(sum)));
        }
        result |= lanes_in(du8, hn::Lt(least, hn::Set(du8, least_llr)), column);
    });
    return result;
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
            const path_costs paths = step_backward(backward, tail_branches(code.tail, step, column),
                                                   forward[step], column);
            const int at = tail_steps - 1 - step;
            store(llr(paths.with_bit), result.systematic[at], column);
            store(llr(paths.with_parity), result.parity[at], column);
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
HWY_EXPORT(doubtful_lanes);
HWY_EXPORT(tail_posterior);

void restart(constituent& code, const layout& layout, lane_set lanes)
{
    HWY_DYNAMIC_DISPATCH(restart)(code, layout, lanes);
}

void sweep(constituent& code, const layout& layout, const sweep_request& request)
{
    HWY_DYNAMIC_DISPATCH(sweep)(code, layout, request);
}

lane_set doubtful_lanes(const constituent& code, lane_set lanes, int steps, int least_llr)
{
    return HWY_DYNAMIC_DISPATCH(doubtful_lanes)(code, lanes, steps, least_llr);
}

tail_rows tail_posterior(const constituent& code, lane_set lanes)
{
    return HWY_DYNAMIC_DISPATCH(tail_posterior)(code, lanes);
}

} // namespace gr::blindrx::fec::turbo
#endif
