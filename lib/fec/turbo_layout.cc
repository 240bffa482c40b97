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
        {1024, 32}, {512, 16}, {384, 8}, {160, 4}, {80, 2}};
    for (const auto& [size, windows] : from_size)
        if (block_size >= size)
            return windows;
    return 1;
}

/// Of `steps` rows. `target` maps a position in the block to the one that it moves to.
template <class Target>
permutation plan(const layout& layout, int steps, const Target& target)
{
    permutation result;
    result.order.resize(steps);
    result.targets.resize(steps);
    for (int position = 0; position < steps * layout.windows; ++position) {
        const int step = position % steps, moved = target(position);
        for (int slot = 0; slot < layout.slots; ++slot) {
            const int from = layout.lane(slot, position / steps), part = from / part_lanes;
            const int to = layout.lane(slot, moved / steps), place = to % part_lanes;
            result.order[step].lane[part * part_lanes + place] = from % part_lanes;
            result.targets[step][part] = moved % steps * row_lanes + to - place;
        }
    }
    return result;
}

} // namespace

layout::layout(const turbo_code& code)
    : windows(windows_for(code.block_size())), steps(code.block_size() / windows),
      slots(row_lanes / windows)
{
    for (int slot = 0; slot < slots; ++slot) {
        first_windows |= lane_set{1} << lane(slot, 0);
        last_windows |= lane_set{1} << lane(slot, windows - 1);
    }
    const auto source = code.interleaver();
    std::vector<int> inverse(source.size());
    for (size_t i = 0; i < source.size(); ++i)
        inverse[source[i]] = i;
    interleave = plan(*this, steps, [&](int position) { return inverse[position]; });
    deinterleave = plan(*this, steps, [&](int position) { return source[position]; });
    to_next_window = plan(*this, 1, [&](int window) { return (window + 1) % windows; });
    to_previous_window =
        plan(*this, 1, [&](int window) { return (window + windows - 1) % windows; });
}

int layout::lane(int slot, int window) const
{
    const int parts = std::max(1, windows / part_lanes);
    return slot * windows + window % parts * part_lanes + window / parts;
}

lane_set layout::lanes_of(int slot) const
{
    return ~lane_set{0} >> (row_lanes - windows) << (slot * windows);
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
