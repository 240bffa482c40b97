#pragma once

#include "analysis/detection.h"
#include "analysis/trellis_test.h"

#include <functional>

namespace gr::blindrx::analysis
{

/// The block size and bits per symbol of each MCS, for one number of resource blocks.
using mcs_formats = std::vector<std::array<int, 2>>;

/// A guess at a transport block, and at each of its transmissions that was received.
struct hypothesis {
    struct part {
        detection* seen;
        /// Without its control fields.
        phy::lte::grant grant;
        const descrambled_bits* bits;
        /// The likeliest of those that have its length.
        control_option cqi;
    };

    std::span<const part> parts() const { return std::span(storage).first(count); }

    device* sender;
    int cell_id;
    /// The block, if it is one that was decoded before.
    const known_block* repeated = nullptr;
    /// The oldest first.
    std::array<part, trellis_test::most_transmissions> storage = {};
    int count = 0;
    /// The sum of its code blocks' sizes.
    int block_bits = 0;
    /// Its log probability, to which tests add their evidence.
    float score = 0;
};

/// Lists the guesses at a detection's grant, with their prior probabilities.
///
/// There are too many to list at once, and the first few nearly always hold the right one. So they
/// come in slices of falling probability.
struct hypothesis_space {
    using visitor = std::function<void(const hypothesis&, const fec::transport_code&)>;

    /// Visits those whose log prior is above `least` and not above `most`.
    void list(float least, float most, const visitor& visit) const;

    detection* latest;
    /// The undecoded detections of one, two and three HARQ round trips before.
    std::array<std::vector<detection*>, trellis_test::most_transmissions - 1> earlier;
    std::vector<device*> senders;
    /// Those that the pilots allow, the likeliest first.
    std::span<const int> cell_ids;
    /// By the number of resource blocks, less one.
    std::span<const mcs_formats> formats;
    int bandwidth_prb;
};

} // namespace gr::blindrx::analysis
