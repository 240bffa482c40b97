#pragma once

#include "receiver/decoder.h"
#include "receiver/report.h"

#include <cmath>
#include <variant>

namespace gr::blindrx::receiver
{

/// What became of one grant.
struct transmission {
    phy::lte::grant grant;
    int cell_id;
    user_report report;
    /// Where its subframe starts in the stream.
    int64_t sample;
    /// The device's, in Hz.
    double freq_offset = NAN;
    /// Empty unless it is delivered.
    std::vector<uint8_t> payload = {};
    control_decisions control = {};
    /// Its grant was found in the signal. The frame number is then not known, nor, unless it has a
    /// block size, the RNTI and the rv.
    bool is_detected = false;

    /// Nothing if it is unknown, a flag, a number, one of a few names, or bits.
    using value = std::variant<std::monostate, bool, int64_t, double, std::string_view,
                               std::span<const uint8_t>>;
    static constexpr int field_count = 29;

    /// What users see of it, in PDUs, in Python and in JSON. They refer to this transmission.
    std::array<std::pair<const char*, value>, field_count> fields() const;
};

} // namespace gr::blindrx::receiver
