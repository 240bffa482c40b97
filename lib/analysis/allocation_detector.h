#pragma once

#include "analysis/pilot_scan.h"

#include "phy/lte/schedule.h"
#include "phy/packet.h"

#include <functional>
#include <optional>

namespace gr::blindrx::analysis
{

/// The pilots' evidence is far from exact for a wrong allocation, so no rival's prior is lower.
constexpr float lowest_rival_prior = -8;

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
    allocation_detector(const phy::lte::cell& settings, int antennas);

    /// Takes one of some rivals for a place, and returns which, or none if no user is there.
    using judge = std::function<std::optional<size_t>(std::span<const detected_allocation>)>;

    struct matches {
        /// With the shifts counted as `dci_cyclic_shift` does.
        std::array<std::vector<pilot_match>, 2> by_slot;
        /// With `tests_hopping`: the log odds that the cell's `sequence_hopping` is the opposite.
        float other_hopping_odds = 0;
    };

    matches scan(const float* grid, int64_t subframe, bool tests_hopping);
    /// The allocations that are taken do not overlap. It may run beside `scan`.
    void detect(matches found, int64_t subframe, const judge& take) const;

private:
    std::vector<pilot_match> scan_slot(const float* grid, int64_t subframe, int slot);
    float other_hopping_odds(std::vector<pilot_match> own, int64_t subframe, int slot);
    float detection_cost() const;

    phy::lte::schedule::sptr d_cell, d_other_hopping;
    phy::grid_layout d_layout;
    int d_prbs;
    pilot_scan d_scan;
};

} // namespace gr::blindrx::analysis
