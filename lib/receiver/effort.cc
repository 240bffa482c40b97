#include "receiver/effort.h"

#include <cmath>

namespace gr::blindrx::receiver
{

effort effort_for(float success_probability, float load, bool passes_are_counted)
{
    // A likely pass decodes on the estimate that it has. Below this, the loss begins to show.
    constexpr float likely = 0.5f;
    // Short blocks share the decoder's lanes, and would all wait for the one with most iterations.
    constexpr float least_load = 0.5f;
    const bool is_long = load >= least_load;
    return {.estimates_again = !(is_long && success_probability >= likely),
            .fits_iterations = is_long,
            .decodes_in_order = !passes_are_counted};
}

float code_rate(const phy::codeword& word)
{
    constexpr int crc_bits = 24;
    float sent_bits = 0;
    for (const auto& map : word.maps)
        sent_bits += map.sources.size();
    return (8.0f * word.code.payload_bytes() + crc_bits) / sent_bits;
}

float required_sinr_db(float code_rate, int bits_per_symbol)
{
    // Shannon's limit, and a gap to it that grows with the rate. The router is trained on this.
    const float gap_db = 0.8f - 3 * std::log10(std::max(1 - code_rate, 0.02f));
    return 10 * std::log10(std::exp2(code_rate * bits_per_symbol) - 1) + gap_db;
}

namespace
{

// Margins over the required SINR. Further below than the first, fewer than one block in 500
// decodes. From the second on, more iterations often save a whole pass: values from -1 to -0.5 dB
// do alike, with and without fading.
constexpr float hopeless_db = -2, near_db = -0.5f;
/// The equaliser overrates by this much what it has cancelled with two layers' soft symbols.
constexpr float overrated_db = 0.8f;

float required_sinr_db(const phy::codeword& word)
{
    return receiver::required_sinr_db(code_rate(word), word.bits_per_symbol);
}

} // namespace

float decodable_error(const phy::codeword& word, int passes)
{
    // Waiting in vain costs a first pass little, and a later one its progress.
    constexpr float later_db = 1;
    return std::pow(10.0f, -(required_sinr_db(word) + (passes ? later_db : near_db)) / 10);
}

int iterations_for(const phy::codeword& word, float error, prospect next, int passes,
                   int usual_iterations)
{
    const float margin_db = -10 * std::log10(error) - required_sinr_db(word);
    if (margin_db < hopeless_db)
        return 1;
    if (next == prospect::same_input && margin_db >= near_db)
        return 2 * usual_iterations;
    if (next == prospect::cancellation && margin_db < near_db + (passes ? overrated_db : 0))
        return (usual_iterations + 1) / 2;
    return usual_iterations;
}

} // namespace gr::blindrx::receiver
