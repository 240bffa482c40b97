#include "dsp/dft.h"
#include <gnuradio/blindrx/require.h>

#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dsp/dft.cc"
#include <hwy/foreach_target.h>

#include "simd/complex-inl.h"
#include "simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::dsp::HWY_NAMESPACE
{

using namespace simd::HWY_NAMESPACE;

/// a - j b and a + j b
HWY_INLINE void quarter_turns(complex_vec a, complex_vec b, complex_vec& minus, complex_vec& plus)
{
    minus = {a.re + b.im, a.im - b.re};
    plus = {a.re - b.im, a.im + b.re};
}

HWY_INLINE complex_vec eighth_turn(complex_vec a)
{
    return complex_vec{a.re + a.im, a.im - a.re} * all(std::numbers::sqrt2_v<float> / 2);
}

HWY_INLINE void butterfly(complex_vec (&x)[2])
{
    const auto difference = x[0] - x[1];
    x[0] = x[0] + x[1];
    x[1] = difference;
}

HWY_INLINE void butterfly(complex_vec (&x)[3])
{
    const auto sum = x[1] + x[2];
    const auto difference = (x[1] - x[2]) * all(std::numbers::sqrt3_v<float> / 2);
    quarter_turns(mul_add(sum, all(-0.5f), x[0]), difference, x[1], x[2]);
    x[0] = x[0] + sum;
}

HWY_INLINE void butterfly(complex_vec (&x)[4])
{
    const auto even = x[0] + x[2], odd = x[1] + x[3];
    quarter_turns(x[0] - x[2], x[1] - x[3], x[1], x[3]);
    x[0] = even + odd;
    x[2] = even - odd;
}

HWY_INLINE void butterfly(complex_vec (&x)[5])
{
    const auto cos72 = all(0.309016994f), sin72 = all(0.951056516f);
    const auto cos144 = all(-0.809016994f), sin144 = all(0.587785252f);
    const auto sum1 = x[1] + x[4], sum2 = x[2] + x[3], gap1 = x[1] - x[4], gap2 = x[2] - x[3];
    quarter_turns(mul_add(sum1, cos72, mul_add(sum2, cos144, x[0])),
                  mul_add(gap1, sin72, gap2 * sin144), x[1], x[4]);
    quarter_turns(mul_add(sum1, cos144, mul_add(sum2, cos72, x[0])),
                  mul_add(gap1, sin144, gap2 * hn::Neg(sin72)), x[2], x[3]);
    x[0] = x[0] + sum1 + sum2;
}

HWY_INLINE void butterfly(complex_vec (&x)[8])
{
    complex_vec even[4] = {x[0], x[2], x[4], x[6]}, odd[4] = {x[1], x[3], x[5], x[7]};
    butterfly(even);
    butterfly(odd);
    odd[1] = eighth_turn(odd[1]);
    for (int k = 0; k < 2; ++k) {
        x[k] = even[k] + odd[k];
        x[k + 4] = even[k] - odd[k];
    }
    quarter_turns(even[2], odd[2], x[2], x[6]);
    quarter_turns(even[3], eighth_turn(odd[3]), x[3], x[7]);
}

/// One stage of decimation in frequency, on each stretch of `length` in `total` values.
template <int Radix>
void run_stage(complex_vec* data, int total, int length, const sample* twiddles)
{
    const int step = length / Radix;
    for (complex_vec* stretch = data; stretch < data + total; stretch += length)
        for (int i = 0; i < step; ++i) {
            complex_vec x[Radix];
#pragma GCC unroll 8
            for (int r = 0; r < Radix; ++r)
                x[r] = stretch[i + r * step];
            butterfly(x);
            if (i > 0) {
#pragma GCC unroll 8
                for (int r = 1; r < Radix; ++r)
                    x[r] = x[r] * all(twiddles[i * Radix + r]);
            }
#pragma GCC unroll 8
            for (int r = 0; r < Radix; ++r)
                stretch[i + r * step] = x[r];
        }
}

/// Depth first until a stretch fits the L1 cache, then stage by stage.
void run_stages(complex_vec* data, int total, int length, const dft::stage* stage)
{
    constexpr int fits_cache = 32768 / sizeof(complex_vec);
    static constexpr decltype(&run_stage<2>) by_radix[] = {
        nullptr,      nullptr, run_stage<2>, run_stage<3>, run_stage<4>,
        run_stage<5>, nullptr, nullptr,      run_stage<8>};
    by_radix[stage->radix](data, total, length, stage->twiddles.data());
    length /= stage->radix;
    const int part = total > fits_cache ? length : total;
    for (int first = 0; length > 1 && first < total; first += part)
        run_stages(data + first, part, length, stage + 1);
}

/// The pointers come by value, or each store would make the compiler load them again.
void transform_lanes(const dft::plan& plan, const std::array<const float*, lanes> in,
                     const std::array<float*, lanes> out, complex_vec* work)
{
    // Swapping the real and imaginary parts, before and after, inverts the transform.
    const bool swapped = plan.way == dft::inverse;
    const auto real = swapped ? &complex_vec::im : &complex_vec::re;
    const auto imag = swapped ? &complex_vec::re : &complex_vec::im;
    constexpr int tile = tile_columns<decltype(floats)>;
    const int inputs = plan.inputs, outputs = plan.outputs, *position = plan.position.data();
    real_vec columns[tile];

    for (const auto part : {real, imag})
        for (int i = 0, at = part == real ? 0 : half_row(inputs); i < inputs; i += tile) {
            const auto source = [&](size_t row) { return in[row] + at + i; };
            rows_to_lanes(floats, source, columns);
            for (int c = 0; c < tile; ++c)
                work[i + c].*part = columns[c];
        }
    for (int i = inputs; i < plan.size; ++i)
        work[i] = zero();

    run_stages(work, plan.size, plan.size, plan.stages.data());

    const auto scale = all(1 / std::sqrt(static_cast<float>(plan.size)));
    for (const auto part : {real, imag})
        for (int i = 0, at = part == real ? 0 : half_row(outputs); i < outputs; i += tile) {
            for (int c = 0; c < tile; ++c)
                columns[c] = work[position[i + c]].*part * scale;
            lanes_to_rows(floats, columns, [&](size_t row) { return out[row] + at + i; });
        }
}

void transform(const dft::plan& plan, const dft::queue& queue, float* work)
{
    for (int first = 0; first < queue.count; first += lanes) {
        // Spare lanes repeat the last row.
        std::array<const float*, lanes> in;
        std::array<float*, lanes> out;
        for (int lane = 0; lane < lanes; ++lane) {
            in[lane] = queue.in[std::min(first + lane, queue.count - 1)];
            out[lane] = queue.out[std::min(first + lane, queue.count - 1)];
        }
        transform_lanes(plan, in, out, reinterpret_cast<complex_vec*>(work));
    }
}

} // namespace gr::blindrx::dsp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::dsp
{

HWY_EXPORT(transform);

namespace
{

/// Their product is below `size` if it has a larger prime factor. 16 is 4 x 4, not 8 x 2.
std::vector<int> radices(int size)
{
    std::vector<int> found;
    for (const int radix : {8, 4, 2, 5, 3})
        for (; size % radix == 0 && !(radix == 8 && size % 32 == 16); size /= radix)
            found.push_back(radix);
    return found;
}

dft::stage make_stage(int radix, int length)
{
    dft::stage stage{radix, {}};
    for (int i = 0; i < length / radix; ++i)
        for (int r = 0; r < radix; ++r)
            stage.twiddles.emplace_back(std::polar(1.0, -2 * std::numbers::pi * i * r / length));
    return stage;
}

} // namespace

bool dft::supports(int size)
{
    if (size <= 0 || size % 4 != 0)
        return false;
    for (const int radix : radices(size))
        size /= radix;
    return size == 1;
}

dft::dft(direction way, int size, int inputs, int outputs)
    : d_plan{way, size, inputs, outputs, {}, std::vector<int>(size)}
{
    require(supports(size), "a DFT's size must be 4 times a product of 2, 3 and 5, not ", size);
    int length = size;
    for (const int radix : radices(size)) {
        d_plan.stages.push_back(make_stage(radix, length));
        for (int k = 0; k < size; ++k)
            d_plan.position[k] += k / (size / length) % radix * (length / radix);
        length /= radix;
    }
}

void dft::add(const float* in, float* out)
{
    d_queue.in[d_queue.count] = in;
    d_queue.out[d_queue.count] = out;
    if (++d_queue.count == widest)
        flush();
}

void dft::flush()
{
    // All sizes share this, so that it stays in the cache.
    thread_local aligned_vector<float> work;
    work.resize(std::max<size_t>(work.size(), 2 * widest * d_plan.size));
    HWY_DYNAMIC_DISPATCH(transform)(d_plan, d_queue, work.data());
    d_queue.count = 0;
}

} // namespace gr::blindrx::dsp
#endif
