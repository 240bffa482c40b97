#include "receiver/cell_receiver.h"

#include "sync/preamble_sync.h"
#include "sync/subframe_sync.h"

namespace gr::blindrx::receiver
{

using namespace phy;

std::unique_ptr<sync::synchronizer> make_synchronizer(const lte::schedule::sptr& schedule,
                                                      int antennas, double max_offset)
{
    require(schedule != nullptr && !schedule->grants().empty(), "grants are missing");
    const auto trial =
        std::make_shared<subframe_receiver>(schedule, antennas, policy("fixed:0"), 4);
    const auto decodes = [trial](const sync::synchronizer& from, const sync::arrival& subframe) {
        from.extract(subframe, trial->samples());
        trial->receiver().reset();
        trial->add(subframe);
        sync::trial_result result;
        for (const auto& each : trial->receiver().flush()) {
            result.sent += each.report.status != status::absent;
            result.delivered += each.report.status == status::delivered;
        }
        return result;
    };
    return std::make_unique<sync::subframe_sync>(schedule, antennas, max_offset, decodes);
}

std::unique_ptr<sync::synchronizer> make_synchronizer(const link::sptr& link, int antennas,
                                                      double max_offset)
{
    require(link != nullptr, "link is missing");
    if (link->schedule())
        return make_synchronizer(link->schedule(), antennas, max_offset);
    return std::make_unique<sync::preamble_sync>(link, antennas, max_offset);
}

subframe_receiver::subframe_receiver(const lte::schedule::sptr& schedule, int antennas,
                                     const policy& chosen, int turbo_iterations,
                                     success_estimator success)
    : d_demodulator(schedule->carrier(), antennas),
      d_receiver(schedule, antennas, chosen, turbo_iterations, std::move(success)),
      d_samples(antennas * schedule->carrier().packet_samples()),
      d_grid(grid_layout(schedule->carrier(), antennas).grid_floats())
{
    for (int antenna = 0; antenna < antennas; ++antenna)
        d_pointers.push_back(&d_samples[antenna * schedule->carrier().packet_samples()]);
}

void subframe_receiver::add(const sync::arrival& subframe)
{
    d_demodulator.add(subframe.packet, d_pointers, d_grid.data());
    d_demodulator.flush();
    d_receiver.add(d_grid.data(), subframe);
}

cell_receiver::cell_receiver(const lte::schedule::sptr& schedule, int antennas, double max_offset,
                             const policy& chosen, int turbo_iterations, std::optional<int> threads,
                             success_estimator success)
    : d_sync(make_synchronizer(schedule, antennas, max_offset)),
      d_subframes(schedule, antennas, chosen, turbo_iterations, std::move(success)),
      d_threads(
          threads.value_or(threads_for(grid_layout(schedule->carrier(), antennas).grid_bytes())))
{
}

std::vector<transmission> cell_receiver::receive(std::span<const sample* const> antennas,
                                                 int64_t count, bool is_last, bool backlog)
{
    require(antennas.size() == d_subframes.samples().size(), "the stream began with ",
            d_subframes.samples().size(), " antennas, not ", antennas.size());
    std::vector<transmission> done;
    const auto flush = [&] {
        std::ranges::move(d_subframes.receiver().flush(d_threads, backlog),
                          std::back_inserter(done));
    };
    d_sync->run(antennas, count, is_last, [&](const sync::arrival& found) {
        d_sync->extract(found, d_subframes.samples());
        d_subframes.add(found);
        if (d_subframes.receiver().is_full())
            flush();
    });
    flush();
    return done;
}

} // namespace gr::blindrx::receiver
