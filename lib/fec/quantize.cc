#include <gnuradio/blindrx/fec/quantize.h>

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fec/quantize.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::fec::HWY_NAMESPACE
{

namespace hn = hwy::HWY_NAMESPACE;

float quantize(std::span<const float> soft, float mean, int limit, std::span<int8_t> out)
{
    const hn::ScalableTag<float> d;
    const hn::Rebind<int8_t, decltype(d)> d8;
    constexpr size_t lanes = hn::MaxLanes(decltype(d)());
    const size_t whole = soft.size() / lanes * lanes;
    float tail[lanes] = {};
    std::copy(soft.begin() + whole, soft.end(), tail);

    auto sum = hn::Zero(d), count = hn::Zero(d);
    for (size_t i = 0; i <= whole; i += lanes) {
        const auto size = hn::Abs(hn::LoadU(d, i < whole ? &soft[i] : tail));
        const auto counts = hn::And(hn::IsFinite(size), hn::Gt(size, hn::Zero(d)));
        sum += hn::IfThenElseZero(counts, size);
        count += hn::IfThenElseZero(counts, hn::Set(d, 1));
    }
    const float step = hn::GetLane(hn::SumOfLanes(d, sum)) /
                       (mean * std::max(1.0f, hn::GetLane(hn::SumOfLanes(d, count))));

    const auto scale = hn::Set(d, step > 0 ? 1 / step : 1), top = hn::Set(d, limit);
    int8_t last[lanes];
    for (size_t i = 0; i <= whole; i += lanes) {
        auto value = hn::LoadU(d, i < whole ? &soft[i] : tail) * scale;
        value = hn::Clamp(hn::IfThenZeroElse(hn::IsNaN(value), value), hn::Neg(top), top);
        hn::StoreU(hn::DemoteTo(d8, hn::NearestInt(value)), d8, i < whole ? &out[i] : last);
    }
    std::copy_n(last, soft.size() - whole, out.begin() + whole);
    return step;
}

} // namespace gr::blindrx::fec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::fec
{

HWY_EXPORT(quantize);

float quantize(std::span<const float> soft, float mean, int limit, std::span<int8_t> out)
{
    return HWY_DYNAMIC_DISPATCH(quantize)(soft, mean, limit, out);
}

} // namespace gr::blindrx::fec
#endif
