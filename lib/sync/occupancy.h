#pragma once

#include "sync/dmrs_matcher.h"

namespace gr::blindrx::sync
{

/// A guess at where received symbols lie in a schedule: this subframe starts at this symbol.
struct position {
    int64_t subframe;
    int symbol;
};

/// The energy in each resource block of some symbols. It costs next to nothing to compare with a
/// schedule, and so says which of a long table's many positions are worth a test of their pilots.
class occupancy
{
public:
    occupancy(const phy::lte::schedule& schedule, std::span<const dmrs_matcher::symbol> symbols,
              int spare);

    /// The `count` positions, among subframes `begin` to `end`, whose grants over `span` subframes
    /// lie most where the energy is. The best comes first, and `expected` has a small bonus.
    std::vector<position> rank(int64_t begin, int64_t end, int span, int64_t expected,
                               size_t count) const;

    /// Resource blocks that are plainly in use, summed over `span` subframes from `symbol` on.
    int busy_prbs(int symbol, int span) const;

private:
    /// Over one slot's symbols, and the resource blocks before `prb`.
    float level_below(int symbol, int prb) const { return d_sums[symbol * (d_prbs + 1) + prb]; }

    const phy::lte::schedule& d_schedule;
    int d_prbs, d_slots;
    std::vector<float> d_sums;
    float d_mean = 0, d_deviation = 0;
};

} // namespace gr::blindrx::sync
