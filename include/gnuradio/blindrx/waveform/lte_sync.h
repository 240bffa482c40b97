#pragma once

#include <gnuradio/blindrx/waveform/lte_sync_search.h>
#include <gnuradio/blindrx/waveform/synchronizer.h>

namespace gr::blindrx::waveform
{

/// Follows an LTE uplink from subframe to subframe, and yields those whose pilots are there.
///
/// A subframe that is absent leaves a gap in the packet numbers. It also starts a search from the
/// last one present, because an overflow or a new transmitter looks the same at first.
class lte_sync : public synchronizer
{
public:
    lte_sync(const link::sptr& link, int antennas, double max_offset);

    std::optional<arrival> next() override;

private:
    std::optional<subframe_timing> measure(const subframe_timing& expected, float offset_gain);
    subframe_timing later(subframe_timing timing, int64_t subframes) const;
    arrival accept(const subframe_timing& found);
    uint64_t packet_number(const subframe_timing& found) const;
    void search();
    void audit();
    bool explains(const subframe_timing& found);

    pilot_matcher d_pilots;
    subframe_search d_search;
    /// The next subframe, while there is a timing to follow.
    std::optional<subframe_timing> d_expected;
    std::optional<arrival> d_last;
    /// That of the last subframe which followed another.
    std::optional<double> d_usual_offset;
    /// Starts before this one have been searched, or belong to a subframe that was found.
    int64_t d_origin;
    /// Subframes found at this timing, and absent since the last of them.
    int64_t d_followed = 0, d_absent = 0;
    bool d_must_search = true;
};

} // namespace gr::blindrx::waveform
