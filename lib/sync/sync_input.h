#pragma once

#include "sync/tone_canceller.h"
#include <gnuradio/blindrx/phy/carrier.h>

#include <array>

namespace gr::blindrx::sync
{

/// The recent past of a stream, free of tones and of values that are not finite.
///
/// Samples are addressed by their index in the stream. It is preceded by zeros and, once finished,
/// followed by them, so that a packet at either end needs no case of its own.
class sync_input
{
public:
    /// There are `padding` zeros at each end.
    sync_input(const phy::carrier& band, int antennas, int padding);

    void push(std::span<const sample* const> antennas, int count);
    void finish();
    /// Nothing before `index` will be read again.
    void release(int64_t index) { d_needed = std::max(d_needed, index); }
    bool holds(int64_t index) const { return index >= d_needed; }

    int antennas() const { return static_cast<int>(d_samples.size()); }
    /// Whether all before `index` can be read.
    bool reaches(int64_t index) const { return index <= d_clean; }
    int64_t end() const { return d_clean; }
    /// Whether the stream is finished and has no sample at `index`.
    bool is_beyond(int64_t index) const { return d_finished && index >= d_clean - d_padding; }

    std::span<const sample> at(int antenna, int64_t index, int count) const
    {
        return std::span(d_samples[antenna]).subspan(index - d_first, count);
    }

private:
    std::span<sample* const> pointers(int64_t index);
    void make_room(int count);
    void clean();

    tone_canceller d_tones;
    int d_padding, d_search_interval;
    /// Nothing is let through before the first search, which is about as long as a packet.
    int d_first_search;
    std::vector<aligned_vector<sample>> d_samples;
    std::array<sample*, phy::max_antennas> d_pointers{};
    int64_t d_first, d_needed, d_clean = 0, d_end = 0, d_next_search;
    bool d_finished = false;
};

} // namespace gr::blindrx::sync
