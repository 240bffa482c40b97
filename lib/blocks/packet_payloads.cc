#include <gnuradio/blindrx/blocks/packet_payloads.h>

#include <gnuradio/io_signature.h>

namespace gr::blindrx
{

packet_payloads::packet_payloads(const waveform::link::sptr& link)
    : block("packet_payloads", io_signature::make(1, 1, receiver::report_layout(*link).bytes()),
            io_signature::make(1, 1, 1)),
      d_link(link), d_layout(*link)
{
    set_tag_propagation_policy(TPP_DONT);
    set_output_multiple(link->payload_bytes());
    set_relative_rate(link->payload_bytes(), 1);
}

int packet_payloads::general_work(int room, gr_vector_int& available, gr_vector_const_void_star& in,
                                  gr_vector_void_star& out)
{
    const int packets = std::min(available[0], room / d_link->payload_bytes());
    auto* const items = static_cast<uint8_t*>(const_cast<void*>(in[0]));
    auto* const bytes = static_cast<uint8_t*>(out[0]);
    std::vector<int> starts{0};
    for (int packet = 0; packet < packets; ++packet) {
        uint8_t* item = items + packet * d_layout.bytes();
        uint8_t* next = bytes + starts.back();
        for (int user = 0; user < d_link->users(); ++user)
            if (d_layout.report(item, user).status == receiver::status::delivered)
                next = std::copy_n(d_layout.payload(item, user).data(),
                                   d_link->code(user).payload_bytes(), next);
        starts.push_back(next - bytes);
    }

    std::vector<tag_t> tags;
    get_tags_in_window(tags, 0, 0, packets);
    for (tag_t& tag : tags) {
        const size_t packet = tag.offset - nitems_read(0);
        tag.offset = nitems_written(0) + starts[packet];
        if (starts[packet + 1] > starts[packet])
            add_item_tag(0, tag);
    }
    consume_each(packets);
    return starts.back();
}

} // namespace gr::blindrx
