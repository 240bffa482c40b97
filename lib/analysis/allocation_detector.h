#pragma once

#include "analysis/pilot_scan.h"

#include "phy/lte/schedule.h"
#include "phy/packet.h"

#include <functional>
#include <optional>

namespace gr::blindrx::analysis
{

/// Resource blocks on which somebody sent a PUSCH.
struct detected_allocation {
    /// Only the subframe, the resource blocks and the cyclic shift are filled in.
    phy::lte::grant first;
    /// Values of `dci_cyclic_shift` at which a second user may be, the likeliest first.
    std::vector<uint8_t> other_shifts;
    /// Its power over the noise floor.
    float level;
    /// Its log odds against the first of its rivals.
    float prior = 0;
};

/// Finds a subframe's allocations by their pilots, in a cell whose settings and timing are known.
///
/// An allocation is a match in each slot, of one width and one shift. A Zadoff-Chu sequence is a
/// chirp, so others of about its length or place match nearly as well, and only the data can tell.
class allocation_detector
{
public:
    allocation_detector(phy::lte::schedule::sptr cell, int antennas);

    /// Takes one of some rivals for a place, and returns which, or none if no user is there.
    using judge = std::function<std::optional<size_t>(std::span<const detected_allocation>)>;

    /// For each slot, with the shifts counted as `dci_cyclic_shift` does.
    using matches = std::array<std::vector<pilot_match>, 2>;

    matches scan(const float* grid, int64_t subframe);
    /// The allocations that are taken do not overlap. It may run beside `scan`.
    void detect(matches found, int64_t subframe, const judge& take) const;

private:
    std::vector<pilot_match> scan_slot(const float* grid, int64_t subframe, int slot);

    phy::lte::schedule::sptr d_cell;
    phy::grid_layout d_layout;
    int d_prbs;
    pilot_scan d_scan;
};

} // namespace gr::blindrx::analysis
