#include "turbo_constituent.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fec/turbo_constituent.cc"
#include <hwy/foreach_target.h>

#include "turbo_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::fec::turbo::HWY_NAMESPACE
{

constexpr hn::ScalableTag<uint8_t> du8;
using costs = hn::Vec<hn::ScalableTag<uint8_t>>;

/// The best path pays at most one parity LLR a step, so its cost need not be taken out each time.
constexpr int normalise_every = 4;

struct state_costs {
    costs of[states];
};

struct branch_costs {
    costs of_bit[2];
    /// [systematic bit][parity bit]
    costs of[2][2];
};

/// The cheapest whole path through one step, by [systematic bit][parity bit].
struct path_costs {
    costs of[2][2];

    HWY_INLINE costs with_bit(int bit) const { return hn::Min(of[bit][0], of[bit][1]); }
    HWY_INLINE costs with_parity(int bit) const { return hn::Min(of[0][bit], of[1][bit]); }
};

HWY_INLINE state_costs load(const state_rows& from, int column)
{
    state_costs result;
#pragma GCC unroll 8
    for (int state = 0; state < states; ++state)
        result.of[state] = hn::BitCast(du8, load(from[state], column));
    return result;
}

HWY_INLINE void store(const state_costs& values, state_rows& to, int column)
{
#pragma GCC unroll 8
    for (int state = 0; state < states; ++state)
        store(hn::BitCast(d8, values.of[state]), to[state], column);
}

HWY_INLINE state_costs in_state_zero()
{
    state_costs result;
    for (int state = 0; state < states; ++state)
        result.of[state] = hn::Set(du8, state == 0 ? 0 : 255);
    return result;
}

HWY_INLINE branch_costs branches(const row& input, const row& parity, int column)
{
    const llrs x = load(input, column), p = load(parity, column);
    const costs x0 = hn::BitCast(du8, hn::Max(x, hn::Zero(d8))), x1 = x0 - hn::BitCast(du8, x);
    const costs p0 = hn::BitCast(du8, hn::Max(p, hn::Zero(d8))), p1 = p0 - hn::BitCast(du8, p);
    return {{x0, x1}, {{x0 + p0, x0 + p1}, {x1 + p0, x1 + p1}}};
}

HWY_INLINE void normalise(state_costs& values)
{
    const costs* of = values.of;
    const costs least = hn::Min(hn::Min(hn::Min(of[0], of[1]), hn::Min(of[2], of[3])),
                                hn::Min(hn::Min(of[4], of[5]), hn::Min(of[6], of[7])));
#pragma GCC unroll 8
    for (costs& value : values.of)
        value = value - least;
}

HWY_INLINE state_costs step_forward(const state_costs& before, const branch_costs& branch)
{
    state_costs after;
#pragma GCC unroll 16
    for (int edge = 0; edge < 2 * states; ++edge) {
        const int state = edge / 2, bit = edge % 2;
        const costs sum =
            hn::SaturatedAdd(before.of[state], branch.of[bit][parity_bit(state, bit)]);
        costs& best = after.of[next_state(state, bit)];
        best = state % 2 == 0 ? sum : hn::Min(best, sum);
    }
    return after;
}

/// The cost from `state` to the end of the window, if `bit` comes next.
HWY_INLINE costs onward(const state_costs& after, const branch_costs& branch, int state, int bit)
{
    return hn::SaturatedAdd(after.of[next_state(state, bit)],
                            branch.of[bit][parity_bit(state, bit)]);
}

HWY_INLINE state_costs step_backward(const state_costs& after, const branch_costs& branch)
{
    state_costs before;
#pragma GCC unroll 8
    for (int state = 0; state < states; ++state)
        before.of[state] =
            hn::Min(onward(after, branch, state, 0), onward(after, branch, state, 1));
    return before;
}

/// Also takes `backward` one step back, since that needs the same sums.
HWY_INLINE path_costs join(const state_costs& forward, const branch_costs& branch,
                           state_costs& backward)
{
    const state_costs after = backward;
    path_costs paths;
#pragma GCC unroll 8
    for (int state = 0; state < states; ++state) {
        const costs rest[] = {onward(after, branch, state, 0), onward(after, branch, state, 1)};
        backward.of[state] = hn::Min(rest[0], rest[1]);
#pragma GCC unroll 2
        for (int bit = 0; bit < 2; ++bit) {
            const costs whole = hn::SaturatedAdd(forward.of[state], rest[bit]);
            costs& best = paths.of[bit][parity_bit(state, bit)];
            // States 0 and 2 are the first to have each pair of bits.
            best = state == 0 || state == 2 ? whole : hn::Min(best, whole);
        }
    }
    return paths;
}

HWY_INLINE llrs llr(costs of_zero, costs of_one)
{
    const costs half = hn::Set(du8, 128);
    return hn::SaturatedSub(hn::BitCast(d8, hn::Xor(of_zero, half)),
                            hn::BitCast(d8, hn::Xor(of_one, half)));
}

/// Max-log overrates its extrinsic LLRs. One average rounds down and one up, to leave no bias.
HWY_INLINE llrs three_quarters(llrs values)
{
    const costs half = hn::Set(du8, 128), raised = hn::Xor(hn::BitCast(du8, values), half);
    const costs scaled = hn::AverageRound(raised, hn::AverageRound(raised, hn::Set(du8, 127)));
    return hn::BitCast(d8, hn::Xor(scaled, half));
}

void rehearse(constituent& code, int steps, int column)
{
    const row *input = code.input.data(), *parity = code.parity.data();
    state_costs forward = load(code.forward_start, column);
    for (int step = 0; step < steps; ++step) {
        forward = step_forward(forward, branches(input[step], parity[step], column));
        if (step % normalise_every == normalise_every - 1)
            normalise(forward);
    }
    normalise(forward);
    store(forward, code.forward_end, column);

    state_costs backward = load(code.backward_start, column);
    for (int step = steps - 1; step >= 0; --step) {
        backward = step_backward(backward, branches(input[step], parity[step], column));
        if (step % normalise_every == 0)
            normalise(backward);
    }
    store(backward, code.backward_end, column);
}

void sweep_column(constituent& code, const sweep_request& request, int steps, int column)
{
    const row *input = code.input.data(), *parity = code.parity.data();
    const row* systematic = code.systematic.data();
    row *posterior = code.posterior.data(), *parity_posterior = code.parity_posterior.data();
    auto* kept = reinterpret_cast<state_costs*>(request.scratch.data());
    const scatter to_other(request.to_other, request.other_input.data());
    const bool wants_parity = request.wants_parity;

    state_costs forward = load(code.forward_start, column);
    for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 8
        for (int state = 0; state < states; ++state)
            kept[step].of[state] = forward.of[state];
        forward = step_forward(forward, branches(input[step], parity[step], column));
        if (step % normalise_every == normalise_every - 1)
            normalise(forward);
    }
    normalise(forward);
    store(forward, code.forward_end, column);

    state_costs backward = load(code.backward_start, column);
    for (int step = steps - 1; step >= 0; --step) {
        const branch_costs branch = branches(input[step], parity[step], column);
        const path_costs paths = join(kept[step], branch, backward);
        const costs zero = paths.with_bit(0), one = paths.with_bit(1);
        const llrs extrinsic = llr(zero - branch.of_bit[0], one - branch.of_bit[1]);
        store(llr(zero, one), posterior[step], column);
        to_other(hn::SaturatedAdd(load(systematic[step], column), three_quarters(extrinsic)), step,
                 column);
        if (wants_parity)
            store(llr(paths.with_parity(0), paths.with_parity(1)), parity_posterior[step], column);
        if (step % normalise_every == 0)
            normalise(backward);
    }
    store(backward, code.backward_end, column);
}

