#pragma once

#include "analysis/allocation_detector.h"
#include "analysis/equalized_user.h"

#include "receiver/equalizer.h"
#include "receiver/presence.h"

namespace gr::blindrx::analysis
{

/// What a user's pilots show.
struct pilot_estimate {
    /// On the scale of the subframe's grid.
    float power;
    /// Over the noise that the pilots see, and the allocation's whole power over the noise floor.
    float snr_db, level;
    /// The mean delay of its paths in seconds, and its frequency offset in radians a symbol.
    float delay, rotation;
};

/// Runs the receiver's estimator and equaliser on an allocation whose formats are not known.
class allocation_equalizer
{
public:
    explicit allocation_equalizer(int antennas) : d_antennas(antennas) {}

    struct equalized_allocation {
        /// Among the rivals.
        size_t index;
        /// For each user, one or two: a grant without a format, and its symbols.
        std::vector<phy::lte::grant> grants;
        std::vector<equalized_user> symbols;
        /// The log odds that it is right.
        float odds;
    };

    /// The rival whose data look most like a constellation. The other members then refer to it.
    std::optional<equalized_allocation> choose(const phy::lte::schedule& cell, const float* grid,
                                               std::span<const detected_allocation> rivals);

    pilot_estimate pilot_estimate_of(int user) const;
    equalized_user symbols(int user) const;

    /// Equalises the other user again, without this one. `llr_buffer` has the bits that this one
    /// sent, under `alone`.
    void cancel(int user, const phy::plan& alone, std::span<const float> llr_buffer);

private:
    std::vector<phy::lte::grant> find_users(const phy::lte::schedule& cell, const float* grid,
                                            const detected_allocation& found);
    equalized_allocation equalize(size_t index, std::vector<phy::lte::grant> grants, float prior);
    void load(const phy::lte::schedule& cell, const float* grid, const detected_allocation& found);
    void estimate(const phy::lte::schedule& cell, phy::lte::grant_group group);
    phy::received_grid received() const { return {d_plan, d_item.data(), d_antennas}; }
    receiver::equalizer_job job();
    float comb_odds() const;

    int d_antennas;
    float d_level = 0;
    phy::plan d_plan{};
    aligned_vector<float> d_item, d_channel, d_llr_buffer;
    receiver::estimator d_estimator;
    receiver::presence_test d_presence;
    receiver::equalizer d_equalizer;
    receiver::soft_symbols d_soft;
};

} // namespace gr::blindrx::analysis
