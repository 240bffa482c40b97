#include "receiver/smoother.h"

#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "receiver/smoother.cc"
#include <hwy/foreach_target.h>

#include "dsp/matrix-inl.h"
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::receiver::HWY_NAMESPACE
{

using namespace simd::HWY_NAMESPACE;
using namespace dsp;
using namespace phy;

constexpr int basis = delay_window::basis_size;

/// Adds `weight` |mode|^2 of an observation to `energy`, for the modes of all profiles.
void add_mode_energy(const delay_window& model, const float* observation, float weight, rows& modes,
                     float* energy)
{
    const int half = half_row(modes.length());
    multiply({observation, basis}, whole(model.to_modes), {modes[0], half});
    for (int i = 0; i < modes.length(); i += lanes) {
        const auto sum =
            hn::MulAdd(norm(load(modes[0] + i, half)), all(weight), hn::Load(floats, energy + i));
        hn::Store(sum, floats, energy + i);
    }
}

/// Turns each mode's energy over `count` observations into its term of the log-likelihood.
void score_modes(std::span<const float> variance, float snr, float count, float* energy)
{
    for (size_t i = 0; i < variance.size(); i += lanes) {
        const auto signal = hn::LoadU(floats, &variance[i]) * all(snr), total = signal + all(1.0f);
        const auto explained = hn::Load(floats, energy + i) * signal / total;
        hn::Store(explained - all(count) * hn::Log(floats, total), floats, energy + i);
    }
}

/// Replaces an observation's coefficients by the modes of one profile.
void change_to_modes(const delay_window& model, int first_mode, coefficients& values)
{
    const auto copy = values;
    multiply({copy.data(), basis}, {model.to_modes, 0, model.used_basis(), first_mode, basis},
             {values.data(), basis});
}

/// Wiener gains of a profile's modes, and zeros after them.
std::array<float, basis> wiener_gains(const float* variance, int modes, float snr)
{
    std::array<float, basis> gains;
    for (int i = 0; i < basis; i += lanes) {
        const auto signal = hn::LoadU(floats, variance + i) * all(snr);
        hn::StoreU(first_lanes(signal / (signal + all(1.0f)), std::max(0, modes - i)), floats,
                   &gains[i]);
    }
    return gains;
}

/// Sums over modes, with h the smoothed level and s the raw slope.
struct mode_sums {
    /// |h|^2 and Im(conj(h) s).
    float power = 0, quadrature = 0;
    /// The same two and |s|^2, each mode weighted by its gain.
    float gained_power = 0, gained_quadrature = 0, gained_slope = 0;
};

/// Applies the gains, adds to `sums` with the given weight, and returns the level's power.
float shrink_level(const float* gains, float* level, const float* slope, float weight,
                   mode_sums& sums)
{
    auto power = all(0.0f), quadrature = power, gained_power = power, gained_quadrature = power,
         gained_slope = power;
    for (int i = 0; i < basis; i += lanes) {
        const auto gain = hn::LoadU(floats, gains + i);
        const auto h = load(level + i, basis) * gain, s = load(slope + i, basis);
        store(h, level + i, basis);
        power += norm(h);
        quadrature += conj_mul(h, s).im;
        gained_power += gain * norm(h);
        gained_quadrature += gain * conj_mul(h, s).im;
        gained_slope += gain * norm(s);
    }
    sums.power += weight * sum_lanes(power);
    sums.quadrature += weight * sum_lanes(quadrature);
    sums.gained_power += weight * sum_lanes(gained_power);
    sums.gained_quadrature += weight * sum_lanes(gained_quadrature);
    sums.gained_slope += weight * sum_lanes(gained_slope);
    return sum_lanes(power);
}

/// Keeps the part of the slope that is a rotation of the level, and shrinks the rest. Then moves
/// the level from the time `centre` to 0.
void shrink_slope(const float* gains, float rotation, float centre, float* level, float* slope)
{
    for (int i = 0; i < basis; i += lanes) {
        const auto rotated = load(level + i, basis) * all(std::complex(0.0f, rotation));
        const auto rest = load(slope + i, basis) - rotated;
        const auto kept = mul_add(rest, hn::LoadU(floats, gains + i), rotated);
        store(kept, slope + i, basis);
        store(mul_add(kept, all(-centre), load(level + i, basis)), level + i, basis);
    }
}

/// From modes to the subcarriers of a segment, inside a longer row.
void expand(const delay_window& model, int first_mode, int modes, const float* values,
            rows& segment, float* row, int row_half)
{
    const int half = half_row(model.width());
    multiply({values, basis}, {model.shapes, first_mode, modes, 0, model.width()},
             {segment[0], half});
    fold({segment[0], half}, model.width(), {row, row_half});
}

struct profile_fit {
    int first_mode, modes;
    /// Of a level observation, summed over the modes.
    float snr;
    /// The log-likelihood ratio against noise alone.
    float score = -INFINITY;
};

float total_energy(const coefficients& values)
{
    auto sum = all(0.0f);
    for (int i = 0; i < basis; i += lanes)
        sum += norm(load(&values[i], basis));
    return sum_lanes(sum);
}

profile_fit fit_profile(observations& seen, int user, const channel_header& estimate)
{
    // A few segments settle the choice, however wide the band.
    constexpr int most_segments = 4;
    const auto& model = *seen.model->window;
    const int skip = (seen.segments + most_segments - 1) / most_segments;
    std::fill(seen.mode_scores.begin(), seen.mode_scores.end(), 0.0f);
    float total = 0, all_count = 0, scored_count = 0;
    for (int layer = 0; layer < seen.layers; ++layer)
        for (int antenna = 0; seen.packet->plan.user_of(layer) == user && antenna < seen.antennas;
             ++antenna) {
            const float precision = seen.energy[antenna][layer][level] / estimate.noise[antenna];
            for (int segment = 0; segment < seen.segments; ++segment, ++all_count) {
                const auto& values = seen.at(antenna, layer, level, segment);
                total += precision * total_energy(values);
                if (segment % skip != 0 || seen.keeps_profiles)
                    continue;
                add_mode_energy(model, values.data(), precision, seen.modes,
                                seen.mode_scores.data());
                ++scored_count;
            }
        }
    const float snr = std::max(0.0f, total / all_count - model.used_basis());
    const auto fit_of = [&](int p) {
        return profile_fit{model.first_mode[p], model.first_mode[p + 1] - model.first_mode[p], snr};
    };
    if (seen.keeps_profiles)
        return fit_of(seen.profiles[user]);
    score_modes(model.variance, snr, scored_count, seen.mode_scores.data());

    profile_fit best{0, 0, snr};
    for (int p = 0; p + 1 < std::ssize(model.first_mode); ++p) {
        profile_fit fit = fit_of(p);
        const float* scores = &seen.mode_scores[fit.first_mode];
        fit.score = std::accumulate(scores, scores + fit.modes, 0.0f);
        if (fit.score > best.score) {
            best = fit;
            seen.profiles[user] = p;
        }
    }
    return best;
}

struct slope_fit {
    /// Radians a symbol.
    float rotation;
    /// The power of the rest of the slope, relative to that of the level.
    float share;
};

/// `sums` are weighted by the slope's precision, and run over `count` segments.
slope_fit fit_slope(const mode_sums& sums, const std::array<float, basis>& gains, int count)
{
    // Synchronisation leaves about 100 Hz.
    constexpr float usual_rotation = 0.04f;
    const float rotation =
        sums.quadrature / (sums.power + 0.5f / (usual_rotation * usual_rotation));
    const float rest =
        sums.gained_slope - rotation * (2 * sums.gained_quadrature - rotation * sums.gained_power);
    const float noise = count * std::accumulate(gains.begin(), gains.end(), 0.0f);
    const float excess = rest - noise - 2 * std::sqrt(noise);
    return {rotation, excess > 0 ? excess / sums.gained_power : 0};
}

void smooth_layer(observations& seen, int layer, profile_fit fit, float* channel)
{
    const auto& layout = seen.layout();
    const auto& model = *seen.model->window;
    auto& estimate = header<channel_header>(channel);
    const float* variance = &model.variance[fit.first_mode];
    const auto gains = wiener_gains(variance, fit.modes, fit.snr);

    mode_sums sums;
    float level_energy = 0, slope_energy = 0;
    for (int antenna = 0; antenna < layout.antennas(); ++antenna) {
        const auto& energy = seen.energy[antenna][layer];
        level_energy += energy[level] / layout.antennas();
        slope_energy += energy[slope] / layout.antennas();
        estimate.power[antenna][layer] = 0;
        for (int segment = 0; segment < seen.segments; ++segment) {
            auto& h = seen.at(antenna, layer, level, segment);
            auto& s = seen.at(antenna, layer, slope, segment);
            change_to_modes(model, fit.first_mode, h);
            if (energy[slope] > 0)
                change_to_modes(model, fit.first_mode, s);
            else
                s.fill(0);
            const float power = shrink_level(gains.data(), h.data(), s.data(),
                                             energy[slope] / estimate.noise[antenna], sums);
            estimate.power[antenna][layer] += power / (seen.segments * model.width());
        }
    }
    const auto [rotation, share] = fit_slope(sums, gains, layout.antennas() * seen.segments);
    const auto slope_gains =
        wiener_gains(variance, fit.modes, fit.snr * share * slope_energy / level_energy);

    const int half = half_row(seen.subcarriers);
    for (int antenna = 0; antenna < layout.antennas(); ++antenna)
        for (int segment = 0; segment < seen.segments; ++segment) {
            shrink_slope(slope_gains.data(), rotation, seen.centre,
                         seen.at(antenna, layer, level, segment).data(),
                         seen.at(antenna, layer, slope, segment).data());
            for (const int term : {level, slope})
                expand(model, fit.first_mode, fit.modes,
                       seen.at(antenna, layer, term, segment).data(), seen.segment,
                       channel + layout.channel(antenna, layer, term) + seen.start_of(segment),
                       half);
        }
    const float kept = std::accumulate(gains.begin(), gains.end(), 0.0f) +
                       std::accumulate(slope_gains.begin(), slope_gains.end(), 0.0f);
    estimate.evidence[layer] = fit.score;
    estimate.excess_noise += kept / (level_energy * model.width());
}

void smooth(observations& seen, float* channel)
{
    auto& estimate = header<channel_header>(channel);
    estimate.excess_noise = 0;
    for (int user = 0; user < seen.packet->plan.users; ++user) {
        const auto fit = fit_profile(seen, user, estimate);
        for (int layer = 0; layer < seen.layers; ++layer)
            if (seen.packet->plan.user_of(layer) == user)
                smooth_layer(seen, layer, fit, channel);
    }
}

} // namespace gr::blindrx::receiver::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::receiver
{

HWY_EXPORT(smooth);

void observations::start(const phy::received_grid& received, int hop_index,
                         const delay_model& tables)
{
    packet = &received;
    model = &tables;
    hop = allocation().hops[hop_index];
    pilots = allocation().pilot_symbols.size() / allocation().hops.size();
    first_pilot = hop_index * pilots;
    centre = 0;
    antennas = layout().antennas();
    layers = allocation().layers;
    subcarriers = allocation().subcarriers;
    width = tables.window->width();
    segments = (subcarriers + width - 1) / width;
    terms = std::max<int>(pilots, phy::channel_terms);
    values.resize(antennas * layers * terms * segments);
    modes.reshape(1, tables.window->to_modes.columns());
    segment.reshape(1, width);
    mode_scores.resize(dsp::half_row(modes.length()));
}

void smooth(observations& seen, float* channel)
{
    HWY_DYNAMIC_DISPATCH(smooth)(seen, channel);
}

} // namespace gr::blindrx::receiver
#endif
