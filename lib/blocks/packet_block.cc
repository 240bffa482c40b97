#include "blocks/packet_block.h"

#include <gnuradio/io_signature.h>

#include <unistd.h>

#include <climits>
#include <numeric>

namespace gr::blindrx
{
namespace
{

io_signature::sptr signature(const std::vector<packet_block::port>& ports)
{
    std::vector<int> sizes;
    int required = 0;
    for (const auto& port : ports) {
        sizes.push_back(port.item_size);
        required += !port.optional;
    }
    return io_signature::makev(required, static_cast<int>(ports.size()), sizes);
}

std::optional<uint64_t> whole_number(const pmt::pmt_t& value)
{
    if (pmt::is_uint64(value) || (pmt::is_integer(value) && pmt::to_long(value) >= 0))
        return pmt::to_uint64(value);
    return std::nullopt;
}

} // namespace

packet_block::packet_block(const std::string& name, std::vector<port> inputs,
                           std::vector<port> outputs, int batch)
    : durable_block(name, signature(inputs), signature(outputs)), d_inputs(std::move(inputs)),
      d_outputs(std::move(outputs)), d_batch(batch)
{
    // The first output has the most items to a packet.
    const int items = d_outputs[0].items;
    set_output_multiple(items);
    for (int i = 0; i < std::ssize(d_outputs); ++i)
        set_min_output_buffer(i, buffer_items(2L * batch * items + 1, d_outputs[i].item_size));
    // With tags moved by hand, GNU Radio reads the rate only to size the buffers upstream. They
    // get room for twice what one output multiple takes in.
    set_relative_rate(items, uint64_t(batch) * d_inputs[0].items);
    set_tag_propagation_policy(TPP_DONT);
}

std::vector<packet_block::port> packet_block::sample_ports(int count, int items)
{
    std::vector<port> ports(count, {sizeof(gr_complex), items, false, false});
    ports[0].passes_tags = true;
    return ports;
}

int packet_block::needs(int port) const
{
    const int left = d_inputs[port].pads ? items_to_end(port).value_or(0) : 0;
    return left > 0 ? std::min(left, d_inputs[port].items) : d_inputs[port].items;
}

void packet_block::run(int room, const gr_vector_int& available,
                       const gr_vector_const_void_star& in, gr_vector_void_star& out)
{
    const int inputs = static_cast<int>(in.size());
    d_waiting = INT_MAX;
    for (int i = 0; i < inputs; ++i)
        d_waiting = std::min(d_waiting, available[i] / d_inputs[i].items);
    const bool is_partial = d_waiting == 0;
    d_waiting += is_partial;
    const int packets = std::min({d_waiting, d_batch, room / d_outputs[0].items});

    collect_tags(inputs, packets);
    if (is_partial) {
        std::vector<char> padded(size_t(d_inputs[0].items) * d_inputs[0].item_size);
        std::memcpy(padded.data(), in[0], size_t(available[0]) * d_inputs[0].item_size);
        process(packets, {padded.data()}, out);
    } else {
        process(packets, in, out);
    }

    for (int i = 0; i < std::ssize(out); ++i) {
        for (auto [packet, tag] : d_tags) {
            tag.offset = nitems_written(i) + uint64_t(packet) * d_outputs[i].items;
            add_item_tag(i, tag);
        }
        produce(i, packets * d_outputs[i].items);
    }
    for (int i = 0; i < inputs; ++i)
        take(i, std::min(available[i], packets * d_inputs[i].items));
}

void packet_block::collect_tags(int inputs, int packets)
{
    d_tags.clear();
    for (int i = 0; i < inputs; ++i) {
        if (!d_inputs[i].passes_tags)
            continue;
        for (const auto& tag : tags_of(i, packets * d_inputs[i].items))
            d_tags.push_back({int(tag.offset / d_inputs[i].items), tag});
    }
    std::stable_sort(d_tags.begin(), d_tags.end(),
                     [](const auto& a, const auto& b) { return a.packet < b.packet; });
}

std::vector<uint64_t> packet_block::packet_numbers(int packets)
{
    static const pmt::pmt_t key = pmt::intern("packet_number");
    std::vector<uint64_t> numbers(packets);
    auto next = d_tags.begin();
    for (int packet = 0; packet < packets; ++packet) {
        for (; next != d_tags.end() && next->packet == packet; ++next)
            if (pmt::eq(next->tag.key, key))
                d_next_number = whole_number(next->tag.value).value_or(d_next_number);
        numbers[packet] = d_next_number++;
    }
    return numbers;
}

bool is_own_tag(const gr::tag_t& tag)
{
    static const std::array keys{pmt::intern("packet_number"), pmt::intern("branch"),
                                 pmt::intern("rx_sample"), pmt::intern("freq_offset")};
    return std::ranges::count(keys, tag.key) > 0;
}

void waiting_tags::add(const gr::tag_t& tag)
{
    constexpr size_t most = 4096;
    if (is_own_tag(tag))
        return;
    push_back(tag);
    if (size() > most)
        pop_front();
}

long buffer_items(long items, int item_size)
{
    return round_up(items, getpagesize() / std::gcd(getpagesize(), item_size));
}

std::optional<int> branch_of(const gr::tag_t& tag)
{
    static const pmt::pmt_t key = pmt::intern("branch");
    const auto k = pmt::eq(tag.key, key) ? whole_number(tag.value) : std::nullopt;
    return k ? std::optional<int>(std::min<uint64_t>(*k, INT_MAX)) : std::nullopt;
}

} // namespace gr::blindrx
