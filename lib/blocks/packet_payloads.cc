#include "blocks/packet_payloads.h"

#include <gnuradio/io_signature.h>

#include <utility>

namespace gr::blindrx
{

packet_payloads::packet_payloads(const phy::link::sptr& link)
    : durable_block("packet_payloads",
                    io_signature::make(1, 1, receiver::report_layout(*link).bytes()),
                    io_signature::make(1, 1, 1)),
      d_link(link), d_layout(*link)
{
    set_tag_propagation_policy(TPP_DONT);
    set_output_multiple(link->payload_bytes());
    set_relative_rate(link->payload_bytes(), 1);
}

void packet_payloads::begin_stream()
{
    d_last_number.reset();
    d_lost = 0;
    d_tags.clear();
}

void packet_payloads::run(int room, const gr_vector_int& available,
                          const gr_vector_const_void_star& in, gr_vector_void_star& out)
{
    const int packets = std::min(available[0], room / d_link->payload_bytes());
    auto* const items = static_cast<uint8_t*>(const_cast<void*>(in[0]));
    auto* const bytes = static_cast<uint8_t*>(out[0]);
    const auto tags = tags_of(0, packets);

    int written = 0;
    auto next_tag = tags.begin();
    for (int packet = 0; packet < packets; ++packet) {
        uint8_t* item = items + packet * d_layout.bytes();
        const uint64_t number = d_layout.report(item, 0).packet;
        if (d_last_number && number > *d_last_number)
            d_lost += (number - *d_last_number - 1) * d_link->payload_bytes();
        d_last_number = number;

        const auto first_tag = next_tag;
        for (; next_tag != tags.end() && next_tag->offset == uint64_t(packet); ++next_tag)
            d_tags.add(*next_tag);
        std::span<const tag_t> own(first_tag, next_tag);
        for (int user = 0; user < d_link->users(); ++user) {
            const auto& report = d_layout.report(item, user);
            const int size = d_link->code(user).payload_bytes();
            if (report.status != receiver::status::delivered) {
                d_lost += size;
            } else if (!report.repeat) {
                write_tags(nitems_written(0) + written, std::exchange(own, {}));
                std::copy_n(d_layout.payload(item, user).data(), size, bytes + written);
                written += size;
            }
        }
    }
    take(0, packets);
    produce(0, written);
}

/// Those that wait, and those of the packet that describe it alone.
void packet_payloads::write_tags(uint64_t offset, std::span<const tag_t> own)
{
    static const pmt::pmt_t lost_key = pmt::intern("lost_bytes");
    if (d_lost)
        add_item_tag(0, offset, lost_key, pmt::from_uint64(std::exchange(d_lost, 0)));
    for (const tag_t& tag : d_tags)
        add_item_tag(0, offset, tag.key, tag.value, tag.srcid);
    d_tags.clear();
    for (const tag_t& tag : own)
        if (is_own_tag(tag))
            add_item_tag(0, offset, tag.key, tag.value, tag.srcid);
}

} // namespace gr::blindrx
