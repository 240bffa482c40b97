// What the synchronisers do to plain runs of samples. Frequencies are in cycles a sample.
#pragma once

#include "dsp/rows.h"

#include <memory>
#include <numbers>
#include <span>

struct fftwf_plan_s;

namespace gr::blindrx::dsp
{

/// Copies `in`, with zeros for values that are not finite or so large that sums would overflow.
void copy_sane(std::span<const sample> in, sample* out);

/// out[n] = in[n] exp(2 pi j (phase + n frequency))
void rotate(std::span<const sample> in, double phase, double frequency, sample* out);

/// The sum of conj(a[n]) b[n].
sample correlate(std::span<const sample> a, const sample* b);

inline float energy(std::span<const sample> values)
{
    return correlate(values, values.data()).real();
}

/// out[n] = a[n] b[n]
void multiply(std::span<const sample> a, const sample* b, sample* out);

/// out[n] += conj(a[n]) b[n]
void add_products(std::span<const sample> a, const sample* b, sample* out);

/// out[n] += scale in[n]
void add_scaled(std::span<const sample> in, sample scale, sample* out);

/// out[n] += |in[n]|^2
void add_power(std::span<const sample> in, float* out);

/// For consecutive cells of `cell` samples, a multiple of 16: the sums over each cell and all
/// antennas of conj(x[n]) x[n + lag], and of the two factors' mean energy.
void correlate_cells(std::span<const sample* const> antennas, int cell, int lag,
                     std::span<sample> products, float* energies);

/// The angle of `value` in cycles.
inline double cycles(sample value)
{
    return std::arg(value) / (2 * std::numbers::pi);
}

/// `value` modulo `period`, never negative.
constexpr int wrap(int64_t value, int period)
{
    return static_cast<int>((value % period + period) % period);
}

/// One unscaled transform at a time, of any size. It is planned without trial runs, which would
/// take longer than decoding a short recording.
class single_fft
{
public:
    enum direction { forward = -1, inverse = 1 };

    single_fft(direction way, int size);

    int size() const { return static_cast<int>(d_in.size()); }
    /// Zero at first, and left as it is by `run`.
    sample* in() { return d_in.data(); }
    std::span<const sample> run();

private:
    aligned_vector<sample> d_in, d_out;
    std::unique_ptr<fftwf_plan_s, void (*)(fftwf_plan_s*)> d_plan;
};

} // namespace gr::blindrx::dsp
