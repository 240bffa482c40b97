#include "blocks/packet_merge.h"

#include <gnuradio/io_signature.h>

namespace gr::blindrx
{

packet_merge::packet_merge(const phy::link::sptr& link, int branches)
    : durable_block("packet_merge",
                    io_signature::makev(1 + std::max(branches, 1), 1 + std::max(branches, 1),
                                        {1, receiver::report_layout(*link).bytes()}),
                    io_signature::make(1, 1, receiver::report_layout(*link).bytes())),
      d_item_size(receiver::report_layout(*link).bytes())
{
    require(branches >= 1, "branches must be 1 or more, not ", branches);
    set_min_output_buffer(0, buffer_items(2 * transmit_batch(*link) + 1, d_item_size));
    set_tag_propagation_policy(TPP_DONT);
}

void packet_merge::run(int room, const gr_vector_int& available,
                       const gr_vector_const_void_star& in, gr_vector_void_star& out)
{
    const auto* order = static_cast<const uint8_t*>(in[0]);
    std::vector<std::vector<int>> indices(in.size());
    int done = 0;
    for (d_awaited = 0; done < std::min(room, available[0]); ++done) {
        const size_t input = std::min<size_t>(1 + order[done], in.size() - 1);
        if (std::ssize(indices[input]) == available[input]) {
            d_awaited = input;
            break;
        }
        std::memcpy(static_cast<char*>(out[0]) + done * d_item_size,
                    static_cast<const char*>(in[input]) + indices[input].size() * d_item_size,
                    d_item_size);
        indices[input].push_back(done);
    }

    for (size_t input = 1; input < indices.size(); ++input) {
        for (auto& tag : tags_of(input, indices[input].size())) {
            tag.offset = nitems_written(0) + indices[input][tag.offset];
            add_item_tag(0, tag);
        }
        take(input, indices[input].size());
    }
    take(0, done);
    produce(0, done);
}

} // namespace gr::blindrx
