#pragma once

#include <gnuradio/blindrx/waveform/link.h>

#include <array>

namespace gr::blindrx::receiver
{

template <class T>
using per_layer = std::array<T, waveform::max_layers>;

/// What the loop holds about one packet's data symbols. Row `layer * data_symbols + index` of each
/// member is one SC-FDMA symbol.
struct symbol_beliefs {
    explicit symbol_beliefs(const waveform::link& link)
        : mean(link.layers() * link.spec().data_symbols, link.subcarriers()), spectrum(mean),
          estimate(mean), moments(mean.count())
    {
    }

    struct symbol_moments {
        /// Of the prior: the mean of |mean|^2, and the mean variance.
        float energy = 0, variance = 1;
        /// Of the estimate: the filter's gain, and the variance of the error.
        float gain = 0, error = 0;
    };

    /// The prior from the decoder, and its DFT.
    waveform::rows mean, spectrum;
    /// The equaliser's unbiased output.
    waveform::rows estimate;
    std::vector<symbol_moments> moments;
    /// Whether there is a prior, and an estimate. Clearing both starts a new packet.
    bool has_prior = false, has_estimate = false;
};

} // namespace gr::blindrx::receiver
