#pragma once

#include "phy/link.h"

namespace gr::blindrx::phy::lte
{

/// The offset behind an index of TS 36.213 8.6.3, or 0 if that is reserved.
double beta_offset(control_kind kind, int index);

/// Q' of TS 36.212 5.2.2.6, before its upper limit. `block_bits` is the sum of the code blocks'
/// sizes.
int control_elements(const grant& granted, control_kind kind, int block_bits);

/// The channel interleaver's column for an element of HARQ-ACK or RI. They fill rows from the
/// bottom.
int indicator_column(control_kind kind, int element);

/// c_init of TS 36.211 5.3.1. `number` is the subframe's in its frame.
inline uint32_t scrambling_seed(uint32_t rnti, int number, int cell_id)
{
    return rnti << 14 | number << 9 | cell_id;
}

/// Rate matching, control multiplexing and the channel interleaver (TS 36.212 5.2.2.5 to 5.2.2.8).
/// Recent results are kept, up to a few tens of megabytes.
std::shared_ptr<const codeword> codeword_of(const grant& granted);

/// A link on `standing` grants. `rv` has, for each HARQ transmission, each user's version.
link make_link(const schedule::sptr& standing, std::vector<per_layer<int>> rv);

} // namespace gr::blindrx::phy::lte
