#include "turbo_layout.h"

#include <algorithm>

namespace gr::blindrx::fec::turbo
{
namespace
{

/// More windows decode a lone block sooner, and longer ones lose less at their edges.
/// Each count divides all the LTE sizes that it serves.
int windows_for(int block_size)
{
    constexpr std::pair<int, int> from_size[] = {
        {4096, 64}, {1280, 32}, {512, 16}, {256, 8}, {128, 4}};
    for (const auto& [size, windows] : from_size)
        if (block_size >= size)
            return windows;
    return 2;
}

/// `target` maps a position in the block to the one that it moves to.
template <class Target>
permutation plan(const layout& layout, const Target& target)
{
    const int steps = layout.steps;
    const auto row_of = [&](int position) {
        return position / steps % 2 == 0 ? position % steps : steps - 1 - position % steps;
    };
    permutation result;
    result.order.resize(steps);
    result.targets.resize(steps);
    for (int position = 0; position < steps * layout.windows; ++position) {
        const int step = row_of(position), moved = target(position);
        for (int slot = 0; slot < layout.slots; ++slot) {
            const int from = layout.lane(slot, position / steps), part = from / part_lanes;
            const int to = layout.lane(slot, moved / steps), place = to % part_lanes;
            result.order[step].lane[part * part_lanes + place] = from % part_lanes;
            result.targets[step][part] = row_of(moved) * row_lanes + to - place;
        }
    }
    return result;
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
    const auto source = code.interleaver();
    std::vector<int> inverse(source.size());
    for (size_t i = 0; i < source.size(); ++i)
        inverse[source[i]] = i;
    interleave = plan(*this, [&](int position) { return inverse[position]; });
    deinterleave = plan(*this, [&](int position) { return source[position]; });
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
