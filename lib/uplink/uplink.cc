#include <gnuradio/blindrx/uplink.h>

#include "phy/lte/transmitter.h"
#include "receiver/cell_receiver.h"
#include "uplink/checked_schedule.h"

namespace gr::blindrx
{

using namespace phy::lte;

uplink_receiver::uplink_receiver(const cell& cell, std::vector<grant> grants, int antennas)
    : d_kernel(std::make_shared<receiver::cell_receiver>(
          checked_schedule(cell, std::move(grants)), antennas,
          sync::synchronizer::default_max_offset, receiver::policy("cascade"), 4))
{
}

std::vector<received_pusch>
uplink_receiver::receive(const std::vector<std::span<const sample>>& antennas, bool is_last)
{
    require(!antennas.empty(), "antennas are missing");
    std::vector<const sample*> pointers;
    for (const auto& each : antennas) {
        require(each.size() == antennas[0].size(), "the antennas differ in length");
        pointers.push_back(each.data());
    }
    std::vector<received_pusch> received;
    for (auto& each : d_kernel->receive(pointers, std::ssize(antennas[0]), is_last))
        received.push_back({each.grant, each.report.status == receiver::status::delivered,
                            each.report.repeat, std::move(each.payload), each.sample,
                            each.freq_offset, each.report.snr_db, each.report.evm});
    return received;
}

std::vector<sample> transmit_pusch(const cell& cell, const grant& grant,
                                   std::span<const uint8_t> payload)
{
    const auto table = checked_schedule(cell, {grant});
    std::vector<sample> samples(table->carrier().packet_samples());
    const phy::control_values zeros{};
    transmitter device(table);
    device.add(table->grants()[0], {payload, &zeros}, samples.data());
    device.flush();
    return samples;
}

} // namespace gr::blindrx
