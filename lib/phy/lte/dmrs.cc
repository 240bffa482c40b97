#include "phy/lte/dmrs.h"
#include "cache.h"
#include "fec/gold.h"
#include <gnuradio/blindrx/require.h>

#include <array>
#include <numbers>

namespace gr::blindrx::phy::lte
{

namespace
{

// Tables 5.5.1.2-1 and -2: phases in eighths of a cycle, one digit a subcarrier.
constexpr std::array<const char*, sequence_groups> phases_12{
    "713533113153", "113337155153", "115557551517", "711117551537", "731717571713", "153771177351",
    "735553173351", "577715371531", "153177711371", "157337511111", "737115575537", "317733513133",
    "151151115551", "335351137533", "517573133371", "371577113175", "131713337737", "511353553137",
    "531151557715", "731317735757", "751111317157", "737155555175", "115555735153", "117575171371",
    "113133717551", "153313315773", "135535177375", "575753171355", "735373353377", "355775735317"};
constexpr std::array<const char*, sequence_groups> phases_24{
    "731537135313531171353575", "535551553711131735513115", "373311533331737117577133",
    "751135115771313173115757", "777557113373717517551577", "511371315151177375355511",
    "117735535177171175717375", "533775731313117317135771", "513517535377771555155515",
    "115337573533371151711511", "715537377555755171337173", "133551317555335337537151",
    "133111771537115337535757", "377775733171333711513753", "553131531311337751573113",
    "771513517573131755775557", "753777711531331715151157", "137337517533371137573777",
    "111117375113515711553115", "133175373335171757137355", "753555775753135737173517",
    "551171717315717177335715", "575317575535357131513375", "777733313351373733531733",
    "173375357737377111177573", "171737311775115135115577", "571311577535315351715111",
    "753311375777315573575757", "757715771751151553117377", "117757373713173135517713"};

int largest_prime_below(int number)
{
    for (int candidate = number - 1;; --candidate) {
        int divisor = 2;
        while (candidate % divisor != 0)
            ++divisor;
        if (divisor == candidate)
            return candidate;
    }
}

/// The phases of the base sequence, in cycles.
std::vector<double> base_phases(const dmrs& choice)
{
    const int length = choice.length;
    std::vector<double> cycles(length);
    if (length == 12 || length == 24) {
        const char* digits = (length == 12 ? phases_12 : phases_24).at(choice.group);
        for (int n = 0; n < length; ++n)
            cycles[n] = (digits[n] - '0') / 8.0;
        return cycles;
    }
    require(length >= 36, "pilots need 12, 24, or at least 36 subcarriers, not ", length);
    const int prime = largest_prime_below(length);
    const int twice_root = 2 * prime * (choice.group + 1) / 31;
    const int64_t root = (twice_root + 1) / 2 + choice.sequence * (twice_root % 2 ? -1 : 1);
    for (int n = 0; n < length; ++n) {
        const int64_t m = n % prime;
        const int64_t steps = root * m * (m + 1) / 2 % prime;
        cycles[n] = -static_cast<double>(steps) / prime;
    }
    return cycles;
}

/// Eight bits of the Gold sequence, the first one lowest.
int gold_byte(uint32_t c_init, int first)
{
    const auto bits = fec::gold_sequence(c_init, first + 8);
    int value = 0;
    for (int i = 0; i < 8; ++i)
        value |= bits[first + i] << i;
    return value;
}

} // namespace

std::shared_ptr<const std::vector<sample>> dmrs::base() const
{
    constexpr size_t most_values = 1 << 19;
    static cache<std::array<int, 3>, std::vector<sample>> bases(most_values);
    const auto make = [&] {
        std::vector<sample> values;
        for (const double cycles : base_phases(*this))
            values.emplace_back(std::polar(1.0, 2 * std::numbers::pi * cycles));
        return values;
    };
    return bases.get({length, group, sequence}, make, length);
}

void dmrs::write(float* row) const
{
    static const auto roots = [] {
        std::array<sample, cyclic_shifts> all;
        for (int n = 0; n < cyclic_shifts; ++n)
            all[n] = std::polar(1.0, 2 * std::numbers::pi * n / cyclic_shifts);
        return all;
    }();
    const auto values = base();
    for (int n = 0; n < length; ++n) {
        const sample value = (*values)[n] * roots[shift * n % cyclic_shifts];
        row[n] = value.real();
        row[dsp::half_row(length) + n] = value.imag();
    }
}

dmrs_pattern::dmrs_pattern(const cell& settings)
{
    const int pattern = (settings.cell_id + settings.delta_ss) % sequence_groups;
    const uint32_t c_init = settings.cell_id / sequence_groups * 32 + pattern;
    for (int slot = 0; slot < 2 * frame_subframes; ++slot) {
        dmrs& choice = d_slots.emplace_back(dmrs{.length = 0, .group = pattern});
        if (settings.group_hopping)
            choice.group = (pattern + gold_byte(settings.cell_id / sequence_groups, 8 * slot)) %
                           sequence_groups;
        else if (settings.sequence_hopping)
            choice.sequence = gold_byte(c_init, slot) & 1;
        choice.shift =
            cell_shifts.at(settings.cyclic_shift) + gold_byte(c_init, 8 * slot_symbols * slot);
    }
}

dmrs dmrs_pattern::at(int slot, const grant& granted) const
{
    const dmrs& choice = d_slots[slot];
    return {granted.subcarriers(), choice.group,
            granted.prb_count >= two_sequence_prbs ? choice.sequence : 0,
            (choice.shift + dci_shifts.at(granted.dci_cyclic_shift)) % cyclic_shifts};
}

} // namespace gr::blindrx::phy::lte
