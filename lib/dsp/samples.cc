#include "dsp/samples.h"

#include <fftw3.h>
#include <gnuradio/fft/fft.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dsp/samples.cc"
#include <hwy/foreach_target.h>

#include "simd/complex-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::dsp::HWY_NAMESPACE
{

using namespace simd::HWY_NAMESPACE;

void copy_sane(std::span<const sample> in, sample* out)
{
    constexpr float limit = 1e12f;
    const auto* from = reinterpret_cast<const float*>(in.data());
    auto* to = reinterpret_cast<float*>(out);
    size_t i = 0;
    for (; i + lanes <= 2 * in.size(); i += lanes) {
        const auto values = hn::LoadU(floats, from + i);
        hn::StoreU(hn::IfThenElseZero(hn::Lt(hn::Abs(values), all(limit)), values), floats, to + i);
    }
    for (; i < 2 * in.size(); ++i)
        to[i] = std::abs(from[i]) < limit ? from[i] : 0;
}

void rotate(std::span<const sample> in, double phase, double frequency, sample* out)
{
    // Rounding builds up in the running phasors, so they start afresh after this many samples.
    constexpr int run = 4096;
    const auto phasor = [](double turns) { return std::polar(1.0, 2 * std::numbers::pi * turns); };
    const std::complex<double> step = phasor(frequency);
    std::complex<double> stride = 1;
    // Each step of a phasor waits for the one before, so several take turns.
    constexpr int phasors = 4;
    sample ramp[lanes];
    for (sample& value : ramp) {
        value = stride;
        stride *= step;
    }
    const auto long_stride = all(sample(stride * stride * stride * stride));
    for (int first = 0, count = std::ssize(in); first < count; first += run) {
        complex_vec rotations[phasors];
        auto start = phasor(phase + first * frequency);
        for (auto& rotation : rotations) {
            rotation = load_samples(ramp, lanes) * all(sample(start));
            start *= stride;
        }
        const int end = std::min(count, first + run);
        for (int i = first; i < end;)
#pragma GCC unroll 4
            for (auto& rotation : rotations) {
                if (i < end)
                    store_samples(load_samples(&in[i], end - i) * rotation, out + i, end - i);
                rotation = rotation * long_stride;
                i += lanes;
            }
    }
}

sample correlate(std::span<const sample> a, const sample* b)
{
    complex_vec sum = all(sample());
    for (int i = 0, count = std::ssize(a); i < count; i += lanes)
        sum = conj_mul_add(load_samples(&a[i], count - i), load_samples(b + i, count - i), sum);
    return {sum_lanes(sum.re), sum_lanes(sum.im)};
}

void multiply(std::span<const sample> a, const sample* b, sample* out)
{
    for (int i = 0, count = std::ssize(a); i < count; i += lanes) {
        const int left = count - i;
        store_samples(load_samples(&a[i], left) * load_samples(b + i, left), out + i, left);
    }
}

void add_products(std::span<const sample> a, const sample* b, sample* out)
{
    for (int i = 0, count = std::ssize(a); i < count; i += lanes) {
        const int left = count - i;
        const auto sum = conj_mul_add(load_samples(&a[i], left), load_samples(b + i, left),
                                      load_samples(out + i, left));
        store_samples(sum, out + i, left);
    }
}

void add_scaled(std::span<const sample> in, sample scale, sample* out)
{
    for (int i = 0, count = std::ssize(in); i < count; i += lanes) {
        const int left = count - i;
        const auto sum =
            mul_add(load_samples(&in[i], left), all(scale), load_samples(out + i, left));
        store_samples(sum, out + i, left);
    }
}

void add_power(std::span<const sample> in, float* out)
{
    size_t i = 0;
    for (; i + lanes <= in.size(); i += lanes)
        hn::StoreU(norm(load_samples(&in[i], lanes)) + hn::LoadU(floats, out + i), floats, out + i);
    for (; i < in.size(); ++i)
        out[i] += std::norm(in[i]);
}

void correlate_cells(std::span<const sample* const> antennas, int cell, int lag,
                     std::span<sample> products, float* energies)
{
    for (int index = 0; index < std::ssize(products); ++index) {
        complex_vec product = all(sample());
        real_vec power = all(0.0f);
        for (const sample* x : antennas) {
            for (int i = index * cell; i < (index + 1) * cell; i += lanes) {
                const auto early = load_samples(x + i, lanes),
                           late = load_samples(x + i + lag, lanes);
                product = conj_mul_add(early, late, product);
                power += norm(early) + norm(late);
            }
        }
        products[index] = {sum_lanes(product.re), sum_lanes(product.im)};
        energies[index] = sum_lanes(power) / 2;
    }
}

} // namespace gr::blindrx::dsp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::dsp
{

HWY_EXPORT(copy_sane);
HWY_EXPORT(rotate);
HWY_EXPORT(correlate);
HWY_EXPORT(multiply);
HWY_EXPORT(add_products);
HWY_EXPORT(add_scaled);
HWY_EXPORT(add_power);
HWY_EXPORT(correlate_cells);

void copy_sane(std::span<const sample> in, sample* out)
{
    HWY_DYNAMIC_DISPATCH(copy_sane)(in, out);
}

void rotate(std::span<const sample> in, double phase, double frequency, sample* out)
{
    HWY_DYNAMIC_DISPATCH(rotate)(in, phase, frequency, out);
}

sample correlate(std::span<const sample> a, const sample* b)
{
    return HWY_DYNAMIC_DISPATCH(correlate)(a, b);
}

void multiply(std::span<const sample> a, const sample* b, sample* out)
{
    HWY_DYNAMIC_DISPATCH(multiply)(a, b, out);
}

void add_products(std::span<const sample> a, const sample* b, sample* out)
{
    HWY_DYNAMIC_DISPATCH(add_products)(a, b, out);
}

void add_scaled(std::span<const sample> in, sample scale, sample* out)
{
    HWY_DYNAMIC_DISPATCH(add_scaled)(in, scale, out);
}

void add_power(std::span<const sample> in, float* out)
{
    HWY_DYNAMIC_DISPATCH(add_power)(in, out);
}

void correlate_cells(std::span<const sample* const> antennas, int cell, int lag,
                     std::span<sample> products, float* energies)
{
    HWY_DYNAMIC_DISPATCH(correlate_cells)(antennas, cell, lag, products, energies);
}

// FFTW's planner is not thread-safe, so all its users in a flowgraph share GNU Radio's lock.
static void destroy_plan(fftwf_plan plan)
{
    const std::scoped_lock lock(fft::planner::mutex());
    fftwf_destroy_plan(plan);
}

single_fft::single_fft(direction way, int size)
    : d_in(size), d_out(size), d_plan(nullptr, destroy_plan)
{
    const std::scoped_lock lock(fft::planner::mutex());
    d_plan.reset(fftwf_plan_dft_1d(size, reinterpret_cast<fftwf_complex*>(d_in.data()),
                                   reinterpret_cast<fftwf_complex*>(d_out.data()), way,
                                   FFTW_ESTIMATE));
}

std::span<const sample> single_fft::run()
{
    fftwf_execute(d_plan.get());
    return d_out;
}

} // namespace gr::blindrx::dsp
#endif
