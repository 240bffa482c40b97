#pragma once

#include "phy/encoder.h"
#include "receiver/block_decoder.h"
#include "receiver/report.h"

#include <map>

namespace gr::blindrx::receiver
{

/// A user's control fields as decoded.
struct control_decisions {
    phy::control_values bits;
    /// For each field, the log odds that it is right. Zero if it is not known.
    std::array<float, phy::control_fields> confidence;
};

/// One user's code blocks in one packet, from pass to pass.
struct user_decoding {
    struct block_state {
        bool decoded = false;
        /// The LLR of one step of the posterior.
        float llr_step = 0;
        /// It is decoded, and `posterior` holds its coded bits as 0 and 1.
        bool is_encoded = false;
    };

    std::vector<block_state> blocks;
    std::vector<uint8_t> bytes;
    /// `state` has `state_stride` bytes for each block.
    aligned_vector<int8_t> state, posterior;
    int state_stride = 0, turbo_iterations = 0;
    control_decisions control;
    /// The blocks were not decoded, but recognised as the delivered payload.
    bool repeat = false;
    /// Whether this pass's LLRs could be those of zeros, and whether any pass's have refuted that.
    /// Later passes would explain the contradictions away as noise.
    bool may_be_zeros = false, is_not_zeros = false;

    bool decoded() const;
    /// Writes the best guess at the payload, and returns whether every CRC holds.
    bool deliver(const fec::transport_code& code, std::span<uint8_t> payload) const;
    /// Brings a user's report and payload up to date after a pass. Returns whether that pass has
    /// delivered it.
    bool end_pass(const fec::transport_code& code, user_report& report, uint8_t* payload) const;
};

/// What joins one user's transmission to the others of its transport block. Any may be null.
struct harq_buffers {
    /// The sum of the earlier transmissions' LLRs, `coded_bits()` long.
    const float* earlier = nullptr;
    /// Receives that sum with this transmission added.
    float* combined = nullptr;
    /// The payload, if an earlier transmission has delivered it.
    const uint8_t* delivered = nullptr;
    /// As `combined`, but it is filled only by a pass that fails. It starts empty.
    std::vector<float>* if_failed = nullptr;
};

enum class feedback_form { llrs, soft_bits };

/// From soft bits to code blocks and back. Blocks are queued by size, across packets, to fill
/// vector lanes. An `llr_buffer` is always the user's own.
class decoder
{
public:
    explicit decoder(int turbo_iterations);

    /// Packets like this one that fill the lanes.
    int capacity(const phy::plan& planned);

    /// Makes `decoding` that of a new packet.
    void start(const fec::transport_code& code, user_decoding& decoding);

    /// Decodes the control fields, and queues the blocks that are not decoded yet. They get up
    /// to the decoder's own number of `iterations`, unless another is given.
    void add(const phy::codeword& word, const float* llr_buffer, harq_buffers harq,
             user_decoding& decoding, int iterations = 0);
    void flush();

    /// Writes what is known of the user's sent bits: certain ones for a decoded block, else the
    /// decoder's posterior. A polar word that failed says nothing.
    static void feed_back(const phy::codeword& word, user_decoding& decoding, feedback_form form,
                          float* llr_buffer);

private:
    struct queued_block {
        user_decoding* decoding;
        int index;
    };
    struct queue {
        std::unique_ptr<block_decoder> kernel;
        std::vector<block_job> jobs = {};
        std::vector<queued_block> blocks = {};
    };
    /// The LLRs of a user's queued blocks, one after another.
    struct queued_user {
        user_decoding* decoding = nullptr;
        const fec::transport_code* code = nullptr;
        std::vector<float>* if_failed = nullptr;
        aligned_vector<float> soft;
    };

    queue& queue_for(const fec::transport_code& code, const fec::code_block& block);
    void decode_control(const phy::codeword& word, const float* llr_buffer,
                        user_decoding& decoding);
    static void keep_for_harq(const queued_user& user);
    static bool recognize(const phy::codeword& word, const float* llr_buffer,
                          const uint8_t* payload, user_decoding& decoding);

    int d_turbo_iterations;
    std::map<block_decoder::key, queue> d_queues;
    std::vector<queue*> d_busy;
    std::vector<queued_user> d_users;
    size_t d_queued_users = 0;
    std::vector<float> d_scratch;
};

} // namespace gr::blindrx::receiver
