#include <gnuradio/blindrx/fec/gold.h>
#include <gnuradio/blindrx/require.h>
#include <gnuradio/blindrx/waveform/pilots.h>

#include <array>
#include <numbers>

namespace gr::blindrx::waveform
{
namespace
{

constexpr int groups = 30;

// Tables 5.5.1.2-1 and -2: phases in eighths of a turn, one digit a subcarrier.
constexpr std::array<const char*, groups> phases_12{
    "713533113153", "113337155153", "115557551517", "711117551537", "731717571713", "153771177351",
    "735553173351", "577715371531", "153177711371", "157337511111", "737115575537", "317733513133",
    "151151115551", "335351137533", "517573133371", "371577113175", "131713337737", "511353553137",
    "531151557715", "731317735757", "751111317157", "737155555175", "115555735153", "117575171371",
    "113133717551", "153313315773", "135535177375", "575753171355", "735373353377", "355775735317"};
constexpr std::array<const char*, groups> phases_24{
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

/// The phases of the base sequence, in turns.
std::vector<double> base_phases(pilot_choice choice, int length)
{
    std::vector<double> turns(length);
    if (length == 12 || length == 24) {
        const char* digits = (length == 12 ? phases_12 : phases_24).at(choice.group);
        for (int n = 0; n < length; ++n)
            turns[n] = (digits[n] - '0') / 8.0;
        return turns;
    }
    require(length >= 36, "pilots need 12, 24, or at least 36 subcarriers, not ", length);
    const int prime = largest_prime_below(length);
    const int twice_root = 2 * prime * (choice.group + 1) / 31;
    const int64_t root = (twice_root + 1) / 2 + choice.sequence * (twice_root % 2 ? -1 : 1);
    for (int n = 0; n < length; ++n) {
        const int64_t m = n % prime;
        const int64_t steps = root * m * (m + 1) / 2 % prime;
        turns[n] = -static_cast<double>(steps) / prime;
    }
    return turns;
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

pilot_choice choose_pilot(const cell_pilots& cell, int user_shift, int slot, int subcarriers)
{
    constexpr int symbols_per_slot = 7;
    const int pattern = (cell.cell_id + cell.delta_ss) % groups;
    const uint32_t c_init = cell.cell_id / groups * 32 + pattern;

    pilot_choice choice{.group = pattern};
    if (cell.group_hopping)
        choice.group = (pattern + gold_byte(cell.cell_id / groups, 8 * slot)) % groups;
    else if (cell.sequence_hopping && subcarriers >= 72)
        choice.sequence = gold_byte(c_init, slot) & 1;
    choice.shift =
        (cell.shift + user_shift + gold_byte(c_init, 8 * symbols_per_slot * slot)) % cyclic_shifts;
    return choice;
}

std::vector<sample> pilot_sequence(pilot_choice choice, int length)
{
    const auto turns = base_phases(choice, length);
    std::vector<sample> pilot(length);
    for (int n = 0; n < length; ++n) {
        const double ramp = static_cast<double>(choice.shift * n % cyclic_shifts) / cyclic_shifts;
        pilot[n] = std::polar(1.0, 2 * std::numbers::pi * (turns[n] + ramp));
    }
    return pilot;
}

} // namespace gr::blindrx::waveform
