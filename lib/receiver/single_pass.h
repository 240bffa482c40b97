// The two halves of a pass on their own, joined by plain LLRs: `link.sent_bits()` for each packet,
// descrambled and in the order of the users' code blocks.
#pragma once

#include "receiver/decoder.h"
#include "receiver/equalizer.h"
#include "receiver/report.h"
#include "receiver/true_channels.h"

namespace gr::blindrx::receiver
{

/// Between one packet's LLRs and its LLR buffer. NaN is an erasure.
void to_llr_buffer(const phy::link& link, const float* llrs, float* llr_buffer);
void from_llr_buffer(const phy::link& link, const float* llr_buffer, float* llrs);

/// The soft-PIC equations, on the channel estimate that the items bring.
class equalizer_pass
{
public:
    explicit equalizer_pass(phy::packet_layout layout);

    /// `priors` and `symbols` may be null. The equalised symbols come layer by layer.
    void run(int packets, const float* items, const float* priors, float* llrs, sample* symbols,
             const true_channels* truth = nullptr);

private:
    phy::packet_layout d_layout;
    equalizer d_equalizer;
    std::vector<soft_symbols> d_soft;
    aligned_vector<float> d_llr_buffer;
};

/// The decoder. Its reports have no SNR or EVM.
class decoder_pass
{
public:
    decoder_pass(const phy::link::sptr& link, int turbo_iterations);

    const phy::link& link() const { return *d_link; }

    /// From a fresh state, one packet for each number. `posteriors` may be null.
    void run(std::span<const uint64_t> numbers, const float* llrs, uint8_t* reports,
             float* posteriors);
    /// The same, but each call goes on from the last, with the same packets, as the loop does.
    void resume(std::span<const uint64_t> numbers, const float* llrs, uint8_t* reports,
                float* posteriors);

private:
    void decode(std::span<const uint64_t> numbers, const float* llrs, uint8_t* reports,
                float* posteriors, bool keeps_state);
    void conclude(uint64_t number, per_layer<user_decoding>& users, uint8_t* report,
                  float* posterior);

    phy::link::sptr d_link;
    decoder d_decoder;
    report_layout d_reports;
    std::vector<per_layer<user_decoding>> d_decodings, d_kept;
    aligned_vector<float> d_llr_buffer;
};

} // namespace gr::blindrx::receiver
