#include "fec/quantize.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fec/quantize.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::fec::HWY_NAMESPACE
{

namespace hn = hwy::HWY_NAMESPACE;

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

size_t count_erasures(std::span<const int8_t> soft)
{
    const hn::ScalableTag<int8_t> d;
    size_t known = 0;
    visit_runs<hn::MaxLanes(decltype(d)())>(d, soft, [&](auto values, size_t) {
        known += hn::CountTrue(d, hn::Ne(values, hn::Zero(d)));
    });
    return soft.size() - known;
}

struct magnitudes {
    float mean;
    size_t count;
};

/// Of the values that are not zero and at most `ceiling`. Rounding depends on the order of a sum,
/// so every target keeps the same partial sums. A `Hasty` measure ignores the ceiling, and its mean
/// is not finite if a value is not or if the sum overflows.
template <bool Hasty>
magnitudes measure(std::span<const float> soft, float ceiling)
{
    const hn::ScalableTag<float> d;
    const hn::RebindToSigned<decltype(d)> di;
    constexpr size_t lanes = hn::MaxLanes(decltype(d)()), partials = 32;
    constexpr float headroom = Hasty ? 1 : 65536;
    hn::Vec<decltype(d)> sums[partials / lanes];
    for (auto& sum : sums)
        sum = hn::Zero(d);
    auto count = hn::Zero(di), more = count;
    visit_runs<partials>(d, soft, [&](auto values, size_t i) {
        auto counted = hn::Abs(values);
        if constexpr (Hasty) {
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

void round_to_steps(std::span<const float> soft, float step, int limit, int8_t* out)
{
    const hn::ScalableTag<float> d;
    const hn::ScalableTag<uint16_t> d16;
    const hn::ScalableTag<uint8_t> d8;
    const auto scale = hn::Set(d, step > 0 ? std::min(1 / step, FLT_MAX) : 1);
    const auto top = hn::Set(d, limit), bottom = hn::Neg(top);
    // Adding this leaves the nearest integer in the low bits of a float.
    const auto rounder = hn::Set(d, 0x1.8p23F);
    constexpr size_t lanes = hn::MaxLanes(decltype(d)());
    const auto nearest = [&](const float* from) {
        const auto value = hn::LoadU(d, from) * scale;
        const auto rounded = hn::Clamp(value, bottom, top) + rounder;
        return hn::BitCast(d16, hn::IfThenElseZero(hn::Eq(value, value), rounded));
    };
    const auto pair = [&](const float* from) {
        return hn::BitCast(d8, hn::ConcatEven(d16, nearest(from + lanes), nearest(from)));
    };
    convert_runs<4 * lanes>(soft, out, [&](const float* from, int8_t* to) {
        hn::StoreU(hn::ConcatEven(d8, pair(from + 2 * lanes), pair(from)), d8,
                   reinterpret_cast<uint8_t*>(to));
    });
}

float raised(float mean, float highest_mean, size_t count, size_t size)
{
    return std::max(mean, std::min(highest_mean, mean * size / std::max<size_t>(count, 1)));
}

float quantize_floats(std::span<const float> soft, float mean, int limit, std::span<int8_t> out,
                      float highest_mean)
{
    magnitudes found = measure<true>(soft, FLT_MAX);
    if (!std::isfinite(found.mean))
        found = measure<false>(soft, FLT_MAX);
    mean = raised(mean, highest_mean, found.count, soft.size());
    while (true) {
        const float step = found.mean / mean;
        round_to_steps(soft, step, limit, out.data());
        const size_t survivors = soft.size() - count_erasures(out.first(soft.size()));
        if (8 * survivors >= 7 * found.count)
            return step;
        const magnitudes unclipped = measure<false>(soft, std::min(step * limit, FLT_MAX));
        if (unclipped.mean == 0 || 2 * unclipped.mean >= found.mean)
            return step;
        found = unclipped;
    }
}

float quantize_bytes(std::span<const int8_t> soft, float mean, int limit, std::span<int8_t> out,
                     float highest_mean)
{
    const hn::ScalableTag<int8_t> d;
    const hn::ScalableTag<uint64_t> d64;
    auto sums = hn::Zero(d64);
    visit_runs<hn::MaxLanes(decltype(d)())>(d, soft, [&](auto values, size_t) {
        sums += hn::SumsOf8(hn::BitCast(hn::ScalableTag<uint8_t>(), hn::Abs(values)));
    });
    const float sum = hn::GetLane(hn::SumOfLanes(d64, sums));
    const size_t count = soft.size() - count_erasures(soft);
    mean = raised(mean, highest_mean, count, soft.size());

    constexpr int gain_bits = 9;
    const int16_t gain = std::lround((1 << gain_bits) * mean * count / std::max(sum, 1.0F));
    const hn::ScalableTag<int16_t> d16;
    const hn::Rebind<int8_t, decltype(d16)> d8;
    const auto top = hn::Set(d16, limit), bottom = hn::Neg(top), gains = hn::Set(d16, gain);
    convert_runs<hn::MaxLanes(decltype(d16)())>(
        soft, out.data(), [&](const int8_t* from, int8_t* to) {
            const auto wide =
                hn::ShiftLeft<15 - gain_bits>(hn::PromoteTo(d16, hn::LoadU(d8, from)));
            const auto scaled = hn::Clamp(hn::MulFixedPoint15(wide, gains), bottom, top);
            hn::StoreU(hn::DemoteTo(d8, scaled), d8, to);
        });
    return gain > 0 ? float(1 << gain_bits) / gain : 0;
}

} // namespace gr::blindrx::fec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::fec
{

HWY_EXPORT(quantize_floats);
HWY_EXPORT(quantize_bytes);
HWY_EXPORT(count_erasures);

float quantize(std::span<const float> soft, float mean, int limit, std::span<int8_t> out,
               float highest_mean)
{
    return HWY_DYNAMIC_DISPATCH(quantize_floats)(soft, mean, limit, out, highest_mean);
}

float quantize(std::span<const int8_t> soft, float mean, int limit, std::span<int8_t> out,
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
