#pragma once

#include "receiver/smoother.h"
#include "receiver/soft_symbols.h"

namespace gr::blindrx::receiver
{

/// Estimates channel and noise, for any allocation. `channel` has the layout of phy/packet.h.
class estimator
{
public:
    /// From the pilots alone. The noise is what they leave in directions that no channel reaches.
    /// One pilot shows no frequency offset, so a hop that has only one takes the given `rotation`.
    void from_pilots(const phy::received_grid& packet, float* channel,
                     per_layer<float> rotation = {});

    /// Improves an estimate with the decoder's soft symbols as further pilots, each weighted by
    /// how little interference it leaves. Without `soft`, it goes over the pilots again.
    void refine(const phy::received_grid& packet, const soft_symbols* soft, float* channel);

private:
    std::span<observations> prepare(const phy::received_grid& packet);

    /// The last packet's, which the next one usually shares.
    std::shared_ptr<const delay_model> d_model;
    std::array<int, 3> d_model_key{};
    /// One for each hop.
    std::vector<observations> d_seen;
    /// One row for each layer and term.
    dsp::rows d_raw;
};

} // namespace gr::blindrx::receiver
