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

/// The cheapest whole path through one step, by the value of its systematic and of its parity bit.
struct path_costs {
    costs with_bit[2], with_parity[2];
};

/// `in_reversed` in the lanes of odd windows, and `in_forward` in the others.
HWY_INLINE costs by_direction(costs in_forward, costs in_reversed, int column)
{
    if constexpr (vector_lanes == part_lanes)
        return reversed_lanes >> column & 1 ? in_reversed : in_forward;
    else
        return hn::OddEvenBlocks(in_reversed, in_forward);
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

HWY_INLINE branch_costs branches(const row& inputs, const row& parities, int column)
{
    const llrs input = load(inputs, column), parity = load(parities, column);
    const costs x = hn::BitCast(du8, input), p = hn::BitCast(du8, parity);
    const costs zeros = cost_of_zero(input) + cost_of_zero(parity);
    const costs bit_only = zeros - x, parity_only = zeros - p;
    return {{{zeros, by_direction(parity_only, bit_only, column)},
             {by_direction(bit_only, parity_only, column), bit_only - p}}};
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

/// A butterfly joins an even state and the next one to their two successors. In the first two of
/// these, the bits of every branch differ; in the others they are equal. Taken one at a time and in
/// this order, a step needs no more than AVX2's 16 registers.
constexpr int butterflies[] = {2, 4, 0, 6};

HWY_INLINE costs cost_of(const branch_costs& branch, int state, int bit)
{
    return branch.of[bit][parity_bit(state, bit)];
}

HWY_INLINE state_costs step_forward(const state_costs& before, const branch_costs& branch)
{
    state_costs after;
#pragma GCC unroll 4
    for (const int even : butterflies)
#pragma GCC unroll 2
        for (int bit = 0; bit < 2; ++bit)
            after.of[next_state(even, bit)] =
                hn::Min(hn::SaturatedAdd(before.of[even], cost_of(branch, even, bit)),
                        hn::SaturatedAdd(before.of[even + 1], cost_of(branch, even + 1, 1 - bit)));
    return after;
}

/// Takes `backward` one step back, and joins it with `forward`, which needs the same sums. Inlining
/// drops whatever part of the result is not used.
HWY_INLINE path_costs step_backward(state_costs& backward, const branch_costs& branch,
                                    const state_costs& forward, int column)
{
    const state_costs after = backward;
    path_costs paths;
#pragma GCC unroll 4
    for (const int even : butterflies) {
#pragma GCC unroll 2
        for (int state = even; state < even + 2; ++state) {
            costs onward[2];
#pragma GCC unroll 2
            for (int bit = 0; bit < 2; ++bit)
                onward[bit] =
                    hn::SaturatedAdd(after.of[next_state(state, bit)], cost_of(branch, state, bit));
            backward.of[state] = hn::Min(onward[0], onward[1]);
#pragma GCC unroll 2
            for (int bit = 0; bit < 2; ++bit) {
                const costs whole = hn::SaturatedAdd(forward.of[state], onward[bit]);
                paths.with_bit[bit] =
                    state == butterflies[0] ? whole : hn::Min(paths.with_bit[bit], whole);
                paths.with_parity[bit] =
                    state == butterflies[0] ? whole : hn::Min(paths.with_parity[bit], whole);
            }
        }
        if (even == butterflies[1]) {
            // So far the two bits differ, and reversed lanes have them swapped.
            const costs zero = by_direction(paths.with_bit[0], paths.with_bit[1], column);
            const costs one = by_direction(paths.with_bit[1], paths.with_bit[0], column);
            paths = {{zero, one}, {one, zero}};
        }
    }
    return paths;
}

HWY_INLINE llrs llr(const costs (&by_value)[2])
{
    const costs half = hn::Set(du8, 128);
    return hn::SaturatedSub(hn::BitCast(d8, hn::Xor(by_value[0], half)),
                            hn::BitCast(d8, hn::Xor(by_value[1], half)));
}

/// What a step's paths say of its bit, beyond the `input` that they have paid for.
HWY_INLINE llrs extrinsic(const path_costs& paths, llrs input)
{
    const costs paid = hn::Xor(cost_of_zero(input), hn::Set(du8, 128));
    return hn::SaturatedSub(hn::BitCast(d8, paths.with_bit[0] - paid),
                            hn::BitCast(d8, paths.with_bit[1] - paid) + input);
}

/// Max-log overrates extrinsic LLRs, most of all the small ones, and its iterations tend to
/// oscillate. So what is passed on is 5/8 of an LLR up to the `knee`, 7/8 of the rest, and 1/8 of
/// what was passed on before, which `history` holds.
HWY_INLINE llrs scaled(llrs values, llrs knee, row& history, int column)
{
    // The averages work on values plus 128, and round up. Taking 2 from one operand offsets that.
    const costs zero = hn::Set(du8, 128), low_zero = hn::Set(du8, 126);
    const costs whole = hn::Xor(hn::BitCast(du8, values), zero);
    const llrs beyond_knee = values - hn::Clamp(values, hn::Neg(knee), knee);
    const costs with_history = hn::AverageRound(whole, hn::BitCast(du8, load(history, column)));
    const costs result = hn::AverageRound(
        whole, hn::AverageRound(with_history, hn::BitCast(du8, beyond_knee) + low_zero));
    store(hn::BitCast(d8, result), history, column);
    return hn::BitCast(d8, hn::Xor(result, zero));
}

} // namespace gr::blindrx::fec::turbo::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
