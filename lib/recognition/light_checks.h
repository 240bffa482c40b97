// The parity checks of a rate-matched polar code that show best in noise.
//
// Two copies of a repeated bit make a check. So does the sum of x over all indices that agree in
// the bits where f has a 1, if f and every index within its ones are frozen. Each such f thus gives
// a family of disjoint checks, and a family holds for every code that is nested in this one.
#pragma once

#include <span>
#include <vector>

namespace gr::blindrx::recognition
{

/// Nested codes that share a rate matching.
struct nested_codes {
    int length;
    /// The coded bit behind each sent bit. Those below 0 or from `length` on are ignored.
    std::span<const int> sources;
    std::span<const int> shortened;
    /// The usable positions, from worst to best. A code takes the last so many.
    std::span<const int> order;
};

struct parity_check {
    /// The sent bits whose sum is the same in every word.
    std::vector<int> taps;
    /// The signal-to-noise ratio of their product in one word.
    float snr;
};

/// What is known of the soft bits.
struct check_conditions {
    /// The mean square of their soft bits, tanh(LLR / 2).
    float strength;
    int words;
    /// No scrambler is expected, so all checks have the same sign and can be added coherently.
    bool coherent;
    /// The share of the words that are not erased.
    float heard = 1;

    float heard_words() const { return heard * float(words); }
};

/// The nats of evidence to expect from the energy of a sum with this signal-to-noise ratio.
float energy_evidence(float snr);

struct check_set {
    std::vector<parity_check> checks;
    check_conditions given;
    /// The nats to expect where they hold.
    float promise = 0;
};

/// Checks of the code with `bits` positions that promise `wanted` nats, or as many as there are.
/// Coherent ones keep their sign if the even or the odd sent bits are negated.
check_set light_checks(const nested_codes& codes, int bits, const check_conditions& given,
                       float wanted);

} // namespace gr::blindrx::recognition
