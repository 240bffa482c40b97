#pragma once

#include <cstdint>

namespace gr::blindrx::sync
{

/// Seconds from an LTE subframe's start to where the middle of its paths is put, so that the early
/// ones still lie inside the channel estimator's window.
constexpr double path_delay = 0.5e-6;

/// A packet that was found.
struct arrival {
    /// Counts the bursts found. On LTE it is the schedule's subframe, so absent ones count too.
    uint64_t packet;
    /// The index of its first sample, after any preamble. It may lie just before the stream.
    int64_t start;
    /// In Hz.
    double freq_offset;
};

} // namespace gr::blindrx::sync
