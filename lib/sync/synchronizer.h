#pragma once

#include "sync/arrival.h"
#include "sync/sync_input.h"

#include <functional>
#include <optional>

namespace gr::blindrx::sync
{

/// From a stream on several antennas to aligned packets with no frequency offset.
/// What is found does not depend on the gain, nor on how the stream is cut up.
class synchronizer
{
public:
    static constexpr double default_max_offset = 30e3, largest_max_offset = 150e3;
    /// Samples that are best pushed at a time: few enough to stay in the cache.
    static constexpr int push_samples = 4096;

    virtual ~synchronizer() = default;

    const phy::carrier& carrier() const { return d_carrier; }

    /// Memory stays flat if `next` is called until it finds nothing, between pushes.
    void push(std::span<const sample* const> antennas, int count) { d_input.push(antennas, count); }
    /// The stream has ended: a packet that is short of samples gets zeros.
    void finish() { d_input.finish(); }

    /// The next packet whose samples are all there.
    virtual std::optional<arrival> next() = 0;
    /// Writes each antenna of the packet that `next` has just returned.
    void extract(const arrival& found, std::span<sample* const> antennas) const;

    /// Pushes any number of samples, then finishes if they are the last, and calls `take` with
    /// each packet on the way.
    void run(std::span<const sample* const> antennas, int64_t count, bool is_last,
             const std::function<void(const arrival&)>& take);

protected:
    synchronizer(const phy::carrier& band, int antennas, double max_offset, int padding);

    phy::carrier d_carrier;
    /// In subcarriers.
    double d_max_offset;
    sync_input d_input;
};

} // namespace gr::blindrx::sync
