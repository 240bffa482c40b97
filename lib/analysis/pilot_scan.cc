#include "analysis/pilot_scan.h"

#include "cache.h"
#include "dsp/samples.h"
#include "sync/share_evidence.h"

#include <algorithm>
#include <numeric>

namespace gr::blindrx::analysis
{

using namespace dsp;
using namespace phy::lte;

namespace
{

constexpr int pilot_symbol = dmrs_symbols[0];
/// A slot's last symbol may be SRS.
constexpr size_t measured_symbols = slot_symbols - 1;
constexpr float even_share = 1.0f / cyclic_shifts;
/// A rectangular window leaks up to this much of a pilot to the other shifts.
constexpr float least_rest = 0.12f;
/// Noise has this much evidence at a given shift one time in 50.
constexpr float least_evidence = 2.5f;
/// Narrower allocations are cheap to transform, and too noisy for the test by lags.
constexpr int fewest_pretested_prbs = 10;

/// For each dimension: taps at these shifts have a variance of their own, and the rest share one.
float divergence(std::initializer_list<float> shares)
{
    float rest = 1, sum = 0, others = 1;
    for (const float share : shares)
        if (share > even_share) {
            sum += even_share * std::log(even_share / share);
            rest -= share;
            others -= even_share;
        }
    return sum + others * std::log(others / std::max(rest, least_rest));
}

void multiply_rows(const float* __restrict a, int a_half, const float* __restrict b, int length,
                   float* __restrict out)
{
    const int half = half_row(length);
    for (int k = 0; k < length; ++k) {
        out[k] = a[k] * b[k] - a[a_half + k] * b[half + k];
        out[half + k] = a[k] * b[half + k] + a[a_half + k] * b[k];
    }
}

} // namespace

std::array<int, 2> strongest_shifts(const by_shift& values)
{
    std::array<int, 2> top{values[1] > values[0], values[1] <= values[0]};
    for (int shift = 2; shift < cyclic_shifts; ++shift)
        if (values[shift] > values[top[0]])
            top = {shift, top[0]};
        else if (values[shift] > values[top[1]])
            top[1] = shift;
    return top;
}

float pilot_match::evidence(int shift) const
{
    return dimensions * divergence({share[shift]}) - unevenness;
}

float pilot_match::evidence(int shift, int second) const
{
    return dimensions * divergence({share[shift], share[second]}) - unevenness;
}

float pilot_match::faint_evidence() const
{
    const bool has_its_pilot = std::ranges::max(share) > 0.5f * (1 - 1 / level);
    return level < strong_level && has_its_pilot ? std::max(0.0f, power_evidence) : 0;
}

pilot_scan::pilot_scan(int prbs) : d_prbs(prbs) {}

void pilot_scan::load(std::span<const float* const> rows)
{
    d_rows.assign(rows.begin(), rows.end());
    d_antennas = static_cast<int>(rows.size()) / slot_symbols;
    const int width = prb_subcarriers * d_prbs, pairs = d_antennas * d_antennas;
    auto& values = d_pilots;
    values.resize(d_antennas * width);
    for (auto& products : d_products)
        products.assign(width, 0);
    for (int antenna = 0; antenna < d_antennas; ++antenna) {
        const std::span own(&values[antenna * width], width);
        from_row(d_rows[antenna * slot_symbols + pilot_symbol], width, own.data());
        for (size_t i = 0; i < lags.size(); ++i)
            add_products(own.first(width - lags[i]), &own[lags[i]], d_products[i].data());
    }

    d_log_power.assign(d_prbs + 1, 0);
    d_covariance.assign((d_prbs + 1) * pairs, 0);
    for (int prb = 0; prb < d_prbs; ++prb) {
        double power = 1e-30;
        for (int pair = 0; pair < pairs; ++pair) {
            const int a = pair / d_antennas, b = pair % d_antennas, first = prb * prb_subcarriers;
            const std::complex<double> own = correlate(
                {&values[a * width + first], size_t(prb_subcarriers)}, &values[b * width + first]);
            d_covariance[(prb + 1) * pairs + pair] = d_covariance[prb * pairs + pair] + own;
            power += a == b ? own.real() : 0;
        }
        d_log_power[prb + 1] = d_log_power[prb] + std::log(power);
    }
    measure_powers();
}

void pilot_scan::measure_powers()
{
    const int half = half_row(prb_subcarriers * d_prbs);
    std::vector<float> powers(half, 1e-30f);
    for (size_t row = 0; row < d_rows.size(); ++row)
        if (row % slot_symbols < measured_symbols)
            for (int k = 0; k < half; ++k)
                powers[k] +=
                    d_rows[row][k] * d_rows[row][k] + d_rows[row][half + k] * d_rows[row][half + k];
    d_powers.resize(d_prbs);
    for (int prb = 0; prb < d_prbs; ++prb)
        d_powers[prb] = std::reduce(&powers[prb * prb_subcarriers],
                                    &powers[prb * prb_subcarriers] + prb_subcarriers);
    // The floor is the mean of the blocks that lie within four deviations of the weakest.
    const float limit = std::ranges::min(d_powers) *
                        (1 + 4 / std::sqrt(float(d_antennas * measured_symbols * prb_subcarriers)));
    float floor = 0, count = 0;
    for (const float power : d_powers)
        if (power <= limit) {
            floor += power;
            ++count;
        }
    for (float& power : d_powers)
        power *= count / floor;
}

void pilot_scan::weigh_power(pilot_match& match) const
{
    // Limits on one resource block's evidence, in nats. One that looks empty may have faded, but an
    // empty end more likely means that the allocation is narrower.
    constexpr float most_for = 3, most_against = 1, most_against_an_end = 16;
    // How far below a signal its own skirts lie.
    constexpr float skirts = 5e-4f;
    const auto own = std::span(d_powers).subspan(match.prb_start, match.prb_count);
    match.level = std::reduce(own.begin(), own.end()) / match.prb_count;
    const float floor = std::max(1.0f, skirts * match.level),
                level = std::max(1.0f, match.level / floor);
    const float values = d_antennas * measured_symbols * prb_subcarriers, base = std::log(level);
    const auto evidence = [&](float power) {
        return values * (power / floor * (1 - 1 / level) - base);
    };
    const auto is_used = [&](float power) { return evidence(power) > 0; };
    const auto first = std::ranges::find_if(own, is_used);
    const auto end = std::find_if(own.rbegin(), own.rend(), is_used).base();
    for (auto block = own.begin(); block != own.end(); ++block)
        match.power_evidence += std::clamp(
            evidence(*block), block < first || block >= end ? -most_against_an_end : -most_against,
            most_for);
}

std::shared_ptr<const pilot_scan::reference> pilot_scan::reference_of(dmrs pilot)
{
    constexpr size_t most_subcarriers = 1 << 20;
    static cache<std::array<int, 3>, reference> references(most_subcarriers);
    const auto make = [&] {
        const int length = pilot.length, prbs = length / prb_subcarriers;
        const auto base = pilot.base();
        const double step = path_delay * phy::subcarrier_spacing - (prbs - 1) / (2.0 * length);
        reference made{rows(1, length), {}};
        for (int k = 0; k < length; ++k)
            made.row.set(0, k,
                         std::conj((*base)[k]) *
                             sample(std::polar(1.0, 2 * std::numbers::pi * step * k)));
        for (size_t i = 0; i < lags.size(); ++i)
            for (int k = 0; k + lags[i] < length; ++k)
                made.products[i].push_back(std::conj((*base)[k]) * (*base)[k + lags[i]]);
        return made;
    };
    return references.get({pilot.length, pilot.group, pilot.sequence}, make, pilot.length);
}

bool pilot_scan::passes_prefilter(const reference& pilot, int prb_start, int prb_count) const
{
    // Noise passes one time in exp(this) at each lag.
    constexpr float least_contrast = 3;
    if (prb_count < fewest_pretested_prbs)
        return true;
    for (size_t i = 0; i < lags.size(); ++i) {
        const std::span own(&d_products[i][prb_start * prb_subcarriers], pilot.products[i].size());
        if (std::norm(correlate(pilot.products[i], own.data())) > least_contrast * energy(own))
            return true;
    }
    return false;
}

/// Antennas' worth of independent values: 1 if they all carry the same.
float pilot_scan::diversity(int prb_start, int prb_count) const
{
    const int pairs = d_antennas * d_antennas;
    double trace = 0, squares = 0;
    for (int pair = 0; pair < pairs; ++pair) {
        const auto own = d_covariance[(prb_start + prb_count) * pairs + pair] -
                         d_covariance[prb_start * pairs + pair];
        squares += std::norm(own);
        trace += pair % (d_antennas + 1) ? 0 : own.real();
    }
    return squares > 0 ? trace * trace / squares : 1;
}

std::vector<pilot_match> pilot_scan::test(const reference& pilot, std::span<const int> starts,
                                          int symbol)
{
    const int length = pilot.row.length(), count = length / prb_subcarriers;
    const int half = half_row(length), floats = row_floats(length);
    d_taps.resize(std::max(d_taps.size(), starts.size() * d_antennas * floats));
    dft& transform = d_transforms.of_size(length);
    float* taps = d_taps.data();
    for (const int start : starts)
        for (int antenna = 0; antenna < d_antennas; ++antenna, taps += floats) {
            multiply_rows(d_rows[antenna * slot_symbols + symbol] + start * prb_subcarriers,
                          half_row(prb_subcarriers * d_prbs), pilot.row[0], length, taps);
            transform.add(taps, taps);
        }
    d_transforms.flush();

    std::vector<pilot_match> matches;
    matches.reserve(starts.size());
    taps = d_taps.data();
    for (const int start : starts) {
        pilot_match match{start, count, {}, length * diversity(start, count), 0};
        for (int antenna = 0; antenna < d_antennas; ++antenna, taps += floats)
            for (int bin = 0; bin < cyclic_shifts; ++bin) {
                float power = 0;
                for (int tap = bin * count; tap < (bin + 1) * count; ++tap)
                    power += taps[tap] * taps[tap] + taps[half + tap] * taps[half + tap];
                match.share[bin ? cyclic_shifts - bin : 0] += power;
            }
        const float total = std::reduce(match.share.begin(), match.share.end());
        if (!std::isnormal(total))
            continue;
        for (float& share : match.share)
            share /= total;
        // On noise, each further power that is fitted gains half a nat by chance.
        const double log_mean = (d_log_power[start + count] - d_log_power[start]) / count;
        if (count > 1)
            match.unevenness = std::max(
                0.0, match.dimensions * (std::log(total / count) - log_mean) - (count - 1) / 2.0);
        const auto [first, second] = strongest_shifts(match.share);
        match.best_evidence =
            std::max(match.evidence(first), match.evidence(first, second) - second_user_cost / 2);
        matches.push_back(match);
    }
    return matches;
}

/// Over twelve subcarriers, a user's channel is nearly a straight line.
void pilot_scan::weigh_blocks(const reference& pilot, pilot_match& match) const
{
    // A block's evidence is capped, as a wrong sequence's delay may suit the line better still.
    constexpr float most_evidence = 5;
    // The line's two orthogonal parts have these energies.
    constexpr float middle = 5.5f, level_energy = prb_subcarriers, slope_energy = 143;
    const auto shifts = strongest_shifts(match.share);
    const int users = 1 + (match.share[shifts[1]] > match.share[shifts[0]] / 4);
    const int length = pilot.row.length();
    // For each antenna and user: the channel, with that user's delay taken out.
    std::vector<sample> responses(d_antennas * users * length), base(length);
    from_row(pilot.row[0], length, base.data());
    for (int antenna = 0; antenna < d_antennas; ++antenna)
        for (int user = 0; user < users; ++user) {
            const std::span own(&responses[(antenna * users + user) * length], length);
            multiply(base, &d_pilots[(antenna * d_prbs + match.prb_start) * prb_subcarriers],
                     own.data());
            rotate(own, 0,
                   (match.prb_count - 1.0) / (2 * length) - double(shifts[user]) / cyclic_shifts,
                   own.data());
        }
    const float dimensions = match.dimensions / match.prb_count;
    // The second user has a level only, which hardly overlaps the first one's line.
    const float noise_share = (1.0f + users) / prb_subcarriers;
    float sum = 0;
    // Those that straddle two blocks tell a whole allocation from its pieces.
    for (int first = 0; first + prb_subcarriers <= length; first += prb_subcarriers / 2) {
        float total = 1e-30f, explained = 0;
        for (int antenna = 0; antenna < d_antennas; ++antenna) {
            const sample* own = &responses[antenna * users * length + first];
            sample level = 0, slope = 0;
            for (int k = 0; k < prb_subcarriers; ++k) {
                level += own[k];
                slope += own[k] * (k - middle);
                total += std::norm(own[k]);
            }
            explained += std::norm(level) / level_energy + std::norm(slope) / slope_energy;
            if (users > 1)
                explained += std::norm(std::reduce(own + length, own + length + prb_subcarriers)) /
                             level_energy;
        }
        const float evidence = dimensions * sync::share_evidence(explained / total, noise_share);
        sum += std::min(most_evidence, evidence - least_evidence);
    }
    match.block_evidence = std::max(0.0f, sum);
}

/// The PUCCH has the base sequences of one resource block too, but in every symbol.
void pilot_scan::drop_pucch(const reference& pilot, std::vector<pilot_match>& matches)
{
    // The PUCCH's other symbols have all of the pilot's evidence, and data about 2 nats.
    constexpr float most_share = 0.45f, data_evidence = 2.3f;
    std::vector<int> starts(matches.size());
    std::ranges::transform(matches, starts.begin(), &pilot_match::prb_start);
    std::vector<float> elsewhere(d_prbs);
    for (int symbol = 0; symbol < slot_symbols && !starts.empty(); ++symbol)
        if (symbol != pilot_symbol)
            for (const auto& other : test(pilot, starts, symbol))
                elsewhere[other.prb_start] += other.best_evidence / (slot_symbols - 1);
    std::erase_if(matches, [&](const pilot_match& match) {
        return elsewhere[match.prb_start] >
               std::max(data_evidence, most_share * match.best_evidence);
    });
}

std::vector<pilot_match> pilot_scan::scan(int group, int sequence, int fewest_prbs)
{
    std::vector<pilot_match> found;
    std::vector<int> starts;
    for (int count = fewest_prbs; count <= d_prbs; ++count) {
        const int length = prb_subcarriers * count;
        if (!dft::supports(length))
            continue;
        const auto pilot = reference_of({length, group, count >= two_sequence_prbs ? sequence : 0});
        starts.clear();
        for (int start = 0; start + count <= d_prbs; ++start)
            if (passes_prefilter(*pilot, start, count))
                starts.push_back(start);
        auto matches = test(*pilot, starts, pilot_symbol);
        // The most nats that a faint user's power can add to its pilot's evidence.
        constexpr float most_by_power = 2;
        std::erase_if(matches, [&](pilot_match& each) {
            if (each.best_evidence < least_evidence - most_by_power)
                return true;
            weigh_power(each);
            return each.best_evidence < least_evidence - each.faint_evidence();
        });
        if (count == 1)
            drop_pucch(*pilot, matches);
        // Below this share, noise and not leakage limits the evidence.
        constexpr float strong_share = 0.5f;
        for (auto& match : matches)
            if (std::ranges::max(match.share) > strong_share)
                weigh_blocks(*pilot, match);
        found.insert(found.end(), matches.begin(), matches.end());
    }
    return found;
}

} // namespace gr::blindrx::analysis
