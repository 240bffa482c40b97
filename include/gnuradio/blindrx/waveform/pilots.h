// Demodulation reference signals of the PUSCH (TS 36.211 5.5.1 and 5.5.2.1).
#pragma once

#include <gnuradio/blindrx/waveform/rows.h>

#include <vector>

namespace gr::blindrx::waveform
{

/// Cyclic shifts are twelfths of a symbol.
constexpr int cyclic_shifts = 12;

struct pilot_choice {
    int group = 0, sequence = 0, shift = 0;
};

/// What a cell tells its users about pilots.
struct cell_pilots {
    int cell_id = 0;
    int delta_ss = 0;
    /// n_DMRS^(1): the shift itself, not its index.
    int shift = 0;
    bool group_hopping = false, sequence_hopping = false;
};

/// The pilot of one slot (0 to 19), for a user whose n_DMRS^(2) is `user_shift`.
pilot_choice choose_pilot(const cell_pilots& cell, int user_shift, int slot, int subcarriers);

/// `length` is 12, 24, or 36 and above.
std::vector<sample> pilot_sequence(pilot_choice choice, int length);

} // namespace gr::blindrx::waveform
