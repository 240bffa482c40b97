#pragma once

#include "dsp/samples.h"
#include "sync/sync_input.h"

namespace gr::blindrx::sync
{

/// Correlates cyclic prefixes with what they are copies of, within a carrier's band. The peaks
/// give the symbols' timing, and their phase the frequency offset's fraction of a subcarrier.
class prefix_correlator
{
public:
    /// The band has `spare` subcarriers more to either side. If it is `partly_used`, the resource
    /// blocks that hold only noise are left out.
    prefix_correlator(const phy::carrier& band, int spare, bool partly_used);

    /// Samples for each entry of the correlation.
    int decimation() const { return d_decimation; }

    /// For each decimated sample of a slot, as its start: the sum of the products over all prefixes
    /// in `subframes` from `origin` on, over the energy of their factors.
    std::vector<sample> correlate(const sync_input& input, int64_t origin, int subframes);

private:
    std::span<const sample> in_band(const sync_input& input, int antenna, int64_t first);
    void weight_by_snr(std::span<sample> bins) const;

    phy::carrier d_carrier;
    int d_spare, d_decimation;
    bool d_partly_used;
    dsp::single_fft d_wide, d_narrow;
};

} // namespace gr::blindrx::sync
