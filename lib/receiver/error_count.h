// Bit errors after each pass, for a simulation that knows what was sent.
#pragma once

#include "phy/plan.h"

namespace gr::blindrx::receiver
{

/// Of one user.
struct pass_score {
    /// Wrong hard decisions among the sent bits, before the decoder.
    int32_t coded_errors;
    /// Wrong bits in the decoder's best guess at the payload.
    int32_t payload_errors;
    int32_t crc_ok;
};

/// One user's sent bits, laid out as its LLR buffer.
class sent_bits
{
public:
    void encode(const phy::plan& planned, int user, const uint8_t* payload);
    int count_errors(const float* llr_buffer) const;

private:
    /// 1 for a one, -1 for a zero, and 0 where the LLR buffer holds no bit of a code block.
    std::vector<int8_t> d_signs;
    std::vector<uint8_t> d_bytes, d_coded;
};

int differing_bits(const uint8_t* a, const uint8_t* b, int bytes);

/// The score of a packet that has had no pass: guesses, and a `payload` as it stands.
pass_score score_without_pass(const phy::codeword& word, const uint8_t* sent,
                              const uint8_t* payload);

} // namespace gr::blindrx::receiver
