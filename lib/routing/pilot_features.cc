#include "routing/features.h"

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

/// A vector of subcarriers of one hop, scaled on each antenna to a noise of 1.
struct whitened {
    const received_grid& grid;
    const allocation& where;
    int hop;
    const float* estimate;
    std::array<float, max_antennas> scale;
    int half, k;

    int antennas() const { return grid.layout.antennas(); }

    complex_vec received(int antenna, int symbol) const
    {
        return load(grid.row(antenna, symbol) + k, half) * all(scale[antenna]);
    }

    complex_vec channel(int antenna, int layer, int term) const
    {
        const float* row = estimate + grid.layout.channel(antenna, layer, term);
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
    const int last = at.where.layers - 1;
    gram sum{{all(0.0f), all(0.0f)}, zero()};
    for (int antenna = 0; antenna < at.antennas(); ++antenna) {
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
    auto sum = all(0.0f);
    for (int antenna = 0; antenna < at.antennas(); ++antenna)
        for (int layer = 0; layer < at.where.layers; ++layer)
            sum += norm(at.channel(antenna, layer, slope) * all(at.where.hops[0].time_of(0)));
    return sum;
}

/// What the estimate leaves of the hop's first pilot, whose layers have these `phases`.
HWY_INLINE real_vec residual_power(const whitened& at, const per_layer<sample>& phases)
{
    const int symbol = at.where.pilot_symbols[at.hop];
    auto sum = all(0.0f);
    for (int antenna = 0; antenna < at.antennas(); ++antenna) {
        auto rest = at.received(antenna, symbol);
        for (int l = 0; l < at.where.layers; ++l) {
            const float* pilot = at.grid.plan.pilot(l, at.hop);
            const auto h =
                mul_add(at.channel(antenna, l, slope), all(at.where.hops[at.hop].time_of(symbol)),
                        at.channel(antenna, l, level));
            rest = rest - h * all(phases[l]) * load(pilot + at.k, at.half);
        }
        sum += norm(rest);
    }
    return sum * all(1.0f / at.antennas());
}

/// y^H (I + H H^H)^-1 y for each antenna, which is 1 on average if the estimate is right.
HWY_INLINE real_vec whitened_power(const whitened& at, const gram& of, int symbol)
{
    const int layers = at.where.layers;
    auto energy = all(0.0f);
    complex_vec m[] = {zero(), zero()};
    for (int antenna = 0; antenna < at.antennas(); ++antenna) {
        const auto y = at.received(antenna, symbol);
        energy += norm(y);
        for (int l = 0; l < layers; ++l)
            m[l] = conj_mul_add(at.channel(antenna, l, level), y, m[l]);
    }
    const auto explained = (all(1.0f) + of.g[1]) * norm(m[0]) + (all(1.0f) + of.g[0]) * norm(m[1]) -
                           all(2.0f) * conj_mul(m[0], of.cross * m[1]).re;
    return (energy - explained * of.inverse_determinant()) * all(1.0f / at.antennas());
}

/// For each row before `excess`, its value on every subcarrier; for an SINR, the MMSE's error.
void on_subcarriers(const received_grid& grid, int hop, const float* channel, float* values)
{
    const auto& where = grid.plan.allocation;
    const auto& estimate = header<channel_header>(channel);
    whitened at{grid, where, hop, channel, {}, half_row(where.subcarriers), 0};
    for (int antenna = 0; antenna < at.antennas(); ++antenna)
        if (const float noise = estimate.noise[antenna]; std::isnormal(noise))
            at.scale[antenna] = 1 / std::sqrt(noise * (1 + estimate.excess_noise));
    const auto phases =
        phases_of(where.hops[hop], where.layers, estimate)[where.pilot_symbols[hop]];
    // So many resource elements give the power within 6%, and a wide link has them in one symbol.
    constexpr int enough_elements = 256;
    const int own_symbols = where.data_count() / std::ssize(where.hops);
    const int symbols = std::clamp(enough_elements / where.subcarriers, 1, own_symbols);
    const int first_symbol = hop * (where.data_count() - own_symbols) + (own_symbols - symbols) / 2;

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
        write(pilot_residual, residual_power(at, phases));
        auto sum = all(0.0f);
        for (int i = 0; i < symbols; ++i)
            sum += whitened_power(at, of, where.data_symbols[first_symbol + i]);
        write(data_surprise, sum * all(1.0f / symbols));
    }
}

void describe_channel(const received_grid& grid, const float* channel, bool alike, float* scratch,
                      float* out)
{
    constexpr int columns = pilot_features::columns;
    const int width = grid.plan.allocation.subcarriers,
              hops = std::ssize(grid.plan.allocation.hops);
    const int bands = (columns - 1) / hops;
    for (int hop = 0; hop < hops; ++hop, channel += grid.layout.hop_floats()) {
        on_subcarriers(grid, hop, channel, scratch);
        std::fill_n(scratch + excess * half_row(width), width,
                    1 + header<channel_header>(channel).excess_noise);
        for (int row = 0; row < pilot_features::rows; ++row) {
            float *means = out + row * columns, whole;
            pool(scratch + row * half_row(width), width, 1, &whole);
            pool(scratch + row * half_row(width), width, bands, means + 1 + hop * bands);
            // The geometric mean of the errors gives the mean of the hops' capacities.
            means[0] = hop ? std::sqrt(means[0] * whole) : whole;
        }
    }
    for (int i = 0; i < without_echoes * columns; ++i)
        out[i] = 1 / out[i] - 1;
    if (alike && out[columns] > out[0])
        for (float* first = out; first < out + drift * columns; first += 2 * columns)
            std::swap_ranges(first, first + columns, first + columns);
    to_bels(out, pilot_features::floats, 4);
    // These vary by a decibel or so, which a network is slow to notice in bels.
    for (int i = pilot_residual * columns; i < pilot_features::floats; ++i)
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

void pilot_features::extract(const received_grid& grid, const float* channel, bool alike,
                             float* out)
{
    d_scratch.resize(rows * half_row(grid.plan.allocation.subcarriers) + widest);
    if (header<grid_header>(grid.item).usable)
        HWY_DYNAMIC_DISPATCH(describe_channel)(grid, channel, alike, d_scratch.data(), out);
    else
        std::fill_n(out, floats, NAN);
}

} // namespace gr::blindrx::routing
#endif
