#pragma once

#include "phy/lte/schedule.h"

namespace gr::blindrx
{

/// A table of a C++ user's grants, whose first transmissions are completed. It refuses the values
/// that the kernels cannot take.
phy::lte::schedule::sptr checked_schedule(const phy::lte::cell& cell,
                                          std::vector<phy::lte::grant> grants);

} // namespace gr::blindrx
