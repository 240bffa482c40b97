#include "fec/quantize.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fec/quantize.cc"
#include <hwy/foreach_target.h>

#include "fec/quantize-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::fec::HWY_NAMESPACE
{

/// Calls `visit(vector, index in its run)` on runs of N values. The last run overlaps the one
/// before it, with zeros for the values already seen.
template <size_t N, class D, class Visit>
HWY_INLINE void visit_runs(D d, std::span<const hn::TFromD<D>> values, const Visit& visit)
{
    constexpr size_t lanes = hn::MaxLanes(D());
    hn::TFromD<D> padded[N];
    if (values.size() < N) {
        std::fill(std::ranges::copy(values, padded).out, padded + N, 0);
        values = padded;
    }
    const size_t last = values.size() - N;
    size_t seen = 0;
    for (; seen < last; seen += N) {
#pragma GCC unroll 8
        for (size_t i = 0; i < N / lanes; ++i)
            visit(hn::LoadU(d, &values[seen + i * lanes]), i);
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < N / lanes; ++i) {
        const size_t at = last + i * lanes, repeated = std::min(lanes, seen - std::min(seen, at));
        visit(hn::IfThenZeroElse(hn::FirstN(d, repeated), hn::LoadU(d, &values[at])), i);
    }
}

/// Calls `convert(from, to)` on runs of N values. The last run overlaps the one before it,
/// and is converted first in case `out` is `values`.
template <size_t N, class T, class Convert>
HWY_INLINE void convert_runs(std::span<const T> values, int8_t* out, const Convert& convert)
{
    int8_t converted[N];
    if (values.size() < N) {
        T padded[N] = {};
        std::ranges::copy(values, padded);
        convert(padded, converted);
        std::copy_n(converted, values.size(), out);
        return;
    }
    const size_t last = values.size() - N;
    convert(&values[last], converted);
    for (size_t i = 0; i < last; i += N)
        convert(&values[i], out + i);
    std::copy_n(converted, N, out + last);
}

/// The sum of `term(vector of magnitudes)`, whose lanes are unsigned bytes. `term(0)` must be 0.
template <class Term>
HWY_INLINE size_t sum_over(std::span<const int8_t> soft, const Term& term)
{
    const hn::ScalableTag<uint64_t> d64;
    auto sums = hn::Zero(d64);
    visit_runs<2 * sizeof(byte_vector)>(hn::ScalableTag<int8_t>(), soft, [&](auto values, size_t) {
        sums += hn::SumsOf8(term(hn::BitCast(hn::ScalableTag<uint8_t>(), hn::Abs(values))));
    });
    return hn::GetLane(hn::SumOfLanes(d64, sums));
}

size_t count_erasures(std::span<const int8_t> soft)
{
    const auto one = hn::Set(hn::ScalableTag<uint8_t>(), 1);
    return soft.size() - sum_over(soft, [&](auto sizes) { return hn::Min(sizes, one); });
}

struct magnitudes {
    float mean;
    size_t count;
};

/// Of the values that are not zero and at most `ceiling`. Rounding depends on the order of a sum,
/// so every target keeps the same partial sums. An `Unguarded` measure ignores the ceiling, and its
/// mean is not finite if a value is not or if the sum overflows.
template <bool Unguarded>
magnitudes measure(std::span<const float> soft, float ceiling)
{
    const hn::ScalableTag<float> d;
    const hn::RebindToSigned<decltype(d)> di;
    constexpr size_t lanes = hn::MaxLanes(decltype(d)()), partials = 32;
    constexpr float headroom = Unguarded ? 1 : 65536;
    hn::Vec<decltype(d)> sums[partials / lanes];
    for (auto& sum : sums)
        sum = hn::Zero(d);
    auto count = hn::Zero(di), more = count;
    visit_runs<partials>(d, soft, [&](auto values, size_t i) {
        auto counted = hn::Abs(values);
        if constexpr (Unguarded) {
            sums[i] += counted;
        } else {
            counted = hn::IfThenElseZero(hn::Le(counted, hn::Set(d, ceiling)), counted);
            sums[i] = hn::MulAdd(counted, hn::Set(d, 1 / headroom), sums[i]);
        }
        (i % 2 ? more : count) += hn::Min(hn::BitCast(di, counted), hn::Set(di, 1));
    });
    float partial[partials];
    for (size_t i = 0; i < partials / lanes; ++i)
        hn::StoreU(sums[i], d, partial + i * lanes);
#pragma GCC unroll 5
    for (size_t half = partials / 2; half > 0; half /= 2)
        for (size_t i = 0; i < half; ++i)
            partial[i] += partial[i + half];
    const size_t total = hn::GetLane(hn::SumOfLanes(di, count + more));
    return {partial[0] * (headroom / std::max<size_t>(total, 1)), total};
}

/// Unless `Guarded`, all values must be finite and under 2^31 steps.
template <bool Guarded>
void round_to_steps(std::span<const float> soft, float step, int limit, int8_t* out)
{
    const hn::ScalableTag<float> d;
    const hn::ScalableTag<int8_t> d8;
    const auto scale = hn::Set(d, step > 0 ? std::min(1 / step, FLT_MAX) : 1);
    const auto top = hn::Set(d8, limit), bottom = hn::Neg(top);
    convert_runs<sizeof(byte_vector)>(soft, out, [&](const float* from, int8_t* to) {
        const auto bytes = nearest_bytes([&](size_t quarter) {
            const auto value = hn::LoadU(d, from + quarter * hn::Lanes(d)) * scale;
            if constexpr (!Guarded)
                return value;
            return hn::IfThenElseZero(hn::Eq(value, value),
                                      hn::Clamp(value, hn::Set(d, INT8_MIN), hn::Set(d, INT8_MAX)));
        });
        hn::StoreU(hn::Clamp(bytes, bottom, top), d8, to);
    });
}

float raised(float mean, float highest_mean, size_t count, size_t size)
{
    return std::max(mean, std::min(highest_mean, mean * size / std::max<size_t>(count, 1)));
}

quantization quantize_floats(std::span<const float> soft, float mean, int limit,
                             std::span<int8_t> out, float highest_mean)
{
    magnitudes found = measure<true>(soft, FLT_MAX);
    // No value exceeds the sum of all, so with a finite mean none has too many steps.
    bool guarded = !std::isfinite(found.mean);
    if (guarded)
        found = measure<false>(soft, FLT_MAX);
    const size_t counted = found.count;
    mean = raised(mean, highest_mean, counted, soft.size());
    while (true) {
        const float step = found.mean / mean;
        (guarded ? round_to_steps<true> : round_to_steps<false>)(soft, step, limit, out.data());
        const size_t survivors = soft.size() - count_erasures(out.first(soft.size()));
        if (8 * survivors >= 7 * found.count)
            return {step, counted};
        const magnitudes unclipped = measure<false>(soft, std::min(step * limit, FLT_MAX));
        if (unclipped.mean == 0 || 2 * unclipped.mean >= found.mean)
            return {step, counted};
        found = unclipped;
        guarded = true;
    }
}

quantization quantize_bytes(std::span<const int8_t> soft, float mean, int limit,
                            std::span<int8_t> out, float highest_mean)
{
    const float sum = sum_over(soft, [](auto sizes) { return sizes; });
    const size_t count = soft.size() - count_erasures(soft);
    mean = raised(mean, highest_mean, count, soft.size());

    constexpr int gain_bits = 9;
    const int16_t gain = std::lround((1 << gain_bits) * mean * count / std::max(sum, 1.0F));
    const hn::ScalableTag<int16_t> d16;
    const hn::ScalableTag<int8_t> d;
    const auto top = hn::Set(d, limit), bottom = hn::Neg(top), zero = hn::Zero(d);
    const auto scale = [gains = hn::Set(d16, gain), d16](byte_vector in_high_bytes) {
        const auto wide = hn::ShiftRight<gain_bits - 7>(hn::BitCast(d16, in_high_bytes));
        return hn::MulFixedPoint15(wide, gains);
    };
    convert_runs<sizeof(byte_vector)>(soft, out.data(), [&](const int8_t* from, int8_t* to) {
        const auto values = hn::LoadU(d, from);
        const auto bytes = narrow_blocks(scale(hn::InterleaveLower(d, zero, values)),
                                         scale(hn::InterleaveUpper(d, zero, values)));
        hn::StoreU(hn::Clamp(bytes, bottom, top), d, to);
    });
    return {gain > 0 ? float(1 << gain_bits) / gain : 0, count};
}

} // namespace gr::blindrx::fec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::fec
{

HWY_EXPORT(quantize_floats);
HWY_EXPORT(quantize_bytes);
HWY_EXPORT(count_erasures);

quantization quantize(std::span<const float> soft, float mean, int limit, std::span<int8_t> out,
                      float highest_mean)
{
    return HWY_DYNAMIC_DISPATCH(quantize_floats)(soft, mean, limit, out, highest_mean);
}

quantization quantize(std::span<const int8_t> soft, float mean, int limit, std::span<int8_t> out,
                      float highest_mean)
{
    return HWY_DYNAMIC_DISPATCH(quantize_bytes)(soft, mean, limit, out, highest_mean);
}

size_t count_erasures(std::span<const int8_t> soft)
{
    return HWY_DYNAMIC_DISPATCH(count_erasures)(soft);
}

} // namespace gr::blindrx::fec
#endif
