// From a router's input to each packet's success probabilities, by a network or the max-min rule.
#pragma once

#include "receiver/success_estimate.h"
#include "routing/grant_features.h"

#include <optional>

namespace gr::blindrx::routing
{

using phy::per_layer;
using receiver::success_probabilities;

/// The max-min rule. R_0 decodes a layer if its SINR after MMSE is enough. Later receivers also do
/// if the other layer's is, and its own is once that is cancelled. One CRC over both needs both.
///
/// From the input "pilot": each user's margin in R_0, then in the later receivers. A lone user's
/// comes twice.
std::array<per_layer<float>, 2> max_min_margins_db(const float* pilot, const grant_features& grant);
success_probabilities max_min_prediction(const float* pilot, const grant_features& grant);

/// Predicts for consecutive inputs. A call into Python is costly, so it gets whole batches.
using network =
    std::function<void(std::span<const float> features, std::span<const grant_features> grants,
                       std::span<success_probabilities> out)>;

/// The network that applies a `rule` to each packet's input "pilot".
network packet_by_packet(
    std::function<success_probabilities(const float* pilot, const grant_features&)> rule);

/// A router inside the receiver, for a network that reads the input "pilot". A packet whose true
/// channel is given has no estimate to judge by, and gets no prediction.
receiver::router pilot_router(network ask);

/// The first of `branches` that more likely than not delivers every user.
std::optional<int> likely_branch(const success_probabilities& predicted, int users,
                                 std::span<const int> branches);

} // namespace gr::blindrx::routing
