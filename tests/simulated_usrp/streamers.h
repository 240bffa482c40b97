// The clock and the two streamers of the simulated USRP.
#pragma once

#include <uhd/stream.hpp>
#include <uhd/version.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <complex>
#include <deque>
#include <fstream>
#include <mutex>
#include <numbers>
#include <optional>
#include <random>
#include <thread>
#include <utility>

namespace simulated
{

using sample = std::complex<float>;
/// What two antennas carry at one instant. The air is a file of these.
using instant = std::array<sample, 2>;
constexpr size_t packet_samples = 2000;

inline void sleep(double seconds)
{
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

/// Runs in real time, and has been running for weeks.
class device_clock
{
public:
    uhd::time_spec_t now() const { return d_at_start + elapsed(); }
    void set(const uhd::time_spec_t& time) { d_at_start = time - elapsed(); }

private:
    double elapsed() const
    {
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - d_start).count();
    }
    const std::chrono::steady_clock::time_point d_start = std::chrono::steady_clock::now();
    uhd::time_spec_t d_at_start{int64_t{4'000'000}, 0.25};
};

/// Queues timed bursts. A sample reaches the air only once its time has come, a burst that is late
/// or has no time is refused, and so is one that starts inside another.
class transmitter : public uhd::tx_streamer
{
public:
    transmitter(const uhd::device_addr_t& args, const device_clock& clock, double rate,
                size_t channels)
        : d_clock(clock), d_rate(rate), d_channels(channels),
          d_late_burst(args.cast<int>("late_burst", -1)), d_stuck(args.has_key("stuck")),
          d_air(args.get("air", "/dev/null"), std::ios::binary)
    {
    }

    size_t get_num_channels() const override { return d_channels; }
    size_t get_max_num_samps() const override { return packet_samples; }
#if UHD_VERSION >= 4080000
    void post_output_action(const std::shared_ptr<uhd::rfnoc::action_info>&, size_t) override {}
#endif

    size_t send(const buffs_type& buffers, size_t count, const uhd::tx_metadata_t& metadata,
                double timeout) override
    {
        if (count == 0 || d_stuck) {
            sleep(count ? timeout / 10 : 0);
            return 0;
        }
        if (metadata.start_of_burst)
            begin_burst(metadata);
        if (d_refusing)
            return count;
        piece next{d_next_tick, std::vector<instant>(count), metadata.end_of_burst};
        for (size_t channel = 0; channel < d_channels; channel++)
            for (size_t i = 0; i < count; i++)
                next.samples[i][channel] = static_cast<const sample*>(buffers[channel])[i];
        d_next_tick += count;
        sleep((next.tick - tick_now()) / d_rate - queue_seconds);
        const std::scoped_lock lock(d_mutex);
        d_queue.push_back(std::move(next));
        return count;
    }

    bool recv_async_msg(uhd::async_metadata_t& message, double) override
    {
        const std::scoped_lock lock(d_mutex);
        for (; !d_queue.empty() && d_queue.front().end() <= tick_now(); d_queue.pop_front())
            radiate(d_queue.front());
        if (d_events.empty())
            return false;
        message = {};
        message.event_code = d_events.front();
        d_events.pop_front();
        return true;
    }

private:
    struct piece {
        int64_t tick;
        std::vector<instant> samples;
        bool ends_burst;
        int64_t end() const { return tick + std::ssize(samples); }
    };
    static constexpr double queue_seconds = 1;
    /// A real device has none, but a loaded test machine may stall for this long.
    static constexpr double grace_seconds = 5;

    int64_t tick_now() const
    {
        return d_clock.now().to_ticks(d_rate);
    }

    void begin_burst(const uhd::tx_metadata_t& metadata)
    {
        const int64_t tick = metadata.time_spec.to_ticks(d_rate);
        const bool unlucky = d_bursts++ == d_late_burst;
        d_refusing = unlucky || !metadata.has_time_spec ||
                     tick < std::max<int64_t>(tick_now() - grace_seconds * d_rate, d_next_tick);
        const std::scoped_lock lock(d_mutex);
        if (d_refusing)
            d_events.push_back(uhd::async_metadata_t::EVENT_CODE_TIME_ERROR);
        else
            d_next_tick = tick;
    }

    void radiate(const piece& due)
    {
        d_first_tick = d_first_tick.value_or(due.tick);
        d_air.seekp((due.tick - *d_first_tick) * sizeof(instant));
        d_air.write(reinterpret_cast<const char*>(due.samples.data()),
                    due.samples.size() * sizeof(instant));
        d_air.flush();
        if (due.ends_burst)
            d_events.push_back(uhd::async_metadata_t::EVENT_CODE_BURST_ACK);
    }

