// Each axis carries 1, 2 or 3 bits. With t = 1 - 2 bit, its level is t0, t0 (2 - t1) or
// t0 (4 - t1 (2 - t2)). Mapping evaluates that from the inside, and demapping unfolds it.
#include "phy/mapping.h"
#include "dsp/rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "phy/mapping.cc"
#include <hwy/foreach_target.h>

#include "simd/complex-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::phy::HWY_NAMESPACE
{

using namespace dsp;

using namespace simd::HWY_NAMESPACE;

/// The mean power of the odd-integer constellation with `Bits` on each axis.
template <int Bits>
constexpr float level_power = 2 * ((1 << 2 * Bits) - 1) / 3.0f;

HWY_INLINE real_vec load_signs(const int8_t* signs)
{
    const hn::RebindToSigned<decltype(floats)> integers;
    const hn::Rebind<int8_t, decltype(floats)> bytes;
    return hn::ConvertTo(floats, hn::PromoteTo(integers, hn::LoadU(bytes, signs)));
}

/// tanh(llr / 2) within 2e-4, by its continued fraction, and exactly +-1 for a certain bit.
HWY_INLINE real_vec soft_bit(real_vec llr)
{
    const auto x = hn::Clamp(llr * all(0.5f), all(-6.0f), all(6.0f)), square = x * x;
    const auto above = ((square + all(378.0f)) * square + all(17325.0f)) * square + all(135135.0f);
    const auto below =
        ((square * all(28.0f) + all(3150.0f)) * square + all(62370.0f)) * square + all(135135.0f);
    return hn::Clamp(x * above / below, all(-1.0f), all(1.0f));
}

void to_soft_bits(std::span<float> llrs)
{
    size_t i = 0;
    for (; i + lanes <= llrs.size(); i += lanes)
        hn::StoreU(soft_bit(hn::LoadU(floats, &llrs[i])), floats, &llrs[i]);
    for (; i < llrs.size(); ++i)
        llrs[i] = hn::GetLane(soft_bit(all(llrs[i])));
}

template <int Bits>
float map_axes(symbol_format format, const float* soft_bits, float* row)
{
    const int half = half_row(format.length);
    const auto unit = all(1 / std::sqrt(level_power<Bits>));
    auto variance = all(0.0f);
    for (int axis = 0; axis < 2; ++axis)
        for (int i = 0; i < format.length; i += lanes) {
            auto mean = all(1.0f), power = all(1.0f);
            for (int bit = Bits - 1; bit >= 0; --bit) {
                const int at = (2 * bit + axis) * half + i;
                if (bit < Bits - 1) {
                    const auto centre = all(static_cast<float>(1 << (Bits - 1 - bit)));
                    power += centre * (centre - mean - mean);
                    mean = centre - mean;
                }
                const auto soft =
                    hn::Clamp(hn::LoadU(floats, soft_bits + at), all(-1.0f), all(1.0f));
                mean *= hn::Neg(soft * load_signs(format.scrambling + at));
            }
            variance += first_lanes(power - mean * mean, format.length - i);
            hn::StoreU(mean * unit, floats, row + axis * half + i);
        }
    return std::max(0.0f, sum_lanes(variance) / (level_power<Bits> * format.length));
}

template <int Bits>
float demap_axes(symbol_format format, const float* row, float variance, float* llrs)
{
    const int half = half_row(format.length);
    const auto to_levels = all(std::sqrt(level_power<Bits>));
    const auto slope = all(-4 / (level_power<Bits> * variance));
    auto error = all(0.0f);
    for (int axis = 0; axis < 2; ++axis)
        for (int i = 0; i < format.length; i += lanes) {
            auto folded = hn::LoadU(floats, row + axis * half + i) * to_levels;
            for (int bit = 0; bit < Bits; ++bit) {
                const int at = (2 * bit + axis) * half + i, levels = 1 << (Bits - 1 - bit);
                const auto size = hn::Abs(folded);
                auto distance = size;
                for (int level = 1; level < levels; ++level)
                    distance += hn::Max(size - all(2.0f * level), all(0.0f));
                const auto llr = hn::CopySignToAbs(distance, folded) * slope;
                hn::StoreU(llr * load_signs(format.scrambling + at), floats, llrs + at);
                folded = all(static_cast<float>(levels)) - size;
            }
            error += first_lanes(folded * folded, format.length - i);
        }
    return sum_lanes(error) / (level_power<Bits> * format.length);
}

float map_soft(const symbol_format& format, const float* soft_bits, float* row)
{
    constexpr decltype(&map_axes<1>) by_bits[] = {map_axes<1>, map_axes<2>, map_axes<3>};
    return by_bits[format.bits_per_symbol / 2 - 1](format, soft_bits, row);
}

float demap(const symbol_format& format, const float* row, float variance, float* llrs)
{
    constexpr decltype(&demap_axes<1>) by_bits[] = {demap_axes<1>, demap_axes<2>, demap_axes<3>};
    return by_bits[format.bits_per_symbol / 2 - 1](format, row, variance, llrs);
}

} // namespace gr::blindrx::phy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::phy
{

using namespace dsp;

HWY_EXPORT(map_soft);
HWY_EXPORT(demap);
HWY_EXPORT(to_soft_bits);

void to_soft_bits(std::span<float> llrs)
{
    HWY_DYNAMIC_DISPATCH(to_soft_bits)(llrs);
}

float map_soft(const symbol_format& format, const float* soft_bits, float* row)
{
    return HWY_DYNAMIC_DISPATCH(map_soft)(format, soft_bits, row);
}

float demap(const symbol_format& format, const float* row, float variance, float* llrs)
{
    return HWY_DYNAMIC_DISPATCH(demap)(format, row, variance, llrs);
}

} // namespace gr::blindrx::phy
#endif
