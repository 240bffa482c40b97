// The channel estimator's tables. They are made on first use, and kept for all threads.
//
// About the middle of a segment, a path's response is conjugate symmetric, and so is every shape
// made of such responses with real weights. The sum of its real and imaginary parts then says all
// of it, as in the Hartley transform. So the tables are real, which halves the work on them, and
// `fold` of dsp/matrix-inl.h takes a segment's subcarriers to that form and back.
#pragma once

#include "dsp/real_matrix.h"

#include <memory>

namespace gr::blindrx::receiver
{

/// What a channel may look like across frequency.
///
/// The band is cut into segments of `width` subcarriers. On a segment, any channel whose paths lie
/// in the delay window is a combination of up to `basis_size` smooth shapes. A *profile* is a
/// narrower guess at the delays; its *modes* are the eigenvectors of its covariance.
struct delay_window {
    static constexpr int basis_size = 16, max_width = 72;

    /// `width` rows: the share of each subcarrier in each basis coefficient.
    dsp::real_matrix project;
    /// A row for each coefficient that is used: from those to the modes of all profiles.
    dsp::real_matrix to_modes;
    /// One row for each mode, across a segment.
    dsp::real_matrix shapes;
    /// Each mode's share of its profile's power. This and `to_modes` are padded with zeros, to a
    /// multiple of `basis_size` and as many again.
    std::vector<float> variance;
    /// Profile p owns the modes from `first_mode[p]` up to `first_mode[p + 1]`.
    std::vector<int> first_mode;

    int width() const { return project.rows(); }
    int used_basis() const { return to_modes.rows(); }
};

/// A window, and how the pilots of an allocation are told apart in it.
struct delay_model {
    static constexpr int probes = 16;

    /// For an allocation with one layer, or two whose pilots are `shift` twelfths apart.
    static std::shared_ptr<const delay_model> of(int subcarriers, int layers, int shift);

    std::shared_ptr<const delay_window> window;
    /// For each layer, as `project` but rejecting the other layer's pilot. Then come up to `probes`
    /// directions that no pilot reaches, which see noise alone.
    std::vector<dsp::real_matrix> separate = {};
    /// Probes of one layer that are not padding.
    int used_probes = 0;
    /// Pilots whose shifts are close need this many rounds more to come apart.
    int extra_rounds = 0;
};

} // namespace gr::blindrx::receiver
