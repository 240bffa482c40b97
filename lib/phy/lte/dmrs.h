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
