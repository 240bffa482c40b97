#pragma once

#include "receiver/estimator.h"

namespace gr::blindrx::receiver
{

/// Tells by the pilots whether the users of a grant have sent anything.
class presence_test
{
public:
    /// For each user. `channel` is the packet's estimate from the pilots.
    per_layer<bool> find_users(const phy::received_grid& packet, const float* channel);

private:
    bool adds_to(int strong, const phy::received_grid& pair, const float* channel);

    estimator d_estimator;
    aligned_vector<float> d_channel;
};

} // namespace gr::blindrx::receiver
