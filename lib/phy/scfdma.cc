#include "phy/scfdma.h"

#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "phy/scfdma.cc"
#include <hwy/foreach_target.h>

#include "simd/complex-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::phy::HWY_NAMESPACE
{

using namespace dsp;

using namespace simd::HWY_NAMESPACE;

/// The largest real or imaginary part, which is not finite if any part is not.
float peak(const sample* samples, int count)
{
    // The bits of magnitudes sort as integers, with infinity and NaN on top.
    const hn::RebindToSigned<decltype(floats)> integers;
    const auto* parts = reinterpret_cast<const float*>(samples);
    const auto size_at = [&](int i) HWY_ATTR {
        return hn::BitCast(integers, hn::Abs(hn::LoadU(floats, parts + i)));
    };
    // Both halves at once make two streams from memory.
    auto largest = hn::Max(size_at(count - lanes), size_at(2 * count - lanes));
    for (int i = 0; i < count - lanes; i += lanes)
        largest = hn::Max(largest, hn::Max(size_at(i), size_at(count + i)));
    return hn::GetLane(hn::BitCast(floats, hn::MaxOfLanes(integers, largest)));
}

/// A symbol's window as a row. Its first `advance` samples go last, which undoes their delay.
void shift_down(const sample* window, int size, int advance, const rows& shift, float gain,
                float* row)
{
    const float* phasors = shift[0];
    const int half = half_row(shift.length());
    const auto shifted = [&](int from) HWY_ATTR {
        return conj_mul(load(phasors + from, half), load_samples(window + from, lanes) * all(gain));
    };
    // The last of these vectors spills past both halves of the row: into the start of the
    // imaginary parts, which are written next, and into padding.
    for (int i = 0; i < advance; i += lanes)
        store(shifted(i), row + size - advance + i, size);
    for (int i = 0; i < size - advance; i += lanes) {
        const int to = std::min(i, size - advance - lanes);
        store(shifted(to + advance), row + to, size);
    }
}

/// `count` samples from a row and a stretch of the shift.
void shift_up(const float* row, int row_half, const float* shift, int shift_half, int count,
              sample* out)
{
    for (int i = 0; i < count; i += lanes)
        store_samples(load(row + i, row_half) * load(shift + i, shift_half), out + i, count - i);
}

} // namespace gr::blindrx::phy::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::phy
{

using namespace dsp;

HWY_EXPORT(peak);
HWY_EXPORT(shift_down);
HWY_EXPORT(shift_up);

namespace
{

/// The first subcarrier's tone, from `before` samples ahead of a symbol to its end.
rows first_tone(const carrier& band, int before, double amplitude)
{
    const double step = 2 * std::numbers::pi * (band.first_subcarrier + 0.5) / band.fft_size;
    rows tone(1, before + band.fft_size);
    for (int i = 0; i < tone.length(); ++i)
        tone.set(0, i, sample(std::polar(amplitude, step * (i - before))));
    return tone;
}

} // namespace

modulator::modulator(const carrier& band, double power)
    : d_carrier(band), d_spread(dft::forward),
      d_synthesize(dft::inverse, band.fft_size, band.subcarriers, band.fft_size),
      d_shift(first_tone(band, band.prefix_length(0),
                         std::sqrt(power * band.fft_size / band.subcarriers))),
      d_spectra(widest, band.subcarriers), d_grid(d_spectra),
      // A prefix is read in whole vectors, which reach into the next row. So there is a spare one.
      d_times(widest + 1, band.fft_size)
{
}

void modulator::add(const plan& planned, std::span<const sample* const> symbols,
                    std::span<sample* const> out)
{
    for (int layer = 0; layer < planned.allocation.layers; ++layer)
        add_layer(planned, layer, symbols[layer], out[layer]);
}

void modulator::add_layer(const plan& planned, int layer, const sample* symbols, sample* out)
{
    const auto& where = planned.allocation;
    dft& spread = d_spread.of_size(where.subcarriers);
    size_t pilots = 0, data = 0;
    for (int symbol = 0; symbol < d_carrier.symbols; ++symbol) {
        float* row = d_spectra[d_pending.size()];
        int width = where.subcarriers;
        if (pilots < where.pilot_symbols.size() && symbol == where.pilot_symbols[pilots]) {
            std::copy_n(planned.pilot(layer, pilots++), row_floats(width), row);
        } else if (data < where.data_symbols.size()) {
            to_row(symbols + data++ * width, width, row);
            spread.add(row, row);
        } else {
            width = 0;
        }
        d_pending.push_back({where.hops[where.hop_of(symbol)].first_subcarrier, width,
                             out + d_carrier.symbol_start(symbol),
                             d_carrier.prefix_length(symbol)});
        if (d_pending.size() == widest)
            flush();
    }
}

void modulator::flush()
{
    d_spread.flush();
    for (size_t i = 0; i < d_pending.size(); ++i) {
        const int first = d_pending[i].first_subcarrier, width = d_pending[i].subcarriers;
        float* row = d_spectra[i];
        if (width < d_carrier.subcarriers) {
            std::fill_n(d_grid[i], row_floats(d_carrier.subcarriers), 0.0f);
            std::copy_n(row, width, d_grid[i] + first);
            std::copy_n(row + half_row(width), width,
                        d_grid[i] + half_row(d_carrier.subcarriers) + first);
            row = d_grid[i];
        }
        d_synthesize.add(row, d_times[i]);
    }
    d_synthesize.flush();

    const int size = d_carrier.fft_size, half = half_row(d_shift.length());
    const float* shift = d_shift[0] + d_carrier.prefix_length(0);
    const auto shift_up = HWY_DYNAMIC_DISPATCH(shift_up);
    for (size_t i = 0; i < d_pending.size(); ++i) {
        const auto [first, width, out, prefix] = d_pending[i];
        shift_up(d_times[i] + size - prefix, size, shift - prefix, half, prefix, out);
        shift_up(d_times[i], size, shift, half, size, out + prefix);
    }
    d_pending.clear();
}

demodulator::demodulator(const carrier& band, int antennas)
    : d_carrier(band), d_layout(band, antennas),
      d_analyze(dft::forward, band.fft_size, band.fft_size, band.subcarriers),
      d_shift(first_tone(band, band.window_advance, 1)),
      d_times(widest * (row_floats(band.fft_size) + widest))
{
}

void demodulator::add(uint64_t packet, std::span<const sample* const> antennas, float* item)
{
    float largest = 0;
    bool finite = true;
    for (const sample* samples : antennas) {
        const float size = HWY_DYNAMIC_DISPATCH(peak)(samples, d_carrier.packet_samples());
        finite &= std::isfinite(size);
        largest = std::max(largest, size);
    }
    const bool usable = finite && std::isnormal(largest);
    // A power of two, so that scaling the input by one changes no bit of the result.
    const float gain = usable ? std::ldexp(1.0f, -std::ilogb(largest)) : 1;
    header<grid_header>(item) = {packet, gain, usable};
    if (!usable) {
        std::fill(item + d_layout.grid(0, 0), item + d_layout.grid_floats(), 0.0f);
        return;
    }

    const auto shift_down = HWY_DYNAMIC_DISPATCH(shift_down);
    const int half = half_row(d_carrier.subcarriers), advance = d_carrier.window_advance;
    for (int antenna = 0; antenna < d_layout.antennas(); ++antenna)
        for (int symbol = 0; symbol < d_carrier.symbols; ++symbol) {
            const int start =
                d_carrier.symbol_start(symbol) + d_carrier.prefix_length(symbol) - advance;
            // Rows a whole number of pages apart would compete for the same cache sets.
            float* time = &d_times[d_analyze.queued() * (d_times.size() / widest)];
            float* row = item + d_layout.grid(antenna, symbol);
            shift_down(antennas[antenna] + start, d_carrier.fft_size, advance, d_shift, gain, time);
            std::fill_n(row + half - widest, widest, 0.0f);
            std::fill_n(row + 2 * half - widest, widest, 0.0f);
            d_analyze.add(time, row);
        }
}

} // namespace gr::blindrx::phy
#endif
