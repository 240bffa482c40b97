#pragma once

#include "dsp/dft.h"
#include "phy/lte/dmrs.h"
#include "sync/arrival.h"

#include <span>

namespace gr::blindrx::analysis
{

using sync::path_delay;

/// One value for each cyclic shift.
using by_shift = std::array<float, phy::lte::cyclic_shifts>;

/// How well a base sequence explains one symbol on some resource blocks.
struct pilot_match {
    int prb_start, prb_count;
    /// The part of the energy within half a twelfth of a symbol of each cyclic shift.
    by_shift share;
    /// Independent complex values behind that.
    float dimensions;
    /// What one power for each resource block explains beyond one for all, in nats.
    float unevenness;
    /// The `evidence` of the likeliest one or two shifts.
    float best_evidence = 0;
    /// The evidence of its resource blocks one by one, at the strongest shift. Sequences of other
    /// lengths can match a part of a pilot closely, and this tells the whole from such a part.
    float block_evidence = 0;
    /// The whole slot's power over the noise floor.
    float level = 0;
    /// That its resource blocks are in use, by their power. It is negative if many are empty.
    float power_evidence = 0;
    /// What the best division of the slot loses if it has to hold this match.
    float regret = 0;

    /// The log-likelihood ratio of a user at a shift, or of two, against noise of any spectrum.
    float evidence(int shift) const;
    float evidence(int shift, int second) const;
    /// Further evidence from the slot's power, for a user whose pilot alone is too faint. It is 0
    /// for a strong signal, which may be of any kind and whose pilot is evidence enough.
    float faint_evidence() const;
    bool overlaps(const pilot_match& other) const
    {
        return prb_start < other.prb_start + other.prb_count &&
               other.prb_start < prb_start + prb_count;
    }
};

/// From this power over the noise floor on, a PUSCH shows its constellation.
constexpr float strong_level = 6;
/// What a second user must add to the evidence: the choice of its shift, and of there being one.
constexpr float second_user_cost = 4;

/// The shifts with the largest and the next largest value.
std::array<int, 2> strongest_shifts(const by_shift& values);

/// Tests a slot's pilot symbol against a base sequence, for every allocation that the band allows.
///
/// The right sequence, at the right place and length, leaves the channel's impulse response, which
/// is shorter than the twelfth of a symbol between two cyclic shifts. Any other leaves noise.
class pilot_scan
{
public:
    explicit pilot_scan(int prbs);

    /// `rows` has each antenna's symbols of one slot in turn, and must outlive the calls of `scan`.
    void load(std::span<const float* const> rows);
    /// The allocations with any evidence.
    std::vector<pilot_match> scan(int group, int sequence, int fewest_prbs = 1);

private:
    /// Lags of the cheap test that spares most wide allocations their transform. Two users' shifts
    /// can cancel at the first, and a long channel at the second.
    static constexpr std::array<int, 2> lags{1, phy::lte::cyclic_shifts};

    struct reference {
        /// The sequence's conjugate, delayed so that each shift's taps start at a multiple of the
        /// number of resource blocks.
        dsp::rows row;
        std::array<std::vector<sample>, lags.size()> products;
    };

    static std::shared_ptr<const reference> reference_of(phy::lte::dmrs pilot);
    bool passes_prefilter(const reference& pilot, int prb_start, int prb_count) const;
    std::vector<pilot_match> test(const reference& pilot, std::span<const int> starts, int symbol);
    void weigh_blocks(const reference& pilot, pilot_match& match) const;
    void measure_powers();
    void weigh_power(pilot_match& match) const;
    float diversity(int prb_start, int prb_count) const;
    void drop_pucch(const reference& pilot, std::vector<pilot_match>& matches);

    int d_prbs, d_antennas = 0;
    std::vector<const float*> d_rows;
    /// Each antenna's pilot symbol.
    std::vector<sample> d_pilots;
    /// Of the pilot symbol, summed over the antennas: conj(y[k]) y[k + lag].
    std::array<std::vector<sample>, lags.size()> d_products;
    /// Running sums over the resource blocks: the log of their power, and each pair of antennas'
    /// covariance.
    std::vector<double> d_log_power;
    std::vector<std::complex<double>> d_covariance;
    /// Each resource block's over the slot, in units of the noise floor.
    std::vector<float> d_powers;
    aligned_vector<float> d_taps;
    dsp::dft_bank d_transforms{dsp::dft::inverse};
};

} // namespace gr::blindrx::analysis
