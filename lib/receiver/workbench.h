#pragma once

#include "phy/scfdma.h"
#include "receiver/equalizer.h"
#include "receiver/estimator.h"

namespace gr::blindrx::receiver
{

/// A batch of a link's packets, on which the loop's kernels run one at a time. What they need is
/// written to its `jobs()` first and their results are read there, as in stage_arrays.h.
class workbench
{
public:
    explicit workbench(phy::packet_layout layout);

    const phy::packet_layout& layout() const { return d_layout; }

    /// Begins a batch of one or more packets with these numbers.
    void start(std::span<const uint64_t> numbers);
    std::span<equalizer_job* const> jobs() const { return d_pointers; }

    /// Each array has all packets in turn. The samples are [antenna][sample].
    void demodulate(const sample* samples);
    void write_grid(const sample* grid);
    void write_prior(const sample* mean, const float* variance);
    /// Between the LLR buffer and descrambled LLRs in the order of the code blocks.
    void write_sent(const float* llrs);
    void read_sent(float* llrs) const;

    /// From the pilots, and then once more with the prior if there is one.
    void estimate();
    void equalize() { d_equalizer.filter(d_pointers); }
    void demap();
    /// From the LLRs that were written, which it uses up.
    void take_prior();

private:
    float* item(size_t index) { return d_layout.item(d_items.data(), index); }

    phy::packet_layout d_layout;
    estimator d_estimator;
    equalizer d_equalizer;
    aligned_vector<float> d_items, d_llr_buffer, d_channels;
    std::vector<soft_symbols> d_soft;
    std::vector<equalizer_job> d_jobs;
    std::vector<equalizer_job*> d_pointers;
};

/// [packet][symbol][layer][subcarrier] to [packet][layer][sample].
void modulate_grids(const phy::link& link, int packets, const sample* grids, sample* samples);

} // namespace gr::blindrx::receiver
