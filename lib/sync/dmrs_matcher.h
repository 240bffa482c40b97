#pragma once

#include "dsp/samples.h"
#include "phy/lte/schedule.h"
#include "sync/sync_input.h"

#include <map>
#include <optional>
#include <unordered_map>

namespace gr::blindrx::sync
{

/// Tests received symbols against the pilots of a schedule's grants.
///
/// Slots and users mostly share one base sequence and differ by a cyclic shift, which looks like a
/// delay. So an allocation is transformed once for each base, to a profile over all delays, and a
/// pilot is there if the profile's energy lies in the twelfth of a symbol around its shift.
class dmrs_matcher
{
public:
    /// One received symbol.
    struct symbol {
        /// For each antenna, the carrier's subcarriers and `spare` more to either side.
        std::vector<std::vector<sample>> spectra;
        struct profile {
            std::vector<float> power;
            float total;
            /// Antennas' worth of independent values: 1 if they all carry the same.
            float diversity;
            /// Each antenna's in turn, if the symbol `keeps_taps`.
            std::vector<sample> taps;
        };
        /// By subcarriers and base sequence, as far as they were asked for.
        std::unordered_map<uint64_t, profile> profiles;
        bool keeps_taps = false;
    };

    /// One slot's pilots of the users who share an allocation.
    struct pilots {
        int64_t subframe;
        int slot;
        phy::lte::grant_group group;
    };

    struct match {
        /// Anything but these pilots reaches it with a chance of about exp(-evidence) or less.
        float evidence = 0;
        /// Energy that matches, weighted towards no delay. Its unit is that of the spectra.
        float centred = 0;
        /// The mean delay of that energy, in samples.
        float delay = 0;
        /// Its part of all the energy on these subcarriers.
        float share = 0;
    };

    /// Symbols may be tested at frequency shifts of up to `spare` subcarriers.
    dmrs_matcher(const phy::lte::schedule& schedule, int spare);

    int spare() const { return d_spare; }
    /// Profiles made so far: the measure of a search's work.
    int64_t transforms() const { return d_transforms; }

    /// `start` is where the symbol's prefix ends, and `offset` the frequency in subcarriers.
    /// It has all antennas, or the `only` one.
    symbol receive(const sync_input& input, int64_t start, double offset,
                   std::optional<int> only = {});

    match test(symbol& received, const pilots& wanted, int shift);

    /// The channel's phase rotation in cycles from the first pilot of a subframe to the second.
    /// Both symbols keep their taps.
    double phase_rotation(symbol& first, symbol& second, int64_t subframe,
                          phy::lte::grant_group group);

private:
    const symbol::profile& profile(symbol& received, const pilots& wanted, int shift);
    /// Where a user's pilot lies in the profile if it has no delay.
    int tap_of(const pilots& wanted, const phy::lte::grant& user) const;

    const phy::lte::schedule& d_schedule;
    int d_spare, d_advance;
    int64_t d_transforms = 0;
    dsp::single_fft d_analysis;
    /// By subcarriers.
    std::map<int, dsp::single_fft> d_synthesis;
    /// Conjugates of the base sequences, which also undo the window's advance.
    std::unordered_map<uint64_t, std::vector<sample>> d_bases;
};

} // namespace gr::blindrx::sync
