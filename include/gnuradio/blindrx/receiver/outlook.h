// What further passes on a packet are likely to bring.
#pragma once

#include <gnuradio/blindrx/receiver/loop.h>

namespace gr::blindrx::receiver
{

/// A router's prediction: for each R_k, the share of a packet's users that it will deliver.
using chances = std::array<float, max_passes>;

/// Where a pass has left a packet.
struct pass_trace {
    static constexpr int signs_of_a_layer = 3;

    /// The share of its users.
    float undelivered = 1;
    /// For the layer that is further from decoding, then for the other, as logarithms: the share of
    /// the decoder's LLRs that are near zero, their mean size, and the equaliser's error.
    std::array<float, 2 * signs_of_a_layer> signs = {};
};

using packet_traces = std::array<pass_trace, max_passes>;

/// Only for a packet whose state the loop still holds.
pass_trace trace_of(const loop& loop, int packet);

/// All that is known of a packet that has had `passes`.
struct packet_history {
    chances predicted;
    int passes = 0;
    pass_trace before = {}, now = {};

    void add(const pass_trace& trace)
    {
        before = passes++ ? now : trace;
        now = trace;
    }
};

struct outlook {
    /// The share of the packet that all remaining passes would deliver: what giving up loses.
    float chance;
    /// The share delivered for each pass spent, if the passes stop at the best moment.
    float worth;
};

/// Updates a prediction by the decoder's progress. For each number of further passes, a logistic
/// regression gives the chance that they deliver a user. One set serves after the first pass, and
/// one after the later ones.
class give_up_rule
{
public:
    static constexpr int stages = 2, horizons = last_branch, terms = 18;

    /// [stage][horizon][term]. Without any, the prediction is only conditioned on the failures.
    explicit give_up_rule(std::vector<float> coefficients = {});

    const std::vector<float>& coefficients() const { return d_coefficients; }

    /// What the coefficients for `further` passes multiply.
    static std::array<float, terms> terms_of(const packet_history& history, int further);

    /// A prediction that is not a number gives a chance that is none either.
    outlook assess(const packet_history& history) const;

private:
    std::vector<float> d_coefficients;
};

} // namespace gr::blindrx::receiver
