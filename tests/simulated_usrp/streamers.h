// The two streamers of the simulated USRP.
#pragma once

#include "clock.h"

#include <uhd/stream.hpp>
#include <uhd/version.hpp>

#include <algorithm>
#include <array>
#include <complex>
#include <deque>
#include <fstream>
#include <memory>
#include <mutex>
#include <numbers>
#include <optional>
#include <random>
#include <utility>

namespace simulated
{

using sample = std::complex<float>;
/// What two antennas carry at one instant. The air is a file of these.
using instant = std::array<sample, 2>;
constexpr size_t packet_samples = 2000;
/// What a B210 and its USB transfers hold of each channel, each way.
constexpr int64_t queue_samples = 40'000;

/// A sample reaches the air once its time has come, and `send` blocks while the queue is full.
///
/// A burst underflows if the queue runs empty inside it. A packet that would start one is dropped
/// if it has no time, if its time is past, or if it follows the last burst without a gap.
class transmitter : public uhd::tx_streamer
{
public:
    transmitter(const uhd::device_addr_t& args, std::shared_ptr<device_clock> clock, double rate,
                size_t channels)
        : d_clock(std::move(clock)), d_rate(rate), d_channels(channels),
          d_late_burst(args.cast<int>("late_burst", -1)), d_stuck(args.has_key("stuck")),
          d_air(args.get("air", "/dev/null"), std::ios::binary)
    {
        d_clock->wait_for_busy_host();
    }

    size_t get_num_channels() const override { return d_channels; }
    size_t get_max_num_samps() const override { return packet_samples; }
#if UHD_VERSION >= 4080000
    void post_output_action(const std::shared_ptr<uhd::rfnoc::action_info>&, size_t) override {}
#endif

    size_t send(const buffs_type& buffers, size_t count, const uhd::tx_metadata_t& metadata,
                double timeout) override
    {
        size_t sent = 0;
        do {
            const size_t size = std::min(packet_samples, count - sent);
            const auto has_room = [&] {
                const std::scoped_lock lock(d_mutex);
                advance();
                return size == 0 || (!d_stuck && d_queued + int64_t(size) <= queue_samples);
            };
            if (!wait_until(has_room, timeout))
                break;
            packet next{metadata.has_time_spec ? metadata.time_spec.to_ticks(d_rate) + int64_t(sent)
                                               : 0,
                        std::vector<instant>(size), metadata.end_of_burst && sent + size == count};
            for (size_t channel = 0; channel < d_channels; channel++)
                for (size_t i = 0; i < size; i++)
                    next.samples[i][channel] =
                        static_cast<const sample*>(buffers[channel])[sent + i];
            accept(std::move(next));
            sent += size;
        } while (sent < count);
        return sent;
    }

    bool recv_async_msg(uhd::async_metadata_t& message, double) override
    {
        const std::scoped_lock lock(d_mutex);
        advance();
        if (d_events.empty())
            return false;
        message = {};
        message.event_code = d_events.front();
        d_events.pop_front();
        return true;
    }

private:
    struct packet {
        int64_t tick;
        std::vector<instant> samples;
        bool ends_burst;
        int64_t end() const { return tick + std::ssize(samples); }
    };

    /// Radiates what is due, and returns the present tick.
    int64_t advance()
    {
        const int64_t now = d_clock->now().to_ticks(d_rate);
        for (; !d_queue.empty() && d_queue.front().end() <= now; d_queue.pop_front())
            radiate(d_queue.front());
        if (d_in_burst && now > d_next_tick) {
            d_events.push_back(uhd::async_metadata_t::EVENT_CODE_UNDERFLOW);
            d_in_burst = false;
        }
        return now;
    }

    void accept(packet next)
    {
        const std::scoped_lock lock(d_mutex);
        const int64_t now = advance();
        if (!d_in_burst && next.samples.empty())
            return;
        const bool is_late =
            next.tick < now || next.tick <= d_next_tick || d_bursts == d_late_burst;
        d_bursts += next.ends_burst;
        if (!d_in_burst && is_late) {
            d_events.push_back(uhd::async_metadata_t::EVENT_CODE_TIME_ERROR);
            return;
        }
        if (d_in_burst)
            next.tick = d_next_tick;
        d_in_burst = !next.ends_burst;
        d_next_tick = next.end();
        d_queued += std::ssize(next.samples);
        d_queue.push_back(std::move(next));
        d_clock->wait_for_host_at(d_in_burst ? std::optional(uhd::time_spec_t::from_ticks(
                                                   d_next_tick - packet_samples, d_rate))
                                             : std::nullopt);
    }

