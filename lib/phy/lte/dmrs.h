// Demodulation reference signals of the PUSCH (TS 36.211 5.5.1 and 5.5.2.1).
#pragma once

#include "dsp/rows.h"
#include <gnuradio/blindrx/phy/lte/grant.h>

#include <memory>
#include <vector>

namespace gr::blindrx::phy::lte
{

/// Cyclic shifts are twelfths of a symbol.
constexpr int cyclic_shifts = 12;
constexpr std::array<int, 2> dmrs_symbols{3, 10};
constexpr int sequence_groups = 30;
/// From this many resource blocks on, a group has a second base sequence.
constexpr int two_sequence_prbs = 6;
/// Table 5.5.2.1.1-2: the shift for each index that a cell signals.
inline constexpr std::array cell_shifts{0, 2, 3, 4, 6, 8, 9, 10};
/// Table 5.5.2.1.1-1, and then the four shifts that a detector sees if it has the cell's own wrong.
inline constexpr std::array dci_shifts{0, 6, 3, 4, 2, 8, 10, 9, 1, 5, 7, 11};

struct dmrs {
    /// 12, 24, or 36 and above.
    int length;
    int group = 0, sequence = 0, shift = 0;

    /// The values before the cyclic shift.
    std::shared_ptr<const std::vector<sample>> base() const;
    void write(float* row) const;
};

/// How a cell's pilots hop through the slots of a frame.
class dmrs_pattern
{
public:
    explicit dmrs_pattern(const cell& settings);

    /// `slot` is 0 to 19.
    dmrs at(int slot, const grant& granted) const;

private:
    std::vector<dmrs> d_slots;
};

} // namespace gr::blindrx::phy::lte
