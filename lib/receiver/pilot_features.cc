#include <gnuradio/blindrx/receiver/features.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "receiver/pilot_features.cc"
#include <hwy/foreach_target.h>

#include "receiver/pooling-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::receiver::HWY_NAMESPACE
{

using namespace waveform;
using enum pilot_features::row;

/// For each row up to `drift`, its value on every subcarrier; for an SINR, the MMSE's error.
void on_subcarriers(const packet_layout& layout, const float* channel, float* values)
{
    const auto& estimate = header<channel_header>(channel);
    const int half = half_row(layout.link().subcarriers()), last = layout.link().layers() - 1;
    const auto one = all(1.0f), edge = all(layout.link().time_of(0));
    for (int k = 0; k < half; k += lanes) {
        real_vec g[] = {all(0.0f), all(0.0f)}, change = all(0.0f);
        auto cross = zero();
        for (int antenna = 0; antenna < layout.antennas(); ++antenna) {
            const float noise = estimate.noise[antenna] * (1 + estimate.excess_noise);
            const auto weight = all(std::isnormal(noise) ? 1 / noise : 0);
            complex_vec h[max_layers];
            for (int l = 0; l < max_layers; ++l) {
                const float* terms = channel + layout.channel(antenna, std::min(l, last), level);
                h[l] = load(terms + k, half);
                g[l] += norm(h[l]) * weight;
                change += norm(load(terms + 2 * half + k, half) * edge) * weight;
            }
            if (last)
                cross = conj_mul_add(h[0] * weight, h[1], cross);
        }
        const auto scale =
            one / (one + g[0] + g[1] + hn::Max(g[0] * g[1] - norm(cross), all(0.0f)));
        for (int l = 0; l < max_layers; ++l) {
            hn::StoreU((one + g[1 - l]) * scale, floats, values + (after_mmse + l) * half + k);
            hn::StoreU(one / (one + g[l]), floats, values + (after_cancelling + l) * half + k);
            hn::StoreU(g[l], floats, values + (without_echoes + l) * half + k);
        }
        hn::StoreU(one + change, floats, values + drift * half + k);
    }
}

void describe_channel(const packet_layout& layout, const float* channel, bool alike, float* scratch,
                      float* out)
{
    constexpr int columns = pilot_features::columns, bands = columns - 1;
    const int width = layout.link().subcarriers();
    on_subcarriers(layout, channel, scratch);
    for (int row = 0; row <= drift; ++row) {
        float* means = out + row * columns;
        pool(scratch + row * half_row(width), width, 1, means);
        pool(scratch + row * half_row(width), width, bands, means + 1);
    }
    for (int i = 0; i < without_echoes * columns; ++i)
        out[i] = 1 / out[i] - 1;
    std::fill_n(out + excess * columns, columns, 1 + header<channel_header>(channel).excess_noise);
    if (alike && out[columns] > out[0])
        for (float* first = out; first < out + drift * columns; first += 2 * columns)
            std::swap_ranges(first, first + columns, first + columns);
    to_bels(out, pilot_features::rows * columns, 4);
}

} // namespace gr::blindrx::receiver::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::receiver
{

using namespace waveform;

HWY_EXPORT(describe_channel);

pilot_features::pilot_features(packet_layout layout)
    : d_layout(std::move(layout)), d_scratch(rows * half_row(d_layout.link().subcarriers()))
{
    const auto& users = d_layout.link().spec().users;
    d_alike = users.front().payload_bytes == users.back().payload_bytes &&
              users.front().bits_per_symbol == users.back().bits_per_symbol;
}

void pilot_features::extract(const float* item, float* out)
{
    const auto describe = HWY_DYNAMIC_DISPATCH(describe_channel);
    if (header<packet_header>(item).usable)
        describe(d_layout, item + d_layout.grid_floats(), d_alike, d_scratch.data(), out);
    else
        std::fill_n(out, rows * columns, NAN);
}

} // namespace gr::blindrx::receiver
#endif
