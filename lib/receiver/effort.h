// How much work a pass spends on a packet. docs/routing.md gives the rules and their reasons.
#pragma once

#include "phy/plan.h"

namespace gr::blindrx::receiver
{

/// As it starts, it is the cascade's.
struct effort {
    /// Whether the channel is estimated again with the decoder's soft symbols.
    bool estimates_again = true;
    /// Whether each user's turbo iterations follow its SINR, by `iterations_for`.
    bool fits_iterations = false;
    /// Whether a user that is unlikely to decode waits a pass for one that is likely to.
    bool decodes_in_order = false;
};

/// For a pass that delivers an open user with this probability, which is NaN if no router has said.
/// `load` is the part of the decoder's lanes that the packet fills.
/// Where `passes_are_counted`, as under a budget, none is spent on saving work in another.
effort effort_for(float success_probability, float load, bool passes_are_counted);

/// Information bits for each bit that is sent.
float code_rate(const phy::codeword& word);

/// In dB, the SINR at which about half the blocks of this rate decode.
float required_sinr_db(float code_rate, int bits_per_symbol);

/// The mean error of the equalised symbols below which a user is worth waiting for, after so many
/// passes.
float decodable_error(const phy::codeword& word, int passes);

/// What a further pass could add to this one's iterations.
enum class prospect : uint8_t {
    /// It takes away another layer's interference.
    cancellation,
    /// It has better estimates of both layers' channels and symbols.
    refinement,
    /// It costs an equalisation, and gives the decoder much the same LLRs.
    same_input,
};

/// The turbo iterations for a first transmission whose equalised symbols have this mean `error`,
/// after so many passes.
int iterations_for(const phy::codeword& word, float error, prospect next, int passes,
                   int usual_iterations);

} // namespace gr::blindrx::receiver
