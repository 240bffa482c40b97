#pragma once

#include <gnuradio/blindrx/receiver/decoder.h>
#include <gnuradio/blindrx/receiver/equalizer.h>
#include <gnuradio/blindrx/receiver/estimator.h>
#include <gnuradio/blindrx/receiver/report.h>

#include <deque>
#include <functional>

namespace gr::blindrx::receiver
{

/// Receiver R_k makes k + 1 passes.
constexpr int last_branch = 8, max_passes = last_branch + 1;

/// Consecutive packet items with their channel estimates, and room for their reports.
struct packet_batch {
    int count;
    const float* items;
    uint8_t* reports;
    /// For HARQ: `loop::harq_floats()` for each packet, with the users in turn.
    int transmission = 0;
    harq_buffers harq = {};
    /// To share the packets of a pass among. The results do not depend on it.
    int threads = 1;
};

/// How far the loop has come with one packet.
struct packet_progress {
    int passes = 0;
    int users_delivered = 0;
    /// Another pass would change nothing: the packet is unusable, or has nothing new to feed back.
    bool stalled = false;
};

/// What a packet holds between its passes.
struct packet_state {
    symbol_beliefs beliefs;
    aligned_vector<float> channel;
    std::vector<user_decoding> users;
    /// A decoded user's symbols are in the beliefs for good.
    per_layer<bool> cancelled = {};
};

/// The iterative receiver. A pass feeds the decoders' soft bits back, estimates the channel again
/// with them, equalises and decodes. The scheduler decides which packets get one.
class loop
{
public:
    loop(const waveform::packet_layout& layout, int turbo_iterations);

    const waveform::packet_layout& layout() const { return d_layout; }
    const report_layout& reports() const { return d_reports; }
    int harq_floats() const { return d_harq_start.back(); }

    /// Every report is valid from here on, and says `failed` until a pass delivers it.
    void begin(const packet_batch& batch);

    /// Packets in one `pass` that keep the batch's threads and their vector lanes busy.
    int best_round() const
    {
        return d_workers[0].decoder.capacity() * (d_batch.threads > 1 ? 3 * d_batch.threads : 1);
    }

    /// One pass on each chosen packet. Each is then offered to `goes_on`, and if that says no its
    /// state is reused at once, while still in the cache. A delivered packet that goes on is
    /// decoded again, as a receiver with a fixed number of iterations does.
    void pass(std::span<const int> chosen, const std::function<bool(int)>& goes_on);

    /// Marks the users of a packet that are not delivered as shed.
    void shed(int packet);

    const packet_progress& progress(int packet) const { return d_progress[packet]; }
    bool delivered(int packet) const;
    /// Only for a packet that has had a pass and goes on.
    const packet_state& state(int packet) const { return *d_states[packet]; }

private:
    /// What one thread needs for a pass.
    struct worker {
        worker(const waveform::packet_layout& layout, int turbo_iterations);

        receiver::estimator estimator;
        receiver::equalizer equalizer;
        receiver::decoder decoder;
        std::vector<equalizer_job> jobs;
        aligned_vector<float> planes;
    };

    const float* item(int packet) const { return layout().item(d_batch.items, packet); }
    uint8_t* report(int packet) const
    {
        return d_batch.reports + size_t(packet) * d_reports.bytes();
    }
    const float* channel(int packet) const;

    void acquire(int packet);
    void release(int packet);
    void share_out(std::span<const int> packets);
    equalizer_job prepare(worker& own, int packet, float* planes);
    void equalize(worker& own, std::span<const int> group);
    void queue_for_decoding(worker& own, int packet, const equalizer_job& job);
    void conclude(int packet);

    waveform::packet_layout d_layout;
    int d_turbo_iterations;
    std::deque<worker> d_workers;
    report_layout d_reports;
    std::vector<int> d_harq_start{0};

    packet_batch d_batch{};
    std::vector<packet_progress> d_progress;
    std::vector<int> d_blocks_decoded;
    std::vector<std::unique_ptr<packet_state>> d_states, d_spare;
};

} // namespace gr::blindrx::receiver
