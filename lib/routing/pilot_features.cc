#include <gnuradio/blindrx/routing/features.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "routing/pilot_features.cc"
#include <hwy/foreach_target.h>

#include "routing/pooling-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::routing::HWY_NAMESPACE
{

using namespace dsp;
using namespace phy;
using namespace pilot_row;

/// A vector of subcarriers of one packet, scaled on each antenna to a noise of 1.
struct whitened {
    const packet_layout& layout;
    const float* item;
    std::array<float, max_antennas> scale;
    int half, k;

    complex_vec received(int antenna, int symbol) const
    {
        return load(item + layout.grid(antenna, symbol) + k, half) * all(scale[antenna]);
    }

    complex_vec channel(int antenna, int layer, int term) const
    {
        const float* row = item + layout.grid_floats() + layout.channel(antenna, layer, term);
        return load(row + k, half) * all(scale[antenna]);
    }
};

/// G = H^H H. With one layer, both entries of the diagonal are its own.
struct gram {
    real_vec g[max_layers];
    complex_vec cross;

    real_vec inverse_determinant() const
    {
        return all(1.0f) /
               (all(1.0f) + g[0] + g[1] + hn::Max(g[0] * g[1] - norm(cross), all(0.0f)));
    }
};

HWY_INLINE gram gram_of(const whitened& at)
{
    const int last = at.layout.link().layers() - 1;
    gram sum{{all(0.0f), all(0.0f)}, zero()};
    for (int antenna = 0; antenna < at.layout.antennas(); ++antenna) {
        const auto first = at.channel(antenna, 0, level), second = at.channel(antenna, last, level);
        sum.g[0] += norm(first);
        sum.g[1] += norm(second);
        if (last)
            sum.cross = conj_mul_add(first, second, sum.cross);
    }
    return sum;
}

HWY_INLINE real_vec change_over_packet(const whitened& at)
{
    const auto& link = at.layout.link();
    auto sum = all(0.0f);
    for (int antenna = 0; antenna < at.layout.antennas(); ++antenna)
        for (int layer = 0; layer < link.layers(); ++layer)
            sum +=
                norm(at.channel(antenna, layer, slope) * all(link.allocation().hops[0].time_of(0)));
    return sum;
}

/// What the estimate leaves of the first pilot, whose layers have the phases `turns`.
HWY_INLINE real_vec residual_power(const whitened& at, const std::array<sample, max_layers>& turns)
{
    const auto& link = at.layout.link();
    const int symbol = link.allocation().pilot_symbols[0];
    auto sum = all(0.0f);
    for (int antenna = 0; antenna < at.layout.antennas(); ++antenna) {
        auto rest = at.received(antenna, symbol);
        for (int l = 0; l < link.layers(); ++l) {
            const float* pilot = link.plan_of(header<grid_header>(at.item).number).pilot(l, 0);
            const auto h = mul_add(at.channel(antenna, l, slope),
                                   all(link.allocation().hops[0].time_of(symbol)),
                                   at.channel(antenna, l, level));
            rest = rest - h * all(turns[l]) * load(pilot + at.k, at.half);
        }
        sum += norm(rest);
    }
    return sum * all(1.0f / at.layout.antennas());
}

/// y^H (I + H H^H)^-1 y for each antenna, which is 1 on average if the estimate is right.
HWY_INLINE real_vec surprise(const whitened& at, const gram& of, int symbol)
{
    const int layers = at.layout.link().layers();
    auto energy = all(0.0f);
    complex_vec m[] = {zero(), zero()};
    for (int antenna = 0; antenna < at.layout.antennas(); ++antenna) {
        const auto y = at.received(antenna, symbol);
        energy += norm(y);
        for (int l = 0; l < layers; ++l)
            m[l] = conj_mul_add(at.channel(antenna, l, level), y, m[l]);
    }
    const auto explained = (all(1.0f) + of.g[1]) * norm(m[0]) + (all(1.0f) + of.g[0]) * norm(m[1]) -
                           all(2.0f) * conj_mul(m[0], of.cross * m[1]).re;
    return (energy - explained * of.inverse_determinant()) * all(1.0f / at.layout.antennas());
}

/// For each row before `excess`, its value on every subcarrier; for an SINR, the MMSE's error.
void on_subcarriers(const packet_layout& layout, const float* item, float* values)
{
    const auto& link = layout.link();
    const auto& estimate = header<channel_header>(item + layout.grid_floats());
    whitened at{layout, item, {}, half_row(link.subcarriers()), 0};
    for (int antenna = 0; antenna < layout.antennas(); ++antenna)
        if (const float noise = estimate.noise[antenna]; std::isnormal(noise))
            at.scale[antenna] = 1 / std::sqrt(noise * (1 + estimate.excess_noise));
    const auto turns = phases_of(link.allocation().hops[0], link.layers(),
                                 estimate)[link.allocation().pilot_symbols[0]];
    // A wide link shows enough in one symbol.
    const int symbols = std::clamp(256 / link.subcarriers(), 1, link.allocation().data_count());
    const int first_symbol = (link.allocation().data_count() - symbols) / 2;

    const auto one = all(1.0f);
    const auto write = [&](int row, real_vec value)
                           HWY_ATTR { hn::StoreU(value, floats, values + row * at.half + at.k); };
    for (; at.k < at.half; at.k += lanes) {
        const gram of = gram_of(at);
        for (int l = 0; l < max_layers; ++l) {
            write(after_mmse + l, (one + of.g[1 - l]) * of.inverse_determinant());
            write(after_cancelling + l, one / (one + of.g[l]));
            write(without_echoes + l, of.g[l]);
        }
        write(drift, one + change_over_packet(at));
        write(pilot_residual, residual_power(at, turns));
        auto sum = all(0.0f);
        for (int i = 0; i < symbols; ++i)
            sum += surprise(at, of, link.allocation().data_symbols[first_symbol + i]);
        write(data_surprise, sum * all(1.0f / symbols));
    }
}

void describe_channel(const packet_layout& layout, const float* item, bool alike, float* scratch,
                      float* out)
{
    constexpr int columns = pilot_features::columns, bands = columns - 1;
    const int width = layout.link().subcarriers();
    on_subcarriers(layout, item, scratch);
    for (int row = 0; row < excess; ++row) {
        float* means = out + row * columns;
        pool(scratch + row * half_row(width), width, 1, means);
        pool(scratch + row * half_row(width), width, bands, means + 1);
    }
    for (int i = 0; i < without_echoes * columns; ++i)
        out[i] = 1 / out[i] - 1;
    std::fill_n(out + excess * columns, columns,
                1 + header<channel_header>(item + layout.grid_floats()).excess_noise);
    if (alike && out[columns] > out[0])
        for (float* first = out; first < out + drift * columns; first += 2 * columns)
            std::swap_ranges(first, first + columns, first + columns);
    to_bels(out, pilot_features::rows * columns, 4);
    // These vary by a decibel or so, which a network is slow to notice in bels.
    for (int i = pilot_residual * columns; i < pilot_features::rows * columns; ++i)
        out[i] = std::clamp(10 * out[i], -4.0f, 4.0f);
}

} // namespace gr::blindrx::routing::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::routing
{

using namespace dsp;
using namespace phy;

HWY_EXPORT(describe_channel);

pilot_features::pilot_features(packet_layout layout)
    : d_layout(std::move(layout)), d_scratch(rows * half_row(d_layout.link().subcarriers()))
{
    const auto& planned = d_layout.link().plan_of(0);
    const auto &first = *planned.codewords[0], &last = *planned.codewords[planned.users - 1];
    d_alike = first.code.payload_bytes() == last.code.payload_bytes() &&
              first.bits_per_symbol == last.bits_per_symbol;
}

void pilot_features::extract(const float* item, float* out)
{
    const auto describe = HWY_DYNAMIC_DISPATCH(describe_channel);
    if (header<grid_header>(item).usable)
        describe(d_layout, item, d_alike, d_scratch.data(), out);
    else
        std::fill_n(out, rows * columns, NAN);
}

} // namespace gr::blindrx::routing
#endif
