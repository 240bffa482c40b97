#pragma once

#include "receiver/estimator.h"

namespace gr::blindrx::receiver
{

enum class presence {
    absent,
    /// Noise may look like these pilots. The user gets its passes, and is absent if they fail.
    doubtful,
    present,
};

/// Tells by the pilots whether the users of a grant have sent anything.
class presence_test
{
public:
    /// For each user. `channel` is the packet's estimate from the pilots.
    per_layer<presence> find_users(const phy::received_grid& packet, const float* channel);

private:
    /// The log-likelihood ratio of the pair against the strong user alone.
    float evidence_beside(int strong, const phy::received_grid& pair, const float* channel);

    estimator d_estimator;
    aligned_vector<float> d_channel;
};

} // namespace gr::blindrx::receiver
