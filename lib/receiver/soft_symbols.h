#pragma once

#include "phy/plan.h"

namespace gr::blindrx::receiver
{

using phy::per_layer;

/// What the loop holds about one packet's data symbols. Row `layer * data_count + index` of each
/// member is one SC-FDMA symbol.
struct soft_symbols {
    struct symbol_moments {
        /// Of the prior: the mean of |mean|^2, and the mean variance.
        float energy = 0, variance = 1;
        /// Of the estimate: the filter's gain, and the variance of the error.
        float gain = 0, error = 0;
    };

    /// For a new packet.
    void start(const phy::allocation& where)
    {
        moments.resize(where.layers * where.data_count());
        estimate.reshape(std::ssize(moments), where.subcarriers);
        has_prior = has_estimate = false;
    }

    /// Makes room for the prior, which most packets never need. A layer that is not about to
    /// be `given` one gets a prior that knows nothing.
    void start_prior(const phy::allocation& where, per_layer<bool> given)
    {
        for (auto* each : {&mean, &spectrum})
            each->reshape(estimate.count(), estimate.length());
        for (int row = 0; row < estimate.count(); ++row)
            if (!given[row / where.data_count()]) {
                moments[row] = {};
                for (auto* each : {&mean, &spectrum})
                    std::fill_n((*each)[row], dsp::row_floats(where.subcarriers), 0.0f);
            }
        has_prior = true;
    }

    /// The variance of a layer's estimate, as a mean over its symbols.
    float mean_error(const phy::allocation& where, int layer) const
    {
        float sum = 0;
        for (int index = 0; index < where.data_count(); ++index)
            sum += moments[layer * where.data_count() + index].error;
        return sum / where.data_count();
    }

    /// The prior from the decoder, and its DFT.
    dsp::rows mean, spectrum;
    /// The equaliser's unbiased output.
    dsp::rows estimate;
    std::vector<symbol_moments> moments;
    bool has_prior = false, has_estimate = false;
};

} // namespace gr::blindrx::receiver
