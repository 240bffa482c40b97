#include <gnuradio/blindrx/waveform/scfdma.h>

#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "waveform/scfdma.cc"
#include <hwy/foreach_target.h>

#include "simd/complex-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::waveform::HWY_NAMESPACE
{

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
    const auto turned = [&](int from) HWY_ATTR {
        return conj_mul(load(phasors + from, half), load_samples(window + from, lanes) * all(gain));
    };
    // The last of these vectors spills past both halves of the row: into the start of the
    // imaginary parts, which are written next, and into padding.
    for (int i = 0; i < advance; i += lanes)
        store(turned(i), row + size - advance + i, size);
    for (int i = 0; i < size - advance; i += lanes) {
        const int to = std::min(i, size - advance - lanes);
        store(turned(to + advance), row + to, size);
    }
}

/// `count` samples from a row and a stretch of the shift.
void shift_up(const float* row, int row_half, const float* shift, int shift_half, int count,
              sample* out)
{
    for (int i = 0; i < count; i += lanes)
        store_samples(load(row + i, row_half) * load(shift + i, shift_half), out + i, count - i);
}

} // namespace gr::blindrx::waveform::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::waveform
{

HWY_EXPORT(peak);
HWY_EXPORT(shift_down);
HWY_EXPORT(shift_up);

namespace
{

/// The first subcarrier's tone, from `before` samples ahead of a symbol to its end.
rows first_tone(const link& link, int before, double amplitude)
{
    const double step =
        2 * std::numbers::pi * (link.spec().first_subcarrier + 0.5) / link.fft_size();
    rows tone(1, before + link.fft_size());
    for (int i = 0; i < tone.length(); ++i)
        tone.set(0, i, sample(std::polar(amplitude, step * (i - before))));
    return tone;
}

} // namespace

modulator::modulator(link::sptr link)
    : d_link(std::move(link)), d_spread(dft::forward, d_link->subcarriers()),
      d_synthesize(dft::inverse, d_link->fft_size(), d_link->subcarriers(), d_link->fft_size()),
      d_shift(first_tone(
          *d_link, d_link->prefix_length(0),
          std::sqrt(1.0 * d_link->fft_size() / (d_link->subcarriers() * d_link->layers())))),
      // A prefix is read in whole vectors, which reach into the next row. So there is a spare one.
      d_spectra(widest, d_link->subcarriers()), d_times(widest + 1, d_link->fft_size())
{
}

void modulator::add(uint64_t packet, std::span<const sample* const> symbols,
                    std::span<sample* const> out)
{
    for (int layer = 0; layer < d_link->layers(); ++layer)
        add_layer(packet, layer, symbols[layer], out[layer]);
}

void modulator::add_layer(uint64_t packet, int layer, const sample* symbols, sample* out)
{
    const auto& link = *d_link;
    size_t pilots = 0;
    for (int symbol = 0; symbol < link.symbols(); ++symbol) {
        const float* spectrum = nullptr;
        if (pilots < link.pilot_symbols().size() && symbol == link.pilot_symbols()[pilots]) {
            spectrum = link.pilot(packet, layer, pilots++);
        } else {
            float* row = d_spectra[d_pending.size()];
            to_row(symbols + (symbol - pilots) * link.subcarriers(), link.subcarriers(), row);
            d_spread.add(row, row);
            spectrum = row;
        }
        d_pending.push_back(
            {spectrum, out + link.symbol_start(symbol), link.prefix_length(symbol)});
        if (d_pending.size() == widest)
            flush();
    }
}

void modulator::flush()
{
    d_spread.flush();
    for (size_t i = 0; i < d_pending.size(); ++i)
        d_synthesize.add(d_pending[i].spectrum, d_times[i]);
    d_synthesize.flush();

    const int size = d_link->fft_size(), half = half_row(d_shift.length());
    const float* shift = d_shift[0] + d_link->prefix_length(0);
    const auto shift_up = HWY_DYNAMIC_DISPATCH(shift_up);
    for (size_t i = 0; i < d_pending.size(); ++i) {
        const auto [spectrum, out, prefix] = d_pending[i];
        shift_up(d_times[i] + size - prefix, size, shift - prefix, half, prefix, out);
        shift_up(d_times[i], size, shift, half, size, out + prefix);
    }
    d_pending.clear();
}

// LTE users arrive up to a microsecond early. The paper's frame has a preamble to set its timing.
demodulator::demodulator(packet_layout layout)
    : d_layout(std::move(layout)),
      d_advance(d_layout.link().fft_size() / (d_layout.link().spec().lte ? 64 : 128)),
      d_analyze(dft::forward, d_layout.link().fft_size(), d_layout.link().fft_size(),
                d_layout.link().subcarriers()),
      d_shift(first_tone(d_layout.link(), d_advance, 1)),
      d_times(widest * (row_floats(d_layout.link().fft_size()) + widest))
{
}

void demodulator::add(uint64_t packet, std::span<const sample* const> antennas, float* item)
{
    const auto& link = d_layout.link();
    float largest = 0;
    bool finite = true;
    for (const sample* samples : antennas) {
        const float size = HWY_DYNAMIC_DISPATCH(peak)(samples, link.packet_samples());
        finite &= std::isfinite(size);
        largest = std::max(largest, size);
    }
    const bool usable = finite && std::isnormal(largest);
    // A power of two, so that scaling the input by one changes no bit of the result.
    const float gain = usable ? std::ldexp(1.0f, -std::ilogb(largest)) : 1;
    header<packet_header>(item) = {packet, gain, usable};
    header<channel_header>(item + d_layout.grid_floats()) = {};
    if (!usable) {
        std::fill(item + d_layout.grid(0, 0), item + d_layout.floats(), 0.0f);
        return;
    }

    const auto shift_down = HWY_DYNAMIC_DISPATCH(shift_down);
    const int half = half_row(link.subcarriers());
    for (int antenna = 0; antenna < d_layout.antennas(); ++antenna)
        for (int symbol = 0; symbol < link.symbols(); ++symbol) {
            const int start = link.symbol_start(symbol) + link.prefix_length(symbol) - d_advance;
            // Rows a whole number of pages apart would compete for the same cache sets.
            float* time = &d_times[d_analyze.queued() * (d_times.size() / widest)];
            float* row = item + d_layout.grid(antenna, symbol);
            shift_down(antennas[antenna] + start, link.fft_size(), d_advance, d_shift, gain, time);
            std::fill_n(row + half - widest, widest, 0.0f);
            std::fill_n(row + 2 * half - widest, widest, 0.0f);
            d_analyze.add(time, row);
        }
}

} // namespace gr::blindrx::waveform
#endif
