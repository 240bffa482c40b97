#include "routing/features.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "routing/blind_features.cc"
#include <hwy/foreach_target.h>

#include "routing/pooling-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::routing::HWY_NAMESPACE
{

using namespace dsp;
using namespace phy;
using namespace blind_row;

float mean_magnitude(const sample* samples, int count)
{
    auto sum = all(0.0f);
    for (int i = 0; i < 2 * count; i += lanes)
        sum += hn::Abs(hn::LoadU(floats, reinterpret_cast<const float*>(samples) + i)) *
               all(0.5f / count);
    return sum_lanes(sum);
}

void mix_down(const sample* window, const rows& shift, float gain, float* row)
{
    const int size = shift.length();
    for (int i = 0; i < size; i += lanes)
        store(load_samples(window + i, lanes) * all(gain) * load(shift[0] + i, size), row + i,
              size);
}

/// One packet's spectra, antenna by antenna, and a row for each entry of their covariance.
struct covariance {
    const float* spectra;
    int antennas, symbols, size;
    float* entries;

    float* entry(int a, int b) const { return entries + (a * antennas + b) * 2 * size; }
};

/// Fills the upper triangle, and writes the trace.
void correlate_antennas(const covariance& c, float* trace)
{
    for (int k = 0; k < c.size; k += lanes) {
        auto power = all(0.0f);
        for (int a = 0; a < c.antennas; ++a)
            for (int b = a; b < c.antennas; ++b) {
                auto sum = zero();
                for (int s = 0; s < c.symbols; ++s)
                    sum = conj_mul_add(
                        load(c.spectra + (a * c.symbols + s) * 2 * c.size + k, c.size),
                        load(c.spectra + (b * c.symbols + s) * 2 * c.size + k, c.size), sum);
                sum = sum * all(1.0f / (c.antennas * c.symbols));
                store(sum, c.entry(a, b) + k, c.size);
                if (a == b)
                    power += sum.re;
            }
        hn::StoreU(power, floats, trace + k);
    }
}

/// The sum of the 2x2 minors over the trace, which is near the second eigenvalue. Then each entry
/// is averaged with the one `span` subcarriers on, for the next call.
void weaker_direction(const covariance& c, int count, int span, float* out)
{
    for (int k = 0; k < count; k += lanes) {
        auto trace = all(1e-20f), minors = all(0.0f);
        for (int a = 0; a < c.antennas; ++a) {
            const auto power = hn::LoadU(floats, c.entry(a, a) + k);
            minors += trace * power;
            trace += power;
            for (int b = a + 1; b < c.antennas; ++b)
                minors -= norm(load(c.entry(a, b) + k, c.size));
        }
        hn::StoreU(minors / trace, floats, out + k);
        for (int a = 0; a < c.antennas; ++a)
            for (int b = a; b < c.antennas; ++b) {
                float* at = c.entry(a, b) + k;
                store((load(at, c.size) + load(at + span, c.size)) * all(0.5f), at, c.size);
            }
    }
}

/// The rows of the prefix and of the offset are already in `out`.
void describe_spectra(const packet_layout& layout, const float* spectra, int symbols,
                      float* scratch, float* out)
{
    constexpr int columns = blind_features::columns;
    const int size = layout.link().fft_size(), width = layout.link().subcarriers();
    const covariance c{spectra, layout.antennas(), symbols, size, scratch + size};
    correlate_antennas(c, scratch);
    float power = 0;
    pool(scratch, width, 1, &power);
    pool(scratch, width, columns, out + in_band * columns);
    pool(scratch + width, size - width, columns, out + guard_band * columns);
    for (int row = weaker, span = 1; row < guard_band; ++row, span *= 2) {
        const int count = std::max(width - span + 1, 1);
        weaker_direction(c, count, span, scratch);
        pool(scratch, count, columns, out + row * columns);
    }
    for (int i = 0; i < frequency_offset * columns; ++i)
        out[i] /= power + 1e-20f;
    to_bels(out, frequency_offset * columns, 4);
}

} // namespace gr::blindrx::routing::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::routing
{

using namespace dsp;
using namespace phy;
using namespace blind_row;

HWY_EXPORT(mean_magnitude);
HWY_EXPORT(mix_down);
HWY_EXPORT(describe_spectra);

blind_features::blind_features(packet_layout layout)
    : d_layout(std::move(layout)), d_analyze(dft::forward, d_layout.link().fft_size()),
      d_shift(1, d_layout.link().fft_size())
{
    const auto& link = d_layout.link();
    const int size = link.fft_size(), available = link.allocation().data_count();
    // Enough for a covariance on each subcarrier, and for steady means across a narrow band.
    constexpr int least_symbols = 4, least_elements = 1800;
    const int used =
        std::min(std::max(least_elements / link.subcarriers(), least_symbols), available);
    for (int i = 0; i < used; ++i)
        d_symbols.push_back(link.allocation().data_symbols[i * available / used]);
    const double cycles = -(link.carrier().first_subcarrier + 0.5) / size;
    for (int i = 0; i < size; ++i)
        d_shift.set(0, i, sample(std::polar(1.0, 2 * std::numbers::pi * cycles * i)));
    d_spectra = dsp::rows(std::max(3 * widest / rows_per_packet(), 1) * rows_per_packet(), size);
    d_scratch.resize((2 + 2 * d_layout.antennas() * d_layout.antennas()) * size);
}

void blind_features::add(std::span<const sample* const> antennas, float* out)
{
    const auto& link = d_layout.link();
    const auto window = [&](int symbol) {
        return link.carrier().symbol_start(symbol + 1) - link.fft_size() - link.fft_size() / 128;
    };
    float level = 0;
    for (const sample* samples : antennas)
        for (const int symbol : d_symbols)
            level +=
                HWY_DYNAMIC_DISPATCH(mean_magnitude)(samples + window(symbol), link.fft_size());
    if (!std::isnormal(level)) {
        std::fill_n(out, rows * columns, NAN);
        return;
    }
    int row = std::ssize(d_pending) * rows_per_packet();
    for (const sample* samples : antennas)
        for (const int symbol : d_symbols) {
            float* spectrum = d_spectra[row++];
            HWY_DYNAMIC_DISPATCH(mix_down)(samples + window(symbol), d_shift, 1 / level, spectrum);
            d_analyze.add(spectrum, spectrum);
        }
    compare_prefixes(antennas, 1 / level, out);
    d_pending.push_back(out);
    if (row == d_spectra.count())
        flush();
}

/// The shift of half a subcarrier makes a prefix the negative of its copy.
void blind_features::compare_prefixes(std::span<const sample* const> antennas, float gain,
                                      float* out) const
{
    const auto& link = d_layout.link();
    const int size = link.fft_size(), length = link.carrier().prefix_length(1);
    std::array<float, columns> energy{};
    std::array<sample, columns> product{};
    sample rotation = 1e-20f;
    for (int column = 0; column < columns; ++column) {
        const int first = column * length / columns;
        const int width = std::max((column + 1) * length / columns - first, 1);
        for (const sample* samples : antennas)
            for (const int symbol : d_symbols) {
                const sample* prefix =
                    samples + link.carrier().symbol_start(symbol + 1) - size - length;
                for (int i = first; i < first + width; ++i) {
                    const sample early = -gain * prefix[i], late = gain * prefix[i + size];
                    energy[column] += (std::norm(early) + std::norm(late)) / 2;
                    product[column] += std::conj(early) * late;
                }
            }
        energy[column] /= float(width * rows_per_packet());
        product[column] /= float(width * rows_per_packet());
        rotation += product[column];
    }
    rotation /= std::abs(rotation);
    for (int column = 0; column < columns; ++column)
        out[prefix_mismatch * columns + column] =
            energy[column] - std::real(std::conj(rotation) * product[column]);
    std::fill_n(out + frequency_offset * columns, columns, std::abs(std::arg(rotation)));
}

void blind_features::flush()
{
    d_analyze.flush();
    const auto describe = HWY_DYNAMIC_DISPATCH(describe_spectra);
    for (int i = 0; i < std::ssize(d_pending); ++i)
        describe(d_layout, d_spectra[i * rows_per_packet()], std::ssize(d_symbols),
                 d_scratch.data(), d_pending[i]);
    d_pending.clear();
}

} // namespace gr::blindrx::routing
#endif
