// From a router's input to each packet's chances, by a network or by the max-min rule.
#pragma once

#include <gnuradio/blindrx/receiver/outlook.h>

#include <optional>

namespace gr::blindrx::routing
{

using phy::per_layer;
using receiver::chances;

/// R_0 decodes a layer if its SINR after MMSE is enough. Later receivers also do if the other
/// layer's is, and its own is once that is cancelled. One CRC over both layers needs both.
class max_min
{
public:
    explicit max_min(const phy::link& link);

    /// For each layer, the SINR at which half the packets decode: Shannon's limit, and a gap that
    /// grows with the code rate.
    const per_layer<float>& required_db() const { return d_required; }

    /// From the input "pilot": each user's margin in R_0, then in the later receivers. A lone
    /// user's comes twice.
    std::array<per_layer<float>, 2> margins_db(const float* pilot) const;

    /// The chances err on the hopeful side, so that `limits::loss` holds on any link.
    chances predict(const float* pilot) const;

private:
    per_layer<float> d_required;
    bool d_one_user;
};

/// Writes the chances for consecutive inputs.
using network = std::function<void(std::span<const float> features, std::span<chances> out)>;

/// A call to a network costs as much as many passes on a short packet, so it gets whole batches.
class predictor
{
public:
    /// Without a network the rule answers. A `thrifty` predictor asks the network only about the
    /// packets that the rule leaves in doubt, and only in a batch of `fewest` packets or more.
    /// Both need the input "pilot".
    predictor(const phy::link& link, network ask, bool thrifty, size_t fewest = 1);

    void predict(std::span<const float> features, std::span<chances> out);

private:
    max_min d_rule;
    network d_network;
    bool d_thrifty;
    size_t d_fewest;
    std::vector<size_t> d_doubtful;
    std::vector<float> d_features;
    std::vector<chances> d_answers;
};

/// The first of `branches` that more likely than not delivers every user.
std::optional<int> likely_branch(const chances& predicted, int users,
                                 std::span<const int> branches);

} // namespace gr::blindrx::routing