    void radiate(const packet& due)
    {
        d_first_tick = d_first_tick.value_or(due.tick);
        d_air.seekp((due.tick - *d_first_tick) * sizeof(instant));
        d_air.write(reinterpret_cast<const char*>(due.samples.data()),
                    due.samples.size() * sizeof(instant));
        d_air.flush();
        d_queued -= std::ssize(due.samples);
        if (due.ends_burst)
            d_events.push_back(uhd::async_metadata_t::EVENT_CODE_BURST_ACK);
    }

    const std::shared_ptr<device_clock> d_clock;
    const double d_rate;
    const size_t d_channels;
    const int d_late_burst;
    const bool d_stuck;
    std::ofstream d_air;
    std::mutex d_mutex;
    std::deque<packet> d_queue;
    std::deque<uhd::async_metadata_t::event_code_t> d_events;
    std::optional<int64_t> d_first_tick;
    int64_t d_next_tick = 0, d_queued = 0;
    int d_bursts = 0;
    bool d_in_burst = false;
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

/// Plays the air from each start, at the pace of the clock, and noise after it. When the host lets
/// the queue fill, it gets what is queued, then an overflow, and then the present.
class receiver : public uhd::rx_streamer
{
public:
    receiver(const uhd::device_addr_t& args, std::shared_ptr<device_clock> clock, double rate,
             size_t channels)
        : d_clock(std::move(clock)), d_rate(rate), d_channels(channels), d_path(args, rate),
          d_air(args.get("air", "/dev/null"), std::ios::binary),
          d_progress(args.get("progress", "/dev/null")),
          d_overflow_at(args.cast<int64_t>("overflow_at", INT64_MAX)),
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
        d_first_tick = (command.stream_now ? d_clock->now() : command.time_spec).to_ticks(d_rate);
        d_position = 0;
    }

    size_t recv(const buffs_type& buffers, size_t room, uhd::rx_metadata_t& metadata,
                double timeout, bool) override
    {
        metadata.reset();
        d_clock->wait_for_host_at(time_of(d_position + queue_samples / 2));
        if (d_streaming && d_position == std::min(d_overflow_at, d_full_at)) {
            d_position = d_position == d_full_at ? present() : d_position + d_overflow_length;
            d_full_at = INT64_MAX;
            metadata.error_code = uhd::rx_metadata_t::ERROR_CODE_OVERFLOW;
            return 0;
        }
        if (present() > d_position + queue_samples)
            d_full_at = std::min(d_full_at, d_position + queue_samples);
        int64_t count = std::min<int64_t>(std::min(room, packet_samples), d_full_at - d_position);
        if (d_position < d_overflow_at)
            count = std::min(count, d_overflow_at - d_position);
        const auto has_come = [&] {
            return d_streaming && d_position < d_silent_from && present() >= d_position + count;
        };
        if (!wait_until(has_come, timeout)) {
            metadata.error_code = uhd::rx_metadata_t::ERROR_CODE_TIMEOUT;
            return 0;
        }
        metadata.has_time_spec = true;
        metadata.time_spec = time_of(d_position);
        const std::vector<instant> heard = listen(count);
        for (size_t channel = 0; channel < d_channels; channel++)
            for (int64_t i = 0; i < count; i++)
                static_cast<sample*>(buffers[channel])[i] = heard[i][channel];
        return count;
    }

private:
    int64_t present()
    {
        return d_clock->now().to_ticks(d_rate) - d_first_tick;
    }

    uhd::time_spec_t time_of(int64_t position) const
    {
        return uhd::time_spec_t::from_ticks(d_first_tick + position, d_rate);
    }

    std::vector<instant> listen(size_t count)
    {
        std::vector<instant> samples(count);
        d_air.seekg(d_position * sizeof(instant));
        d_air.read(reinterpret_cast<char*>(samples.data()), count * sizeof(instant));
        for (instant& each : samples)
            each = d_path(each);
        d_position += count;
        d_progress << d_position << std::endl;
        return samples;
    }

    const std::shared_ptr<device_clock> d_clock;
    const double d_rate;
    const size_t d_channels;
    propagation d_path;
    std::ifstream d_air;
    std::ofstream d_progress;
    const int64_t d_overflow_at, d_overflow_length, d_silent_from;
    int64_t d_first_tick = 0, d_position = 0, d_full_at = INT64_MAX;
    bool d_streaming = false;
};

} // namespace simulated
