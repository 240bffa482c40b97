// What the blocks of a link need beside `packet_block`, which the codecs' blocks share.
#pragma once

#include "blocks/packet_block.h"
#include "phy/packet.h"

namespace gr::blindrx
{

/// The batch of a block that knows a link but not its antennas: about a megabyte of samples, so
/// that it stays in the second-level cache.
inline int transmit_batch(const phy::link& link)
{
    return std::clamp((1 << 17) / link.packet_samples(), 8, 256);
}

} // namespace gr::blindrx
