#pragma once

#include "sync/subframe_search.h"
#include "sync/synchronizer.h"

namespace gr::blindrx::sync
{

/// Follows an LTE uplink from subframe to subframe, by the pilots of its schedule's grants.
///
/// Granted pilots that are not there start a search from the last ones that were, because an
/// overflow or a new transmitter looks the same at first. If the timing stands, a table's subframe
/// is still given out, so that each of its grants gets a report. One of a standing grant is not,
/// and leaves a gap in the packet numbers.
class subframe_sync : public synchronizer
{
public:
    using decoder = std::function<trial_result(const synchronizer&, const arrival&)>;

    subframe_sync(const phy::lte::schedule::sptr& schedule, int antennas, double max_offset,
                  decoder decode);

    std::optional<arrival> next() override;

private:
    std::optional<subframe_timing> measure(const subframe_timing& expected, float timing_gain,
                                           float offset_gain, std::optional<int> antenna = {});
    double prefix_offset(const subframe_timing& at) const;
    subframe_timing later(subframe_timing timing, int64_t subframes) const;
    arrival arrival_of(const subframe_timing& timing) const;
    trial_result try_decoding(subframe_timing first, int subframes);
    std::optional<arrival> step();
    arrival accept(const subframe_timing& found);
    int64_t packet_number(const subframe_timing& found) const;
    int patience() const;
    bool is_timing_intact();
    void search();
    bool may_be_others(const subframe_timing& found) const;
    void follow(const subframe_search::result& found);
    void reacquire_if_wrong();
    std::optional<subframe_timing> followed_at(const subframe_timing& found) const;

    phy::lte::schedule::sptr d_schedule;
    decoder d_decode;
    dmrs_matcher d_pilots;
    subframe_search d_search;
    /// The next subframe, while there is a timing to follow.
    std::optional<subframe_timing> d_expected;
    /// A first timing that did not convince. It is followed only if no better one turns up soon.
    std::optional<subframe_search::result> d_doubtful;
    /// The last subframe whose pilots were there.
    std::optional<arrival> d_last;
    /// That of the last subframe which decoded or followed another.
    std::optional<double> d_usual_offset;
    /// Starts before this one have been searched, or belong to a subframe that was found.
    int64_t d_origin;
    /// A table's subframes before `d_given` have been given out, and those before `d_settled` were
    /// found at a timing that decoded.
    int64_t d_given = 0, d_settled = 0;
    /// Subframes found at this timing, and those gone by since the last of them.
    int64_t d_followed = 0, d_gap = 0;
    bool d_must_search = true, d_decodes = false;
    /// Whether one antenna would have been enough for the last measurement.
    bool d_is_clear = false;
};

} // namespace gr::blindrx::sync
