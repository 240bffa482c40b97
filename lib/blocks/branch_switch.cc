#include "blocks/branch_switch.h"

#include <gnuradio/io_signature.h>

namespace gr::blindrx
{

namespace
{

io_signature::sptr outputs(int item_size, const std::vector<int>& branches)
{
    require(!branches.empty() && branches.front() >= 0 &&
                branches.back() <= receiver::last_branch &&
                std::adjacent_find(branches.begin(), branches.end(), std::greater_equal()) ==
                    branches.end(),
            "branches must be ascending numbers from 0 to ", receiver::last_branch);
    const int ports = 1 + static_cast<int>(branches.size());
    return io_signature::makev(ports, ports, {1, item_size});
}

} // namespace

branch_switch::branch_switch(const phy::packet_layout& layout, std::vector<int> branches)
    : durable_block(
          "branch_switch",
          io_signature::makev(1, 2, {layout.bytes(), receiver::max_passes * sizeof(float)}),
          outputs(layout.bytes(), branches)),
      d_branches(std::move(branches)), d_item_size(layout.bytes())
{
    for (int port = 1; port <= std::ssize(d_branches); ++port)
        set_min_output_buffer(port, buffer_items(2 * layout.batch() + 1, layout.bytes()));
    set_tag_propagation_policy(TPP_DONT);
}

void branch_switch::run(int room, const gr_vector_int& available,
                        const gr_vector_const_void_star& in, gr_vector_void_star& out)
{
    const int packets = std::min(room, *std::min_element(available.begin(), available.end()));
    std::vector<gr::tag_t> tags;
    for (size_t input = 0; input < in.size(); ++input)
        std::ranges::move(tags_of(input, packets), std::back_inserter(tags));

    auto* order = static_cast<uint8_t*>(out[0]);
    std::fill_n(order, packets, d_branches.size() - 1);
    for (const auto& tag : tags)
        if (const auto k = branch_of(tag))
            order[tag.offset] =
                std::lower_bound(d_branches.begin(), d_branches.end() - 1, *k) - d_branches.begin();

    std::vector<int> counts(d_branches.size()), offsets(packets);
    for (int packet = 0; packet < packets; ++packet) {
        offsets[packet] = counts[order[packet]]++;
        std::memcpy(static_cast<char*>(out[1 + order[packet]]) + offsets[packet] * d_item_size,
                    static_cast<const char*>(in[0]) + packet * d_item_size, d_item_size);
    }
    for (auto& tag : tags) {
        const size_t packet = tag.offset;
        tag.offset = nitems_written(1 + order[packet]) + offsets[packet];
        add_item_tag(1 + order[packet], tag);
    }

    produce(0, packets);
    for (size_t branch = 0; branch < counts.size(); ++branch)
        produce(1 + branch, counts[branch]);
    for (size_t input = 0; input < in.size(); ++input)
        take(input, packets);
}

} // namespace gr::blindrx
