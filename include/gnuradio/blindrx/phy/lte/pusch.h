#pragma once

#include <gnuradio/blindrx/phy/link.h>

namespace gr::blindrx::phy::lte
{

/// Rate matching, control multiplexing and the channel interleaver (TS 36.212 5.2.2.5 to 5.2.2.8).
/// Recent results are kept, up to a few tens of megabytes.
std::shared_ptr<const codeword> codeword_of(const grant& granted);

/// A link on `standing` grants. `rv` has, for each HARQ transmission, each user's version.
link make_link(const schedule::sptr& standing, std::vector<per_layer<int>> rv);

} // namespace gr::blindrx::phy::lte
