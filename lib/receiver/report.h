// What the receiver says of each packet: for each user, a `user_report` and then its payload.
#pragma once

#include "phy/link.h"

#include <algorithm>

namespace gr::blindrx::receiver
{

/// Receiver R_k makes k + 1 passes.
constexpr int last_branch = 8, max_passes = last_branch + 1;

enum class status : uint8_t {
    /// The CRC holds.
    delivered,
    /// It does not, after every pass that the policy allows.
    failed,
    /// The policy skipped it or gave up, to save time.
    shed,
    /// It was granted, and nobody sent it.
    absent,
};

struct user_report {
    uint64_t packet = 0;
    /// The user's power over the noise, on a subcarrier and averaged over the antennas.
    float snr_db = 0;
    /// RMS distance of the equalised symbols from the sent ones if they are delivered, and else
    /// from the nearest constellation points.
    float evm = 0;
    /// Summed over passes and code blocks.
    uint32_t turbo_iterations = 0;
    receiver::status status = status::failed;
    /// Spent on the whole packet, so the same for both users.
    uint8_t passes = 0;
    /// A retransmission of a payload that is already delivered.
    bool repeat = false;
    uint8_t rv = 0;
};

/// Every user's payload has the room of the largest, and is padded with zeros.
class report_layout
{
public:
    explicit report_layout(const phy::link& link) : d_users(link.users())
    {
        for (int user = 0; user < d_users; ++user)
            d_payload_bytes = std::max(d_payload_bytes, link.code(user).payload_bytes());
    }

    int user_bytes() const { return round_up<int>(sizeof(user_report) + d_payload_bytes, 8); }
    int bytes() const { return d_users * user_bytes(); }

    user_report& report(uint8_t* item, int user) const
    {
        return *reinterpret_cast<user_report*>(item + user * user_bytes());
    }

    std::span<uint8_t> payload(uint8_t* item, int user) const
    {
        return {item + user * user_bytes() + sizeof(user_report), size_t(d_payload_bytes)};
    }

private:
    int d_users, d_payload_bytes = 0;
};

} // namespace gr::blindrx::receiver
