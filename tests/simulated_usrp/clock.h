// The clock of the simulated USRP.
#pragma once

#include <uhd/types/device_addr.hpp>
#include <uhd/types/time_spec.hpp>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

namespace simulated
{

inline void sleep(double seconds)
{
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

/// Whether another thread of this process has work to do.
inline bool host_is_busy()
{
    int busy = 0;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
        std::string status;
        std::getline(std::ifstream(task.path() / "stat"), status);
        const size_t name_end = status.rfind(')');
        busy += name_end != std::string::npos && status[name_end + 2] != 'S';
    }
    return busy > 1;
}

/// Has been running for weeks, in real time.
///
/// A *patient* clock lets tests pass on a loaded machine, by making the host seem infinitely fast.
/// It all but stops while nobody reads it, where a queue would run empty or full, and for a
/// transmitter while the host computes. It does not wait for a host that sleeps or is blocked.
class device_clock
{
public:
    explicit device_clock(const uhd::device_addr_t& args) : d_patient(args.cast<int>("patient", 0))
    {
    }

    uhd::time_spec_t now()
    {
        const std::scoped_lock lock(d_mutex);
        const auto wall = std::chrono::steady_clock::now();
        // Looking at the host's threads is too slow to do for each packet.
        if (d_waits_when_busy && wall - d_wall < std::chrono::milliseconds(3))
            return d_now += shortest_step;
        const auto passed = std::chrono::duration<double>(wall - std::exchange(d_wall, wall));
        double step = passed.count();
        if (d_patient) {
            const double room = d_limit ? (*d_limit - d_now).get_real_secs() : longest_step;
            const bool waits = d_waits_when_busy && host_is_busy();
            step = std::max(shortest_step, waits ? 0 : std::min({step, longest_step, room}));
        }
        return d_now += step;
    }

    void set(const uhd::time_spec_t& time)
    {
        const std::scoped_lock lock(d_mutex);
        d_now = time;
    }

    void wait_for_host_at(std::optional<uhd::time_spec_t> limit)
    {
        const std::scoped_lock lock(d_mutex);
        d_limit = limit;
    }

    void wait_for_busy_host()
    {
        const std::scoped_lock lock(d_mutex);
        d_waits_when_busy = d_patient;
    }

private:
    static constexpr double shortest_step = 2e-9, longest_step = 0.02;

    const bool d_patient;
    bool d_waits_when_busy = false;
    std::mutex d_mutex;
    std::chrono::steady_clock::time_point d_wall = std::chrono::steady_clock::now();
    uhd::time_spec_t d_now{int64_t{4'000'000}, 0.25};
    std::optional<uhd::time_spec_t> d_limit;
};

/// False if `is_ready` is still false after `timeout` seconds.
inline bool wait_until(const auto& is_ready, double timeout)
{
    const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(timeout);
    while (!is_ready()) {
        if (std::chrono::steady_clock::now() >= end)
            return false;
        sleep(0.004);
    }
    return true;
}

} // namespace simulated