    const device_clock& d_clock;
    const double d_rate;
    const size_t d_channels;
    const int d_late_burst;
    const bool d_stuck;
    std::ofstream d_air;
    std::mutex d_mutex;
    std::deque<piece> d_queue;
    std::deque<uhd::async_metadata_t::event_code_t> d_events;
    std::optional<int64_t> d_first_tick;
    int64_t d_next_tick = 0;
    int d_bursts = 0;
    bool d_refusing = false;
};

/// From the air to two receive antennas: a direct path and an echo that turns with Doppler, so that
/// the channel fades in time and frequency; then a frequency offset, DC, noise and clipping.
class propagation
{
public:
    propagation(const uhd::device_addr_t& args, double rate)
        : d_offset(std::polar(1.0, 2 * std::numbers::pi * args.cast<double>("offset", 0) / rate)),
          d_doppler(std::polar(1.0, 2 * std::numbers::pi * 40 / rate)),
          d_level(args.cast<float>("level", 0.5f)), d_dc(args.cast<float>("dc", 0))
    {
    }

    instant operator()(const instant& sent)
    {
        const instant echo = std::exchange(d_delay[d_count++ % d_delay.size()], sent);
        d_carrier *= d_offset;
        d_echo_gain *= d_doppler;
        const sample turned(d_echo_gain), i(0, 1);
        instant heard = {sent[0] + 0.4f * i * sent[1] + turned * echo[0],
                         0.3f * sent[0] - i * sent[1] + std::conj(turned) * echo[1]};
        for (sample& value : heard) {
            value = d_level * value * sample(d_carrier) + d_dc;
            value = {digitise(value.real()), digitise(value.imag())};
        }
        return heard;
    }

private:
    float digitise(float value) { return std::clamp(value + d_noise(d_random), -1.0f, 1.0f); }

    const std::complex<double> d_offset, d_doppler;
    const float d_level, d_dc;
    std::complex<double> d_carrier = 1, d_echo_gain = 0.5;
    std::array<instant, 2> d_delay{};
    size_t d_count = 0;
    std::minstd_rand d_random;
    std::uniform_real_distribution<float> d_noise{-0.002f, 0.002f};
};

/// Plays the air once, at the pace of the clock, and noise after it.
class receiver : public uhd::rx_streamer
{
public:
    receiver(const uhd::device_addr_t& args, const device_clock& clock, double rate,
             size_t channels)
        : d_clock(clock), d_rate(rate), d_channels(channels), d_path(args, rate),
          d_air(args.get("air", "/dev/null"), std::ios::binary),
          d_overflow_at(args.cast<int64_t>("overflow_at", -1)),
          d_overflow_length(args.cast<int64_t>("overflow_length", 3000)),
          d_silent_from(args.cast<int64_t>("silent_from", INT64_MAX))
    {
    }

    size_t get_num_channels() const override { return d_channels; }
    size_t get_max_num_samps() const override { return packet_samples; }
#if UHD_VERSION >= 4080000
    void post_input_action(const std::shared_ptr<uhd::rfnoc::action_info>&, size_t) override {}
#endif

    void issue_stream_cmd(const uhd::stream_cmd_t& command) override
    {
        d_streaming = command.stream_mode == uhd::stream_cmd_t::STREAM_MODE_START_CONTINUOUS;
        d_first_tick = (command.stream_now ? d_clock.now() : command.time_spec).to_ticks(d_rate);
    }

    size_t recv(const buffs_type& buffers, size_t room, uhd::rx_metadata_t& metadata,
                double timeout, bool) override
    {
        metadata.reset();
        if (!d_streaming || d_position >= d_silent_from) {
            sleep(timeout);
            metadata.error_code = uhd::rx_metadata_t::ERROR_CODE_TIMEOUT;
            return 0;
        }
        if (d_position == d_overflow_at) {
            listen(d_overflow_length);
            metadata.error_code = uhd::rx_metadata_t::ERROR_CODE_OVERFLOW;
            return 0;
        }
        size_t count = std::min(room, packet_samples);
        if (d_position < d_overflow_at)
            count = std::min<size_t>(count, d_overflow_at - d_position);
        metadata.has_time_spec = true;
        metadata.time_spec = uhd::time_spec_t::from_ticks(d_first_tick + d_position, d_rate);
        sleep((metadata.time_spec - d_clock.now()).get_real_secs() + count / d_rate);
        const std::vector<instant> heard = listen(count);
        for (size_t channel = 0; channel < d_channels; channel++)
            for (size_t i = 0; i < count; i++)
                static_cast<sample*>(buffers[channel])[i] = heard[i][channel];
        return count;
    }

private:
    std::vector<instant> listen(size_t count)
    {
        std::vector<instant> samples(count);
        d_air.read(reinterpret_cast<char*>(samples.data()), count * sizeof(instant));
        for (instant& each : samples)
            each = d_path(each);
        d_position += count;
        return samples;
    }

    const device_clock& d_clock;
    const double d_rate;
    const size_t d_channels;
    propagation d_path;
    std::ifstream d_air;
    const int64_t d_overflow_at, d_overflow_length, d_silent_from;
    int64_t d_first_tick = 0, d_position = 0;
    bool d_streaming = false;
};

} // namespace simulated
