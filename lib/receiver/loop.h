#pragma once

#include "receiver/decoder.h"
#include "receiver/effort.h"
#include "receiver/equalizer.h"
#include "receiver/error_count.h"
#include "receiver/estimator.h"
#include "receiver/report.h"

#include <deque>
#include <functional>

namespace gr::blindrx::receiver
{

/// Where one user's results go, and what HARQ adds.
struct user_port {
    user_report* report = nullptr;
    uint8_t* payload = nullptr;
    harq_buffers harq = {};
    /// Optional.
    control_decisions* control = nullptr;
    /// Optional: the payload that was sent, and room for `max_passes` scores. A pass that is not
    /// made has the score of the one before it.
    const uint8_t* sent = nullptr;
    pass_score* scores = nullptr;
};

/// What a user puts in the loop. The observer comes after the demapper, and only reads.
struct user_stages {
    user_stage estimator, equalizer, demapper, observer;
    bool read_feedback = false;

    bool any() const { return estimator.call || equalizer.call || demapper.call || observer.call; }
};

/// One packet for the loop. Those of a batch may all have different plans.
struct packet {
    phy::received_grid grid;
    /// The estimate from the pilots.
    const float* channel;
    per_layer<user_port> users = {};
    /// `channel` is the true one, given as a reference for each symbol. The loop leaves it alone.
    bool known_channel = false;
    /// The same for all packets of a batch, which must then be of one link.
    const user_stages* stages = nullptr;
};

/// How far a packet has come, and what its next pass may spend: all that the scheduler knows of it.
struct packet_progress {
    int passes = 0, blocks_decoded = 0;
    /// The share of its users.
    float delivered = 0;
    /// Another pass would change nothing: the packet is unusable, or has nothing new to feed back.
    bool stalled = false;
    /// A later HARQ transmission builds on its LLRs, however hopeless it is.
    bool needs_llrs = false;
    /// The users that the last pass did not try to decode, since they wait for the other's
    /// cancellation.
    per_layer<bool> waiting = {};
    /// The part of the decoder's vector lanes that its code blocks fill.
    float load = 0;
    receiver::effort effort = {};

    bool has_waiting_user() const { return waiting[0] || waiting[1]; }
    bool is_finished() const { return delivered == 1 || stalled || passes == max_passes; }
};

/// What a packet holds between its passes.
struct packet_state {
    soft_symbols soft;
    aligned_vector<float> channel;
    per_layer<user_decoding> users;
    /// A decoded user's symbols are in `soft` for good.
    per_layer<bool> cancelled = {};
    per_layer<sent_bits> sent;
};

/// The threads among which passes on items of this size are best shared.
int threads_for(int item_bytes);

/// A user's power over the noise, from an estimate.
float snr_db(const phy::received_grid& grid, const float* channel, int user,
             bool for_each_symbol = false);

/// The iterative receiver. A pass feeds the decoders' soft bits back, estimates the channel again
/// with them, equalises and decodes. The scheduler decides which packets get one.
class loop
{
public:
    explicit loop(int turbo_iterations);

    /// Every report is valid from here on, and says `failed` until a pass delivers it. The packets
    /// of a pass are shared among `threads`, on which the results do not depend.
    void begin(std::span<const packet> packets, int threads);

    /// The `load` of one `pass` that keeps the threads and their vector lanes busy.
    float best_load() const { return d_threads > 1 ? 3 * d_threads : d_part_load; }

    /// One pass on each chosen packet. Each is then offered to `goes_on`, and if that says no its
    /// state is reused at once, while still in the cache. A delivered packet that goes on is
    /// decoded again, as a receiver with a fixed number of iterations does.
    void pass(std::span<const int> chosen, const std::function<bool(int)>& goes_on);

    /// Marks the users of a packet that are not delivered as shed.
    void shed(int index);

    const phy::plan& plan(int index) const { return d_packets[index].grid.plan; }
    std::span<packet_progress> progress() { return d_progress; }
    const packet_progress& progress(int index) const { return d_progress[index]; }
    /// Only for a packet that has had a pass and goes on.
    const packet_state& state(int index) const { return *d_states[index]; }

private:
    /// Just under 1, so that rounding in a sum of loads does not add a packet.
    static constexpr float full_load = 0.999f;

    /// What one thread needs for a pass.
    struct worker {
        explicit worker(int turbo_iterations) : decoder(turbo_iterations) {}

        receiver::estimator estimator;
        receiver::equalizer equalizer;
        receiver::decoder decoder;
        std::vector<equalizer_job> jobs;
        std::vector<equalizer_job*> pointers;
        aligned_vector<float> llr_buffer, feedback, channels;
        dsp::rows sent;
    };

    const float* channel(int index) const;
    const user_stages& stages() const;
    void acquire(int index);
    void release(int index);
    void run_part(worker& own, std::span<const int> part);
    equalizer_job prepare(int index, float* llr_buffer, float* feedback);
    void estimate_again(worker& own, int index);
    void equalize(worker& own, std::span<const int> group);
    void make_room_for_stages(worker& own);
    per_layer<float> decodable_errors(int index) const;
    int turbo_iterations(int index, const equalizer_job& job, int user) const;
    void queue_for_decoding(worker& own, int index, const equalizer_job& job);
    void conclude(worker& own, int index);
    void count_coded_errors(int index, int user, const float* llr_buffer);
    void count_payload_errors(int index, int user);
    void measure_evm(worker& own, int index, int user);

    int d_turbo_iterations, d_threads = 1;
    /// Of the packets that one thread takes at a time.
    float d_part_load = full_load;
    std::deque<worker> d_workers;

    std::span<const packet> d_packets;
    std::vector<packet_progress> d_progress;
    std::vector<std::unique_ptr<packet_state>> d_states, d_spare;
    std::vector<std::span<const int>> d_parts;
};

} // namespace gr::blindrx::receiver
