// One step of the max-log BCJR algorithm, on a vector of windows.
//
// Metrics are costs in unsigned bytes: a branch pays for each LLR that it contradicts. The best
// path stays near 0, so saturation touches only paths that have already lost.

#if defined(BLINDRX_TURBO_STEPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BLINDRX_TURBO_STEPS_INL_H
#undef BLINDRX_TURBO_STEPS_INL_H
#else
#define BLINDRX_TURBO_STEPS_INL_H
#endif

#include "fec/turbo/constituent.h"
#include "fec/turbo/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::fec::turbo::HWY_NAMESPACE
{

constexpr hn::ScalableTag<uint8_t> du8;
using costs = hn::Vec<hn::ScalableTag<uint8_t>>;

struct state_costs {
    costs of[states];
};

/// By the two bits of a branch: [systematic][parity], or the other way round in reversed lanes.
struct branch_costs {
    costs of[2][2];
};

/// The cheapest whole path through one step, by [systematic bit][parity bit] in every lane.
struct path_costs {
    costs of[2][2];

    HWY_INLINE costs with_bit(int bit) const { return hn::Min(of[bit][0], of[bit][1]); }
    HWY_INLINE costs with_parity(int bit) const { return hn::Min(of[0][bit], of[1][bit]); }
};

using lane_mask = hn::Mask<hn::ScalableTag<uint8_t>>;

HWY_INLINE lane_mask reversed_at(int column)
{
    return mask_of(du8, reversed_lanes, column);
}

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

HWY_INLINE costs cost_of_zero(llrs values)
{
    return hn::BitCast(du8, hn::Max(values, hn::Zero(d8)));
}

HWY_INLINE branch_costs branches(llrs input, llrs parity, lane_mask reversed)
{
    const costs x = hn::BitCast(du8, input), p = hn::BitCast(du8, parity);
    const costs first = hn::IfThenElse(reversed, p, x), second = hn::IfThenElse(reversed, x, p);
    const costs zeros = cost_of_zero(input) + cost_of_zero(parity);
    return {{{zeros, zeros - second}, {zeros - first, zeros - first - second}}};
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
                           lane_mask reversed, state_costs& backward)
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
    return {{{paths.of[0][0], hn::IfThenElse(reversed, paths.of[1][0], paths.of[0][1])},
             {hn::IfThenElse(reversed, paths.of[0][1], paths.of[1][0]), paths.of[1][1]}}};
}

HWY_INLINE llrs llr(costs of_zero, costs of_one)
{
    const costs half = hn::Set(du8, 128);
    return hn::SaturatedSub(hn::BitCast(d8, hn::Xor(of_zero, half)),
                            hn::BitCast(d8, hn::Xor(of_one, half)));
}

/// What a step's paths say of its bit, beyond the `input` that they have paid for.
HWY_INLINE llrs extrinsic(const path_costs& paths, llrs input)
{
    const costs paid = hn::Xor(cost_of_zero(input), hn::Set(du8, 128));
    return hn::SaturatedSub(hn::BitCast(d8, paths.with_bit(0) - paid),
                            hn::BitCast(d8, paths.with_bit(1) - paid) + input);
}

/// 5, 6 or 7 eighths of the values. One average rounds down and one up, to leave little bias.
HWY_INLINE llrs damped(llrs values, int eighths)
{
    const costs zero = hn::Set(du8, 128), below_zero = hn::Set(du8, 127);
    const costs whole = hn::Xor(hn::BitCast(du8, values), zero);
    costs part = hn::AverageRound(whole, below_zero);
    if (eighths != 6)
        part = hn::AverageRound(part, eighths == 7 ? whole : below_zero);
    return hn::BitCast(d8, hn::Xor(hn::AverageRound(whole, part), zero));
}

} // namespace gr::blindrx::fec::turbo::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
