// Pilots that are no user's. A detection that decodes is never one of them.
#pragma once

#include "analysis/detection.h"

namespace gr::blindrx::analysis
{

/// Whether a second user may be no more than what leaks from the first one's pilot.
bool is_leakage(const detection& second, const detection& first);

/// Drops a subframe's spurs, and the pieces of allocations that were not found whole.
void drop_phantoms(std::vector<std::vector<detection>>& groups);

} // namespace gr::blindrx::analysis
