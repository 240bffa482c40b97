#include "receiver/transmission.h"

namespace gr::blindrx::receiver
{

using namespace phy::lte;

std::array<std::pair<const char*, transmission::value>, transmission::field_count>
transmission::fields() const
{
    constexpr std::array<std::string_view, 4> statuses{"delivered", "failed", "shed", "absent"};
    constexpr std::array<std::string_view, 3> modulations{"qpsk", "16qam", "64qam"};
    const auto whole = [](int64_t number) { return value(number); };
    const auto measured = [](double number) {
        return std::isfinite(number) ? value(number) : value();
    };
    const auto bits = [&](control_kind kind) {
        const std::span<const uint8_t> all = control.bits[kind];
        return control.confidence[kind] > 0 ? value(all.first(grant.control_bits[kind])) : value();
    };
    const bool has_format = grant.tbs || !is_detected;
    const auto of_format = [&](int64_t number) { return has_format ? value(number) : value(); };
    const auto tti = [&](int64_t subframe) {
        return is_detected ? value() : value(subframe % ttis);
    };
    return {{
        {"packet", whole(grant.subframe)},
        {"tti", tti(grant.subframe)},
        {"subframe", whole(grant.subframe % frame_subframes)},
        {"sample", whole(sample)},
        {"cell_id", whole(cell_id)},
        {"rnti", of_format(grant.rnti)},
        {"prb_start", whole(grant.prb_start[0])},
        {"prb_start_2", whole(grant.prb_start[1])},
        {"prb_count", whole(grant.prb_count)},
        {"modulation",
         grant.tbs || is_detected ? value(modulations.at(grant.bits_per_symbol / 2 - 1)) : value()},
        {"tbs", grant.tbs ? whole(grant.tbs) : value()},
        {"rv", of_format(grant.rv)},
        {"first_tti", tti(grant.first_subframe)},
        {"shortened", grant.shortened},
        {"dci_cyclic_shift", whole(grant.dci_cyclic_shift)},
        {"ack_bits", of_format(grant.control_bits[harq_ack])},
        {"ri_bits", of_format(grant.control_bits[rank_indicator])},
        {"cqi_bits", of_format(grant.control_bits[channel_quality])},
        {"status", statuses.at(static_cast<int>(report.status))},
        {"crc_ok", report.status == status::delivered},
        {"repeat", report.repeat},
        {"ack", bits(harq_ack)},
        {"ri", bits(rank_indicator)},
        {"cqi", bits(channel_quality)},
        {"passes", whole(report.passes)},
        {"turbo_iterations", whole(report.turbo_iterations)},
        {"snr_db", measured(report.snr_db)},
        {"evm", measured(report.evm)},
        {"freq_offset", measured(freq_offset)},
    }};
}

} // namespace gr::blindrx::receiver
