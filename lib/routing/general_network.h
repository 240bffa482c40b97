#pragma once

#include "receiver/success_estimate.h"
#include "routing/grant_features.h"

namespace gr::blindrx::routing
{

/// Runs the `GeneralNetwork` of routing/networks.py, which Torch trains. A call into Torch between
/// two passes finds the caches cold, and then costs as much as 30 passes on a short packet.
class general_network
{
public:
    /// Of each layer in turn: its biases, then a row of weights for each input. `scale` multiplies
    /// the log odds.
    general_network(std::span<const float> weights, float scale);

    /// From the input "pilot".
    receiver::success_probabilities predict(const float* pilot, const grant_features& grant) const;

private:
    /// With the rows padded to whole vectors.
    aligned_vector<float> d_weights;
    float d_scale;
};

} // namespace gr::blindrx::routing
