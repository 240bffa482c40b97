#include "fec/turbo/layout.h"
#include "cache.h"

#include <algorithm>

namespace gr::blindrx::fec::turbo
{
namespace
{

/// More windows decode a lone block sooner, and longer ones lose less at their edges.
/// The count divides every LTE size.
int windows_for(int block_size)
{
    // Windows of 24 steps slow a batch by a tenth, and those of 16 lose blocks at high rates.
    constexpr int least_steps = 32;
    // 32 windows fill AVX2's vectors. 64 serve only AVX-512, and only where their edges cost
    // nothing.
    const int most = block_size >= 4096 ? 64 : 32;
    int windows = 2;
    while (windows < most && block_size / (2 * windows) >= least_steps)
        windows *= 2;
    return windows;
}

/// Where a position of a block lies.
struct location {
    int window, row;
};

std::vector<location> locations_of(const layout& layout)
{
    std::vector<location> locations;
    locations.reserve(layout.windows * layout.steps);
    for (int window = 0; window < layout.windows; ++window)
        for (int step = 0; step < layout.steps; ++step)
            locations.push_back({window, window % 2 == 0 ? step : layout.steps - 1 - step});
    return locations;
}

/// Turns the interleaver and its inverse into moves of rows.
void plan_interleavers(const turbo_code& code, layout& layout)
{
    std::array<std::array<uint8_t, row_lanes>, row_lanes> lanes;
    for (int window = 0; window < layout.windows; ++window)
        for (int slot = 0; slot < layout.slots; ++slot)
            lanes[window][slot] = layout.lane(slot, window);
    for (permutation* each : {&layout.interleave, &layout.deinterleave})
        *each = {rows(layout.steps), std::vector<part_starts>(layout.steps)};
    const auto move = [&](permutation& plan, location source, location target) {
        row& order = plan.order[source.row];
        part_starts& targets = plan.targets[source.row];
        for (int slot = 0, slots = layout.slots; slot < slots; ++slot) {
            const unsigned from = lanes[source.window][slot], to = lanes[target.window][slot];
            const unsigned part = from / part_lanes, within = to % part_lanes;
            order.lane[part * part_lanes + within] = from % part_lanes;
            targets[part] = target.row * row_lanes + to - within;
        }
    };
    const auto locations = locations_of(layout);
    const auto sources = code.interleaver();
    for (size_t position = 0; position < locations.size(); ++position) {
        move(layout.interleave, locations[sources[position]], locations[position]);
        move(layout.deinterleave, locations[position], locations[sources[position]]);
    }
}

} // namespace

layout::layout(const turbo_code& code, int least_slots)
    : windows(std::min(windows_for(code.block_size()), row_lanes / least_slots)),
      steps(code.block_size() / windows), slots(row_lanes / windows)
{
    for (int slot = 0; slot < slots; ++slot) {
        for (int window = 0; window < windows; ++window) {
            const int own = lane(slot, window);
            const int neighbour = lane(slot, (window + (window % 2 ? 1 : windows - 1)) % windows);
            lanes_of[slot] |= lane_set{1} << own;
            slot_of[own] = slot;
            neighbour_parts[own / part_lanes] = neighbour - neighbour % part_lanes;
            neighbour_order.lane[own] = neighbour % part_lanes;
        }
        first_windows |= lane_set{1} << lane(slot, 0);
        last_windows |= lane_set{1} << lane(slot, windows - 1);
    }
    plan_interleavers(code, *this);
}

std::shared_ptr<const layout> layout::shared(int block_size, int least_slots)
{
    static cache<std::pair<int, int>, layout> layouts(2 * turbo_code::block_sizes().size());
    return layouts.get({block_size, least_slots},
                       [&] { return layout(turbo_code(block_size), least_slots); });
}

int layout::lane(int slot, int window) const
{
    if (windows == row_lanes)
        return window % 4 * part_lanes + window / 4;
    const int pair = (slot * windows + window) / 2;
    return (pair / part_lanes * 2 + window % 2) * part_lanes + pair % part_lanes;
}

lane_offsets layout::offsets(int stride) const
{
    lane_offsets result{};
    for (int slot = 0; slot < slots; ++slot)
        for (int window = 0; window < windows; ++window)
            result[lane(slot, window)] = slot * stride + window * steps;
    return result;
}

} // namespace gr::blindrx::fec::turbo
