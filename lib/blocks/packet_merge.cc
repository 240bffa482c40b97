#include <gnuradio/blindrx/blocks/packet_merge.h>

#include <gnuradio/io_signature.h>

namespace gr::blindrx
{

packet_merge::packet_merge(const waveform::link::sptr& link, int branches)
    : gr::block("packet_merge",
                io_signature::makev(1 + std::max(branches, 1), 1 + std::max(branches, 1),
                                    {1, receiver::report_layout(*link).bytes()}),
                io_signature::make(1, 1, receiver::report_layout(*link).bytes())),
      d_item_size(receiver::report_layout(*link).bytes())
{
    require(branches >= 1, "branches must be 1 or more, not ", branches);
    set_min_output_buffer(0, buffer_items(2 * transmit_batch(*link) + 1, d_item_size));
    set_tag_propagation_policy(TPP_DONT);
}

void packet_merge::forecast(int, gr_vector_int& ninput_items_required)
{
    for (size_t input = 0; input < ninput_items_required.size(); ++input)
        ninput_items_required[input] = input == 0 || input == d_awaited;
}

int packet_merge::general_work(int noutput_items, gr_vector_int& ninput_items,
                               gr_vector_const_void_star& input_items,
                               gr_vector_void_star& output_items)
{
    const auto* order = static_cast<const uint8_t*>(input_items[0]);
    std::vector<std::vector<int>> places(input_items.size());
    int done = 0;
    for (d_awaited = 0; done < std::min(noutput_items, ninput_items[0]); ++done) {
        const size_t input = std::min<size_t>(1 + order[done], input_items.size() - 1);
        if (std::ssize(places[input]) == ninput_items[input]) {
            d_awaited = input;
            break;
        }
        std::memcpy(static_cast<char*>(output_items[0]) + done * d_item_size,
                    static_cast<const char*>(input_items[input]) +
                        places[input].size() * d_item_size,
                    d_item_size);
        places[input].push_back(done);
    }

    std::vector<gr::tag_t> tags;
    for (size_t input = 1; input < places.size(); ++input) {
        get_tags_in_window(tags, input, 0, places[input].size());
        for (auto& tag : tags) {
            tag.offset = nitems_written(0) + places[input][tag.offset - nitems_read(input)];
            add_item_tag(0, tag);
        }
        consume(input, places[input].size());
    }
    consume(0, done);
    return done;
}

} // namespace gr::blindrx
