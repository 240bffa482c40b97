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

float decodable_error(const phy::codeword& word, int passes)
{
    const float sinr_db = required_sinr_db(code_rate(word), word.bits_per_symbol);
    // From the second pass on, the equaliser counts on soft symbols that are too sure of
    // themselves.
    constexpr float optimism_db = 1;
    return std::pow(10.0f, -(sinr_db + (passes ? optimism_db : 0)) / 10);
}

int iterations_for(float error, float decodable, prospect next, int usual_iterations)
{
    // From this close to the required SINR, more iterations often save a whole pass. Values from -1
    // to -0.5 dB do alike, with and without fading.
    constexpr float near_db = -0.5f;
    // Further below than this, fewer than one block in 500 decodes.
    constexpr float hopeless_db = -2;
    const float margin_db = 10 * std::log10(decodable / error);
    if (margin_db < hopeless_db)
        return 1;
    if (margin_db < near_db)
        return next == prospect::cancellation ? (usual_iterations + 1) / 2 : usual_iterations;
    return next == prospect::same_input ? 2 * usual_iterations : usual_iterations;
}

} // namespace gr::blindrx::receiver
