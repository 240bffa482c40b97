#pragma once

#include "analysis/block_trial.h"

namespace gr::blindrx::analysis
{

/// Finds a detection's RNTI, block size, rv and control fields, among those of the given devices.
///
/// It is a best-first search. The hypothesis with the highest score gets a few more steps of its
/// trellis test, and is decoded once it stands out or has no steps left.
class format_search
{
public:
    /// `cell_ids` share the cell's pilots, the likeliest first. The first block settles which it
    /// is.
    format_search(const phy::lte::cell& settings, std::vector<int> cell_ids,
                  std::vector<device> devices, std::vector<mcs_formats> formats);

    /// Fills in the grant of `space.latest`, and of any earlier detections of its block. `busy` are
    /// the RNTIs that have another grant in the subframe. Returns the transmission if it is
    /// decoded.
    const block_trial::transmission* identify(hypothesis_space space,
                                              std::span<const uint16_t> busy);

    /// With the likeliest cell id, and no grants.
    const phy::lte::cell& settings() const { return d_settings; }
    const phy::lte::schedule::sptr& cell() const { return d_cell; }
    /// Whether a block has been decoded, which proves the cell's settings.
    bool is_confirmed() const { return d_is_confirmed; }
    std::span<const device> devices() const { return d_devices; }

private:
    struct candidate {
        hypothesis guess;
        trellis_test test;
        /// Its transmissions carry enough information for the block.
        bool may_decode;
        /// What its CQI says. That hardly depends on the block size, so it only orders the work.
        std::optional<float> cqi_evidence = {};

        float priority() const;
    };
    /// By priority, with the place in `d_candidates`.
    using queue = std::vector<std::pair<float, size_t>>;

    void add(const hypothesis& guess, const fec::transport_code& code);
    bool test_down_to(float least);
    bool decodes(const hypothesis& guess);
    void accept_format_without_crc();
    phy::lte::schedule::sptr cell_with(int cell_id) const;

    phy::lte::cell d_settings;
    std::vector<int> d_cell_ids;
    phy::lte::schedule::sptr d_cell;
    bool d_is_confirmed = false;
    std::vector<device> d_devices;
    std::vector<mcs_formats> d_formats;

    block_trial d_trial;
    std::vector<candidate> d_candidates;
    queue d_open;
    /// Those that stood out or finished, and did not decode.
    std::vector<size_t> d_undecoded;
    int d_steps_left = 0, d_trials_left = 0;
};

} // namespace gr::blindrx::analysis
