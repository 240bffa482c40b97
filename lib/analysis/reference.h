#pragma once

#include "analysis/equalized_user.h"

#include "phy/lte/schedule.h"
#include "receiver/transmission.h"

namespace gr::blindrx::analysis
{

/// The 14 symbols that a transmission sent: its pilots as they lie on the subcarriers, and its data
/// before the DFT. Those of a delivered block are encoded again, and any others are the
/// constellation points nearest to the `equalized` ones.
std::vector<sample> reference_symbols(const phy::lte::schedule& cell,
                                      const receiver::transmission& sent,
                                      const dsp::rows& equalized);

} // namespace gr::blindrx::analysis
