#pragma once

#include "phy/lte/dmrs.h"
#include "phy/plan.h"

namespace gr::blindrx::phy::lte
{

/// One grant, or the two that share their resource blocks.
using grant_group = std::span<const grant>;

/// A cell and the grants of each of its subframes. Threads may share one.
class schedule
{
public:
    using sptr = std::shared_ptr<const schedule>;

    /// Grants that each hold once. Those of a subframe must coincide, in pairs, or lie apart.
    static sptr table(const cell& settings, std::vector<grant> grants);
    /// One or two grants that coincide and hold in every subframe, whether or not they are used.
    /// Subframes count from number `first_number` of a frame. The carrier spans just these grants.
    static sptr standing(const cell& settings, std::vector<grant> grants, int first_number);

    int cell_id() const { return d_cell.cell_id; }
    const phy::carrier& carrier() const { return d_carrier; }
    bool is_standing() const { return d_standing; }
    /// The subframes that differ: those from a table's first grant to its last, or one frame.
    int64_t begin() const { return d_standing ? 0 : d_grants.front().subframe; }
    int64_t end() const { return d_standing ? frame_subframes : d_grants.back().subframe + 1; }

    /// By subframe, and within one by resource block.
    std::span<const grant> grants() const { return d_grants; }

    /// Calls `visit` with each `grant_group` of a subframe, from the lowest frequency up.
    template <class Visit>
    void for_groups(int64_t subframe, const Visit& visit) const
    {
        for (auto rest = grants_in(subframe); !rest.empty();) {
            const size_t count = 1 + (rest.size() > 1 && rest[1].prb_start == rest[0].prb_start);
            visit(rest.first(count));
            rest = rest.subspan(count);
        }
    }
    std::span<const grant> grants_in(int64_t subframe) const;

    /// A subframe's number in its frame.
    int number_of(int64_t subframe) const;
    /// `slot` is 0 or 1.
    dmrs pilot(int64_t subframe, int slot, const grant& granted) const
    {
        return d_pilots.at(2 * number_of(subframe) + slot, granted);
    }
    /// In the carrier's grid.
    int first_subcarrier(const grant& granted, int slot) const;

    plan plan_of(int64_t subframe, grant_group group) const;

private:
    schedule(const cell& settings, std::vector<grant> grants, bool standing, int first_number);

    lte::cell d_cell;
    phy::carrier d_carrier;
    dmrs_pattern d_pilots;
    std::vector<grant> d_grants;
    bool d_standing;
    int d_first_number;
};

} // namespace gr::blindrx::phy::lte
