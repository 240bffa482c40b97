#pragma once

#include <gnuradio/blindrx/waveform/sync_input.h>

#include <map>

namespace gr::blindrx::waveform
{

/// Tests received symbols against the pilots of an LTE link's twenty slots.
///
/// Slots and users mostly share one base sequence and differ by a cyclic shift, which looks like a
/// delay. So a symbol is transformed once for each base, to a profile over all delays, and a slot's
/// pilot is there if the profile's energy lies in the twelfth of a symbol around its shift.
class pilot_matcher
{
public:
    /// One received symbol.
    struct symbol {
        /// For each antenna, the link's subcarriers and `spare` more to either side.
        std::vector<std::vector<sample>> spectra;
        /// Antennas' worth of independent values: 1 if they all carry the same.
        float diversity = 1;
        struct profile {
            /// For each antenna.
            std::vector<std::vector<sample>> taps;
            std::vector<float> power;
            float total;
        };
        /// By frequency shift and base sequence, as far as they were asked for.
        std::map<std::pair<int, int>, profile> profiles;
    };

    struct match {
        /// Anything but this pilot reaches it with a chance of about exp(-evidence) or less.
        float evidence = 0;
        /// Energy that matches, weighted towards no delay. Its unit is that of the spectra.
        float centred = 0;
        /// The mean delay of that energy, in samples.
        float delay = 0;
    };

    /// Symbols may be tested at frequency shifts of up to `spare` subcarriers.
    pilot_matcher(const link& link, int spare);

    int spare() const { return d_spare; }

    /// `start` is where the symbol's prefix ends, and `offset` the frequency in subcarriers.
    symbol receive(const sync_input& input, int64_t start, double offset);

    /// `slot` is twice the packet's number, plus 0 or 1.
    match test(symbol& received, int slot, int shift);

    /// The channel's turn in cycles from the first pilot of a packet to the second.
    double turn(symbol& first, symbol& second, int packet);

private:
    struct place {
        int base, tap;
    };

    place locate(const std::vector<sample>& pilot);
    const symbol::profile& profile(symbol& received, int base, int shift);

    const link& d_link;
    int d_spare, d_advance, d_reach;
    single_fft d_analysis, d_synthesis;
    /// Conjugates, which also undo the window's advance.
    std::vector<std::vector<sample>> d_bases;
    /// By slot and layer.
    std::vector<std::vector<place>> d_places;
};

} // namespace gr::blindrx::waveform
