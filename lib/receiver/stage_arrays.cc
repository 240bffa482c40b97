#include "receiver/stage_arrays.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "receiver/stage_arrays.cc"
#include <hwy/foreach_target.h>

#include "simd/complex-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::receiver::HWY_NAMESPACE
{

using namespace simd::HWY_NAMESPACE;

/// factor (level + time slope), as samples.
void evaluate(const float* level, const float* slope, float time, sample factor, int length,
              sample* out)
{
    const int half = dsp::half_row(length);
    const auto at = [&](int k) HWY_ATTR {
        return mul_add(load(slope + k, half), all(time), load(level + k, half)) * all(factor);
    };
    if (length < lanes)
        return store_samples(at(0), out, length);
    // The last vector overlaps the one before it, which is faster than a partial one.
    for (int k = 0; k < length; k += lanes)
        store_samples(at(std::min(k, length - lanes)), out + std::min(k, length - lanes), lanes);
}

/// Writes a row of the samples times `gain`, and returns its mean power.
float scale_to_row(const sample* samples, float gain, int length, float* row)
{
    auto energy = all(0.0f);
    for (int k = 0; k < length; k += lanes) {
        const auto values = load_samples(samples + k, length - k) * all(gain);
        store(values, row + k, dsp::half_row(length));
        energy += norm(values);
    }
    return sum_lanes(energy) / length;
}

/// Scrambles or descrambles a row of LLRs. Infinite LLRs become ones that can still be added up.
void flip(const float* __restrict llrs, const int8_t* __restrict signs, int length,
          float* __restrict out)
{
    const hn::RebindToSigned<decltype(floats)> integers;
    const hn::Rebind<int8_t, decltype(floats)> bytes;
    constexpr float largest = 1e30f;
    if (length < lanes) {
        for (int k = 0; k < length; ++k)
            out[k] = std::clamp(llrs[k], -largest, largest) * signs[k];
        return;
    }
    for (int next = 0; next < length; next += lanes) {
        const int k = std::min(next, length - lanes);
        const auto sign =
            hn::ConvertTo(floats, hn::PromoteTo(integers, hn::LoadU(bytes, signs + k)));
        const auto llr = hn::Clamp(hn::LoadU(floats, llrs + k), all(-largest), all(largest));
        hn::StoreU(llr * sign, floats, out + k);
    }
}

} // namespace gr::blindrx::receiver::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::receiver
{

using namespace dsp;
using namespace phy;

HWY_EXPORT(evaluate);
HWY_EXPORT(scale_to_row);
HWY_EXPORT(flip);

namespace
{

float gain_of(const received_grid& grid)
{
    return header<grid_header>(grid.item).gain;
}

void scale_to_samples(const float* row, float factor, int length, sample* out)
{
    HWY_DYNAMIC_DISPATCH(evaluate)(row, row, 0, factor, length, out);
}

/// Calls `visit(offset, layer, index, row)` for each data symbol and layer: with its offset in an
/// array, and its row of the soft symbols.
template <class Visit>
void for_data(const equalizer_job& job, const Visit& visit)
{
    const auto& where = job.grid.plan.allocation;
    for (int index = 0; index < where.data_count(); ++index)
        for (int layer = 0; layer < where.layers; ++layer)
            visit(index * where.layers + layer, layer, index, layer * where.data_count() + index);
}

/// Calls `visit(layer, at, offset, signs)` for each row of LLRs: with its start in the LLR buffer
/// and in an array of LLRs, and its scrambling.
template <class Visit>
void for_bit_rows(const equalizer_job& job, const Visit& visit)
{
    const auto& planned = job.grid.plan;
    const int width = planned.allocation.subcarriers, half = half_row(width);
    const int bits = most_bits(planned);
    for_data(job, [&](int offset, int layer, int index, int) {
        const auto format = planned.format(layer, index);
        const int first = planned.llr_offset(layer, index);
        for (int bit = 0; bit < format.bits_per_symbol; ++bit)
            visit(layer, first + bit * half, (offset * bits + bit) * width,
                  format.scrambling + bit * half);
    });
}

void read_llr_buffer(const equalizer_job& job, const float* llr_buffer, per_layer<bool> filled,
                     float* out)
{
    const auto& planned = job.grid.plan;
    const auto& where = planned.allocation;
    const int last = where.layers - 1;
    if (!filled[0] || !filled[last] || planned.bits_per_symbol(0) != planned.bits_per_symbol(last))
        std::fill_n(out, where.layers * where.layer_symbols() * most_bits(planned), 0.0f);
    const auto flip = HWY_DYNAMIC_DISPATCH(flip);
    for_bit_rows(job, [&](int layer, int at, int offset, const int8_t* signs) {
        if (filled[layer])
            flip(llr_buffer + at, signs, where.subcarriers, out + offset);
    });
}

} // namespace

int most_bits(const plan& planned)
{
    return std::max(planned.bits_per_symbol(0),
                    planned.bits_per_symbol(planned.allocation.layers - 1));
}

void read_grid(const equalizer_job& job, sample* out)
{
    const auto& where = job.grid.plan.allocation;
    for (int symbol = 0; symbol < where.symbols(); ++symbol)
        for (int antenna = 0; antenna < job.grid.layout.antennas(); ++antenna) {
            scale_to_samples(job.grid.row(antenna, symbol), 1 / gain_of(job.grid),
                             where.subcarriers, out);
            out += where.subcarriers;
        }
}

void read_pilots(const equalizer_job& job, sample* out)
{
    const auto& where = job.grid.plan.allocation;
    for (int index = 0; index < std::ssize(where.pilot_symbols); ++index)
        for (int layer = 0; layer < where.layers; ++layer, out += where.subcarriers)
            scale_to_samples(job.grid.plan.pilot(layer, index), 1, where.subcarriers, out);
}

void read_channel(const equalizer_job& job, sample* out)
{
    const auto& where = job.grid.plan.allocation;
    const auto& layout = job.grid.layout;
    const auto evaluate = HWY_DYNAMIC_DISPATCH(evaluate);
    const float scale = 1 / gain_of(job.grid);
    for (const float* channel = job.channel; const hop& span : job.hops) {
        const auto phases = phases_of(span, where.layers, header<channel_header>(channel));
        for (int symbol = span.first_symbol; span.holds(symbol); ++symbol)
            for (int antenna = 0; antenna < layout.antennas(); ++antenna)
                for (int layer = 0; layer < where.layers; ++layer, out += where.subcarriers)
                    evaluate(channel + layout.channel(antenna, layer, level),
                             channel + layout.channel(antenna, layer, slope), span.time_of(symbol),
                             phases[symbol][layer] * scale, where.subcarriers, out);
        channel += layout.hop_floats();
    }
}

void read_noise(const equalizer_job& job, float* out)
{
    const int antennas = job.grid.layout.antennas();
    const float scale = 1 / gain_of(job.grid);
    for (const float* channel = job.channel; const hop& span : job.hops) {
        const auto& estimate = header<channel_header>(channel);
        for (int symbol = span.first_symbol; span.holds(symbol); ++symbol)
            for (int antenna = 0; antenna < antennas; ++antenna)
                out[symbol * antennas + antenna] =
                    estimate.noise[antenna] * (1 + estimate.excess_noise) * scale * scale;
        channel += job.grid.layout.hop_floats();
    }
    for (int index = 0; const int symbol : job.grid.plan.allocation.data_symbols) {
        for (int antenna = 0; antenna < antennas; ++antenna)
            out[symbol * antennas + antenna] *= job.noise_factor[index];
        ++index;
    }
}

void read_mean(const equalizer_job& job, sample* out)
{
    const int width = job.soft->estimate.length();
    if (job.soft->has_prior)
        for_data(job, [&](int offset, int, int, int row) {
            scale_to_samples(job.soft->mean[row], 1, width, out + offset * width);
        });
    else
        std::fill_n(out, job.soft->estimate.count() * width, 0);
}

void read_variance(const equalizer_job& job, float* out)
{
    for_data(job, [&](int offset, int, int, int row) {
        out[offset] = job.soft->has_prior ? job.soft->moments[row].variance : 1;
    });
}

void read_symbols(const equalizer_job& job, sample* out)
{
    const int width = job.soft->estimate.length();
    for_data(job, [&](int offset, int layer, int, int row) {
        const auto& source = job.wanted[layer] ? job.soft->estimate : job.soft->mean;
        scale_to_samples(source[row], 1, width, out + offset * width);
    });
}

void read_error(const equalizer_job& job, float* out)
{
    for_data(job,
             [&](int offset, int, int, int row) { out[offset] = job.soft->moments[row].error; });
}

void read_llrs(const equalizer_job& job, float* out)
{
    read_llr_buffer(job, job.llr_buffer, job.wanted, out);
}

void read_feedback(const equalizer_job& job, float* out)
{
    read_llr_buffer(job, job.feedback, {job.pass > 0, job.pass > 0}, out);
}

void write_channel(const received_grid& grid, const sample* response, const float* noise,
                   float* channel)
{
    const auto& where = grid.plan.allocation;
    const auto scale_to_row = HWY_DYNAMIC_DISPATCH(scale_to_row);
    const float gain = gain_of(grid);
    for (int symbol = 0; symbol < where.symbols(); ++symbol, channel += grid.layout.hop_floats()) {
        auto& known = header<channel_header>(channel) = {};
        for (int antenna = 0; antenna < grid.layout.antennas(); ++antenna) {
            float signal = 0;
            for (int layer = 0; layer < where.layers; ++layer, response += where.subcarriers)
                signal += known.power[antenna][layer] =
                    scale_to_row(response, gain, where.subcarriers,
                                 channel + grid.layout.channel(antenna, layer, level));
            known.set_noise(antenna, *noise++ * gain * gain, signal);
        }
    }
}

void write_channel(equalizer_job& job, const sample* response, const float* noise)
{
    write_channel(job.grid, response, noise, job.channel_room);
    job.channel = job.channel_room;
    job.hops = symbol_hops(job.grid.plan.allocation);
}

void write_symbols(equalizer_job& job, const sample* symbols, const float* error)
{
    // Expectation propagation divides by the error.
    constexpr float least_error = 1e-12f;
    const int width = job.soft->estimate.length();
    for_data(job, [&](int offset, int layer, int, int row) {
        job.soft->moments[row].error = std::max(error[offset], least_error);
        if (job.wanted[layer])
            to_row(symbols + offset * width, width, job.soft->estimate[row]);
    });
    job.soft->has_estimate = true;
}

void write_llrs(equalizer_job& job, const float* llrs)
{
    const auto flip = HWY_DYNAMIC_DISPATCH(flip);
    for_bit_rows(job, [&](int layer, int at, int offset, const int8_t* signs) {
        if (job.wanted[layer])
            flip(llrs + offset, signs, job.grid.plan.allocation.subcarriers, job.llr_buffer + at);
    });
}

} // namespace gr::blindrx::receiver
#endif
