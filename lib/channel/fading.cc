#include "channel/fading.h"
#include <gnuradio/blindrx/require.h>

#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "channel/fading.cc"
#include <hwy/foreach_target.h>

#include "simd/complex-inl.h"
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::channel::HWY_NAMESPACE
{

using namespace dsp;

using namespace simd::HWY_NAMESPACE;

constexpr float two_pi = 2 * std::numbers::pi_v<float>;

/// Uniform in (0, 1): a hash of the key and of each lane's counter, from `first` up.
HWY_INLINE real_vec uniform(uint64_t key, uint32_t first)
{
    const hn::RebindToUnsigned<decltype(floats)> words;
    const hn::RebindToSigned<decltype(floats)> integers;
    auto x = hn::Iota(words, 0) + hn::Set(words, first);
    for (const auto half : {uint32_t(key), uint32_t(key >> 32)}) {
        x = hn::Xor(x, hn::Set(words, half));
        x = hn::Xor(x, hn::ShiftRight<16>(x)) * hn::Set(words, 0x85EBCA6B);
        x = hn::Xor(x, hn::ShiftRight<13>(x)) * hn::Set(words, 0xC2B2AE35);
    }
    const auto whole = hn::ConvertTo(floats, hn::BitCast(integers, hn::ShiftRight<9>(x)));
    return (whole + all(0.5f)) * all(0x1p-23f);
}

/// exp(2 pi j cycles) within 1e-6: Taylor series for a quarter of the angle, squared twice.
HWY_INLINE complex_vec phasor(real_vec cycles)
{
    const auto x = (cycles - hn::Round(cycles)) * all(two_pi / 4), square = x * x;
    const auto series = [&](std::initializer_list<float> divisors) HWY_ATTR {
        auto sum = all(1.0f);
        for (const float divisor : divisors)
            sum = hn::NegMulAdd(square * all(1 / divisor), sum, all(1.0f));
        return sum;
    };
    const complex_vec quarter{series({56, 30, 12, 2}), x * series({72, 42, 20, 6})};
    const auto half = quarter * quarter;
    return half * half;
}

/// Angles of arrival are stratified over half a circle, so each process has the right spectrum.
void draw_sinusoids(uint64_t key, std::span<float> shifts, std::span<float> phases)
{
    const auto count = static_cast<uint32_t>(shifts.size());
    for (uint32_t i = 0; i < count; i += lanes) {
        const auto stratum = hn::Iota(floats, i % fading::sinusoids) + uniform(key, i);
        const auto angle = stratum * all(two_pi / 2 / fading::sinusoids);
        hn::Store(hn::Cos(floats, angle), floats, &shifts[i]);
        hn::Store(uniform(key, count + i), floats, &phases[i]);
    }
}

/// The gains after `cycles` of the largest Doppler shift.
void sum_sinusoids(const float* shifts, const float* phases, double cycles, std::span<sample> gains)
{
    for (auto& gain : gains) {
        // In double, because a long stream reaches millions of cycles.
        constexpr double rounder = 0x1.8p52;
        float angles[fading::sinusoids];
        for (int i = 0; i < fading::sinusoids; ++i) {
            const double exact = *shifts++ * cycles + *phases++;
            angles[i] = static_cast<float>(exact - (exact + rounder - rounder));
        }
        auto sum = zero();
        for (int i = 0; i < fading::sinusoids; i += lanes)
            sum = sum + phasor(hn::LoadU(floats, angles + i));
        gain = sample(sum_lanes(sum.re), sum_lanes(sum.im)) / std::sqrt(1.0f * fading::sinusoids);
    }
}

/// Splits `count` samples into their parts, and puts zeros after them up to `room`.
void split_samples(const sample* samples, int count, int room, float* real, int half)
{
    for (int i = 0; i < room; i += lanes)
        store(i < count ? load_samples(samples + i, count - i) : zero(), real + i, half);
}

/// Box and Muller's method.
HWY_INLINE complex_vec gaussian(const uint64_t* keys, uint32_t index, float variance)
{
    const auto radius = hn::Sqrt(hn::Log(floats, uniform(keys[0], index)) * all(-variance));
    return phasor(uniform(keys[1], index)) * radius;
}

/// One antenna's output for up to `fading::step` samples from column `first` of the input.
void filter_step(const rows& input, int first, std::span<const int> delays, const sample* taps,
                 const uint64_t* keys, uint32_t index, float noise, int count, sample* out)
{
    constexpr int together = 4;
    const int half = half_row(input.length());
    for (int at = 0; at < count; at += together * lanes) {
        complex_vec sums[together];
        for (int v = 0; v < together; ++v)
            sums[v] = noise > 0 ? gaussian(keys, index + at + v * lanes, noise) : zero();
        const sample* tap = taps;
        for (int layer = 0; layer < input.count(); ++layer)
            for (const int delay : delays) {
                const auto weight = all(*tap++);
                const float* samples = input[layer] + first + at - delay;
#pragma GCC unroll 4
                for (int v = 0; v < together; ++v)
                    sums[v] = mul_add(weight, load(samples + v * lanes, half), sums[v]);
            }
        for (int v = 0; v < together && at + v * lanes < count; ++v)
            store_samples(sums[v], out + at + v * lanes, count - at - v * lanes);
    }
}

} // namespace gr::blindrx::channel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::channel
{

using namespace dsp;

HWY_EXPORT(draw_sinusoids);
HWY_EXPORT(sum_sinusoids);
HWY_EXPORT(split_samples);
HWY_EXPORT(filter_step);

namespace
{

/// Samples filtered from one copy of the input, which stays in the L1 cache.
constexpr int stretch = 1024;

/// A key that depends on every bit of each part.
uint64_t make_key(std::initializer_list<uint64_t> parts)
{
    uint64_t key = 0;
    for (const uint64_t part : parts) {
        key += part + 0x9E3779B97F4A7C15;
        key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9;
        key = (key ^ key >> 27) * 0x94D049BB133111EB;
        key ^= key >> 31;
    }
    return key;
}

/// Knots 0.15 rad apart keep the interpolation error 50 dB down.
int knot_spacing(const fading_spec& spec)
{
    double fastest = 0;
    for (const double offset : spec.offsets)
        fastest = std::max(fastest, std::abs(offset));
    const double samples = 0.15 / (2 * std::numbers::pi * (fastest + spec.doppler) + 1e-7);
    return fading::step * std::max(1, static_cast<int>(samples / fading::step));
}

} // namespace

fading::fading(fading_spec spec) : d_spec(std::move(spec)), d_knot_spacing(knot_spacing(d_spec))
{
    const size_t pairs = d_spec.layers * d_spec.antennas, taps = d_spec.delays.size();
    const auto& fixed = d_spec.fixed_gains;
    require(taps > 0 && d_spec.pulses.size() == d_spec.layers * d_spec.paths * taps &&
                d_spec.mixing.size() == pairs * pairs &&
                std::ssize(d_spec.offsets) == d_spec.layers &&
                (!fixed || (!fixed->empty() && fixed->size() % (d_spec.paths * pairs) == 0)),
            "the sizes of a channel's tables do not agree");
    d_gains.resize(d_spec.paths * pairs);
    d_shifts.resize(d_gains.size() * sinusoids);
    d_phases.resize(d_shifts.size());
    d_before = d_after = d_taps = std::vector<sample>(pairs * taps);
    d_input = rows(d_spec.layers, lag() + stretch + lead() + step + widest);
    select(0);
}

void fading::select(uint64_t realisation)
{
    d_realisation = realisation;
    d_knot = -2;
    const uint64_t key = make_key({d_spec.seed, realisation});
    if (const auto& fixed = d_spec.fixed_gains) {
        const size_t set = key % (fixed->size() / d_gains.size());
        std::copy_n(&(*fixed)[set * d_gains.size()], d_gains.size(), d_gains.begin());
        return;
    }
    HWY_DYNAMIC_DISPATCH(draw_sinusoids)(key, d_shifts, d_phases);
    // TR 38.901 7.7.2. Sinusoids of one frequency whose phases are a chirp add up to the square
    // root of their number, and so to a gain of size 1.
    constexpr float direct_shift = 0.7f;
    for (int i = 0; d_spec.line_of_sight && i < d_spec.layers * d_spec.antennas * sinusoids; ++i) {
        const int own = i % sinusoids;
        d_shifts[i] = direct_shift;
        d_phases[i] = d_phases[i - own] + own * own / (2.0f * sinusoids);
    }
}

void fading::compute_knot(int64_t knot, std::vector<sample>& taps)
{
    const auto index = static_cast<double>(knot * d_knot_spacing);
    const auto sum_sinusoids = HWY_DYNAMIC_DISPATCH(sum_sinusoids);
    if (!d_spec.fixed_gains)
        sum_sinusoids(d_shifts.data(), d_phases.data(), d_spec.doppler * index, d_gains);

    const int pairs = d_spec.layers * d_spec.antennas, count = std::ssize(d_spec.delays);
    std::fill(taps.begin(), taps.end(), 0);
    for (int pair = 0; pair < pairs; ++pair) {
        const int layer = pair % d_spec.layers;
        const auto rotation = std::polar(1.0, 2 * std::numbers::pi * d_spec.offsets[layer] * index);
        for (int path = 0; path < d_spec.paths; ++path) {
            sample gain = 0;
            for (int other = 0; other < pairs; ++other)
                gain += d_spec.mixing[pair * pairs + other] * d_gains[path * pairs + other];
            gain *= sample(rotation);
            const float* pulse = &d_spec.pulses[(layer * d_spec.paths + path) * count];
            for (int tap = 0; tap < count; ++tap)
                taps[pair * count + tap] += gain * pulse[tap];
        }
    }
}

void fading::update_taps(int64_t index)
{
    const int64_t knot = index / d_knot_spacing;
    if (knot != d_knot) {
        if (knot == d_knot + 1)
            d_before.swap(d_after);
        else
            compute_knot(knot, d_before);
        compute_knot(knot + 1, d_after);
        d_knot = knot;
    }
    const int64_t middle = index % d_knot_spacing / step * step + step / 2;
    const float share = static_cast<float>(middle) / d_knot_spacing;
    for (size_t i = 0; i < d_taps.size(); ++i)
        d_taps[i] = d_before[i] + share * (d_after[i] - d_before[i]);
}

std::vector<sample> fading::taps_at(int64_t index)
{
    update_taps(index);
    return d_taps;
}

void fading::apply(int64_t index, int count, std::span<const sample* const> layers,
                   std::span<sample* const> antennas, float snr_db, bool isolated)
{
    const auto filter_step = HWY_DYNAMIC_DISPATCH(filter_step);
    const float noise = d_spec.unit_noise * std::pow(10.0f, -snr_db / 10);
    const int half = half_row(d_input.length());
    for (int start = 0; start < count; start += stretch) {
        const int end = std::min(count, start + stretch);
        const int from = isolated ? std::max(0, start - lag()) : start - lag();
        const int to = isolated ? std::min(count, end + lead()) : end + lead();
        for (int layer = 0; layer < d_spec.layers; ++layer) {
            const int before = from - start + lag();
            std::fill_n(d_input[layer], before, 0.0f);
            std::fill_n(d_input[layer] + half, before, 0.0f);
            HWY_DYNAMIC_DISPATCH(split_samples)
            (layers[layer] + from, to - from, end + lead() - from, d_input[layer] + before, half);
        }
        for (int at = start, size; at < end; at += size) {
            const uint64_t now = index + at;
            size = std::min<int>(end - at, step - now % step);
            update_taps(now);
            for (uint64_t antenna = 0; antenna < antennas.size(); ++antenna) {
                const uint64_t key = make_key({d_spec.seed, d_realisation, antenna, now >> 32});
                const uint64_t keys[] = {key, make_key({key})};
                filter_step(d_input, lag() + at - start, d_spec.delays,
                            &d_taps[antenna * d_spec.layers * d_spec.delays.size()], keys, now,
                            noise, size, antennas[antenna] + at);
            }
        }
    }
}

} // namespace gr::blindrx::channel
#endif
