// Finds the blocks that may pass their CRC without taking them out of the rows.
//
// A CRC is linear: each bit adds its own weight to the remainder. One byte of that sum is cheap to
// form in the lanes, and rules out all but 1 in 256 of the wrong blocks.
#pragma once

#include "fec/turbo/layout.h"

namespace gr::blindrx::fec::turbo
{

class crc_precheck
{
public:
    /// The CRC runs over `span` consecutive slots.
    crc_precheck(const layout& layout, const crc& check, int span);
    /// The same, from a cache that all decoders share.
    static std::shared_ptr<const crc_precheck> shared(const layout& layout, const crc& check,
                                                      int span);

    bool serves(const crc& check, int span) const;

    /// Those of `lanes` whose blocks may pass. `posterior` is in the order of `code`, 0 or 1.
    lane_set candidates(const rows& posterior, int code, lane_set lanes) const;

private:
    int d_width;
    uint32_t d_polynomial;
    int d_span;
    /// The lanes under the first CRC, and the lowest lane under each.
    lane_set d_together, d_leaders = 0;
    std::array<rows, 2> d_weights;
};

} // namespace gr::blindrx::fec::turbo
