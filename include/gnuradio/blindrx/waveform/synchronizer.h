#pragma once

#include <gnuradio/blindrx/waveform/sync_input.h>

#include <optional>

namespace gr::blindrx::waveform
{

/// A packet that was found.
struct arrival {
    /// Counts the bursts found. On LTE it counts subframes, absent ones too.
    uint64_t packet;
    /// The index of its first sample, after any preamble. It may lie just before the stream.
    int64_t start;
    /// In Hz.
    double freq_offset;
};

/// From a stream on several antennas to aligned packets with no frequency offset.
/// What is found does not depend on the gain, nor on how the stream is cut up.
class synchronizer
{
public:
    static constexpr double default_max_offset = 30e3, largest_max_offset = 150e3;

    /// The one for the link's frame. It searches `max_offset` Hz to either side.
    static std::unique_ptr<synchronizer> make(const link::sptr& link, int antennas,
                                              double max_offset);
    virtual ~synchronizer() = default;

    /// Memory stays flat if `next` is called until it finds nothing, between pushes.
    void push(std::span<const sample* const> antennas, int count) { d_input.push(antennas, count); }
    /// The stream has ended: a packet that is short of samples gets zeros.
    void finish() { d_input.finish(); }

    /// The next packet whose samples are all there.
    virtual std::optional<arrival> next() = 0;
    /// Writes one antenna of the packet that `next` has just returned.
    void extract(const arrival& found, int antenna, sample* out) const;

protected:
    synchronizer(link::sptr link, int antennas, int padding)
        : d_link(std::move(link)), d_input(*d_link, antennas, padding)
    {
    }

    link::sptr d_link;
    sync_input d_input;
};

} // namespace gr::blindrx::waveform