void hand_over(const state_rows& from, const permutation& way, lane_set busy, lane_set takers,
               state_rows& to)
{
    state_rows moved;
    for_columns(busy, [&](int column) {
        for (int state = 0; state < states; ++state)
            scatter(way, &moved[state])(load(from[state], column), 0, column);
    });
    for_columns(busy, [&](int column) {
        for (int state = 0; state < states; ++state)
            store(load(moved[state], column), to[state], column, takers);
    });
}

void meet_neighbours(constituent& code, const layout& layout, lane_set lanes)
{
    hand_over(code.forward_end, layout.to_next_window, lanes, lanes & ~layout.first_windows,
              code.forward_start);
    hand_over(code.backward_end, layout.to_previous_window, lanes, lanes & ~layout.last_windows,
              code.backward_start);
}

void sweep(constituent& code, const layout& layout, const sweep_request& request)
{
    if (request.rehearsed) {
        for_columns(request.rehearsed, [&](int column) { rehearse(code, layout.steps, column); });
        meet_neighbours(code, layout, request.rehearsed);
    }
    for_columns(request.lanes,
                [&](int column) { sweep_column(code, request, layout.steps, column); });
    meet_neighbours(code, layout, request.lanes);
}

/// Sets `known` lanes to `values` and the rest of `lanes` to no knowledge.
void start_from(const state_costs& values, lane_set lanes, lane_set known, state_rows& to,
                int column)
{
    for (int state = 0; state < states; ++state) {
        store(hn::Zero(d8), to[state], column, lanes);
        store(hn::BitCast(d8, values.of[state]), to[state], column, lanes & known);
    }
}

void restart(constituent& code, const layout& layout, lane_set lanes)
{
    for_columns(lanes, [&](int column) {
        state_costs backward = in_state_zero();
        for (int step = tail_steps - 1; step >= 0; --step)
            backward = step_backward(
                backward, branches(code.tail.systematic[step], code.tail.parity[step], column));
        normalise(backward);
        start_from(in_state_zero(), lanes, layout.first_windows, code.forward_start, column);
        start_from(backward, lanes, layout.last_windows, code.backward_start, column);
    });
}

tail_rows tail_posterior(const constituent& code, lane_set lanes)
{
    tail_rows result{};
    for_columns(lanes, [&](int column) {
        branch_costs branch[tail_steps];
        state_costs forward[tail_steps + 1] = {load(code.forward_end, column)};
        for (int step = 0; step < tail_steps; ++step) {
            branch[step] = branches(code.tail.systematic[step], code.tail.parity[step], column);
            forward[step + 1] = step_forward(forward[step], branch[step]);
        }
        state_costs backward = in_state_zero();
        for (int step = tail_steps - 1; step >= 0; --step) {
            const path_costs paths = join(forward[step], branch[step], backward);
            store(llr(paths.with_bit(0), paths.with_bit(1)), result.systematic[step], column);
            store(llr(paths.with_parity(0), paths.with_parity(1)), result.parity[step], column);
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
