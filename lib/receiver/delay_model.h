// The channel estimator's tables. They are made on first use, and kept for all threads.
#pragma once

#include "dsp/rows.h"

#include <memory>
#include <vector>

namespace gr::blindrx::receiver
{

/// What a channel may look like across frequency.
///
/// The band is cut into segments of `width` subcarriers. On a segment, any channel whose paths lie
/// in the delay window is a combination of `basis_size` smooth shapes. A *profile* is a narrower
/// guess at the delays; its *modes* are the eigenvectors of its covariance.
struct delay_model {
    static constexpr int basis_size = 16, probes = 16, max_width = 72;

    /// For an allocation with one layer, or two whose pilots are `shift` twelfths apart.
    static std::shared_ptr<const delay_model> of(int subcarriers, int layers, int shift);

    /// `width` rows: the share of each subcarrier in each basis coefficient.
    dsp::rows project;
    /// For each layer, as `project` but rejecting the other layer's pilot. Then come up to `probes`
    /// directions that no pilot reaches, which see noise alone.
    std::vector<dsp::rows> separate;
    /// Coefficients and probes of one layer that are not padding.
    int used_basis = 0, used_probes = 0;
    /// Pilots whose shifts are close need this many rounds more to come apart.
    int extra_rounds = 0;

    /// `basis_size` rows: from coefficients to the modes of all profiles.
    dsp::rows to_modes;
    /// One row for each mode, across a segment.
    dsp::rows shapes;
    /// Each mode's share of its profile's power. This and `to_modes` are padded with zeros, to a
    /// multiple of `basis_size` and as many again.
    std::vector<float> variance;
    /// Profile p owns the modes from `first_mode[p]` up to `first_mode[p + 1]`.
    std::vector<int> first_mode;

    int width() const { return project.count(); }
};

} // namespace gr::blindrx::receiver
