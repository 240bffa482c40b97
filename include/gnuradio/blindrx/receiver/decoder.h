#pragma once

#include <gnuradio/blindrx/fec/polar_decoder.h>
#include <gnuradio/blindrx/waveform/link.h>

#include <optional>

namespace gr::blindrx::receiver
{

/// One user's code blocks in one packet, from pass to pass.
struct user_decoding {
    struct block_state {
        bool decoded = false;
        /// The LLR of one step of the posterior.
        float llr_step = 0;
    };

    std::vector<block_state> blocks;
    std::vector<uint8_t> bytes;
    aligned_vector<int8_t> turbo_state, posterior;
    int turbo_iterations = 0;

    bool decoded() const;
    /// Writes the best guess at the payload, and returns whether every CRC holds.
    bool deliver(const fec::transport_code& code, std::span<uint8_t> payload) const;
    /// For a new packet.
    void clear();
};

/// One user's coded LLRs over HARQ transmissions, `coded_bits()` long. Either may be null.
struct harq_buffers {
    /// The sum of the earlier transmissions.
    const float* earlier = nullptr;
    /// Receives that sum with this transmission added.
    float* combined = nullptr;
};

/// From soft bits to code blocks and back. Blocks are queued across packets to fill vector lanes.
class decoder
{
public:
    decoder(waveform::link::sptr link, int turbo_iterations);

    /// Packets that may be queued at once.
    int capacity() const { return d_capacity; }

    user_decoding make_decoding(int user) const;

    /// Queues the user's blocks that are not decoded yet.
    void add(int user, int transmission, const float* planes, harq_buffers harq,
             user_decoding& decoding);
    void flush();

    /// Writes what is known of the user's sent bits: certain ones for a decoded block, else the
    /// turbo decoder's posterior. A polar word that failed says nothing.
    void feed_back(int user, int transmission, const user_decoding& decoding, float* planes);

private:
    struct queued_block {
        user_decoding* decoding;
        int index;
    };
    /// Turbo blocks of one size and CRC.
    struct turbo_queue {
        int block_size;
        fec::turbo_options options;
        fec::turbo_decoder kernel;
        std::vector<fec::turbo_job> jobs;
        std::vector<queued_block> blocks;
    };

    int find_queue(const fec::transport_code& code, const fec::code_block& block, int iterations);
    void flush_polar();

    waveform::link::sptr d_link;
    std::vector<turbo_queue> d_queues;
    /// For each user and block, its queue and where its turbo state starts. One more for the end.
    std::vector<std::vector<int>> d_queue_of, d_state_start;
    std::optional<fec::polar_decoder> d_polar;
    std::vector<queued_block> d_words;
    int d_capacity;
    aligned_vector<float> d_soft;
    size_t d_soft_used = 0;
    std::vector<uint8_t> d_bits, d_passed;
};

} // namespace gr::blindrx::receiver
