#pragma once

#include "receiver/loop.h"

namespace gr::blindrx::routing
{

/// What a router that serves every grant is told of one, beside the input "pilot": a row for each
/// layer. A lone layer fills both. docs/training.md lists the values, which lie near -1 to 1.
struct grant_features {
    struct layer {
        /// In bels, the SINR at which about half the blocks decode.
        float required_sinr;
        float code_rate, modulation, block_size;
        /// The mutual information in the soft bits of earlier transmissions, for each bit of the
        /// transport block.
        float earlier_information;

        bool operator==(const layer&) const = default;
    };
    struct row {
        layer own;
        /// The first row's are subcarriers, layers, users and antennas. The second's are the code,
        /// hops, pilot symbols and data symbols.
        std::array<float, 4> shared;
    };

    grant_features(const phy::plan& planned, int antennas,
                   const phy::per_layer<receiver::user_port>& ports = {});

    int users() const { return rows[0].shared[2] > 0 ? 2 : 1; }
    bool has_alike_layers() const { return rows[0].own == rows[1].own; }

    phy::per_layer<row> rows;
};

} // namespace gr::blindrx::routing
