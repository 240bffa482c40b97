#include "blocks/durable_block.h"

#include <gnuradio/block_detail.h>
#include <gnuradio/buffer.h>
#include <gnuradio/buffer_reader.h>

namespace gr::blindrx
{

/// GNU Radio calls this before each start, while the old buffers are still there.
bool durable_block::check_topology(int, int outputs)
{
    d_has_ended |= detail() && detail()->done();
    // A run leaves each buffer's size behind as its maximum, and the next then ignores the minimum.
    for (int port = 0; detail() && port < std::min(outputs, detail()->noutputs()); ++port)
        set_max_output_buffer(port, -1);
    for (int port = 0; detail() && port < std::min<int>(detail()->ninputs(), d_ports.size());
         ++port) {
        save(port, detail()->input(port)->items_available());
    }
    return true;
}

bool durable_block::start()
{
    d_ports.resize(detail()->ninputs());
    for (int port = 0; port < std::ssize(d_ports); ++port) {
        // Items from another writer would shift the new one's packets.
        const long writer = detail()->input(port)->buffer()->link()->unique_id();
        auto& own = d_ports[port];
        if (d_has_ended || writer != own.writer)
            own = {{}, 0, {}, d_has_ended ? 0 : own.taken, writer};
    }
    if (d_has_ended)
        begin_stream();
    d_has_ended = false;
    return block::start();
}

/// Moves items from the port's buffer to the end of the saved ones.
void durable_block::save(int port, int count)
{
    auto& own = d_ports[port];
    std::vector<gr::tag_t> tags;
    get_tags_in_window(tags, port, 0, count);
    for (auto& tag : tags) {
        tag.offset += own.taken + own.count - nitems_read(port);
        own.tags.push_back(tag);
    }
    const auto* first = static_cast<const char*>(detail()->input(port)->read_pointer());
    own.bytes.insert(own.bytes.end(), first,
                     first + size_t(count) * input_signature()->sizeof_stream_item(port));
    own.count += count;
    consume(port, count);
}

void durable_block::forecast(int, gr_vector_int& required)
{
    for (int port = 0; port < std::ssize(required); ++port)
        required[port] =
            std::max(0, needs(port) - (port < std::ssize(d_ports) ? d_ports[port].count : 0));
}

int durable_block::general_work(int room, gr_vector_int& available,
                                gr_vector_const_void_star& items, gr_vector_void_star& out)
{
    for (int port = 0; port < std::ssize(d_ports); ++port)
        if (auto& own = d_ports[port]; own.count > 0) {
            save(port, std::clamp(prefers(port) - own.count, 0, available[port]));
            available[port] = own.count;
            items[port] = own.bytes.data();
        }
    run(room, available, items, out);
    return WORK_CALLED_PRODUCE;
}

void durable_block::take(int port, int count)
{
    auto& own = d_ports[port];
    own.taken += count;
    if (own.count == 0)
        return consume(port, count);
    own.bytes.erase(own.bytes.begin(), own.bytes.begin() + own.bytes.size() / own.count * count);
    own.count -= count;
    std::erase_if(own.tags, [&](const auto& tag) { return tag.offset < own.taken; });
}

std::vector<gr::tag_t> durable_block::tags_of(int port, int count)
{
    const auto& own = d_ports[port];
    std::vector<gr::tag_t> tags = own.tags;
    if (own.count == 0)
        get_tags_in_window(tags, port, 0, count);
    for (auto& tag : tags)
        tag.offset -= own.count ? own.taken : nitems_read(port);
    std::erase_if(tags, [&](const auto& tag) { return tag.offset >= uint64_t(count); });
    std::ranges::stable_sort(tags, {}, &gr::tag_t::offset);
    return tags;
}

std::optional<int> durable_block::items_to_end(int port) const
{
    if (port >= std::ssize(d_ports) || !detail())
        return {};
    const auto input = detail()->input(port);
    const gr::thread::scoped_lock lock(*input->mutex());
    if (!input->done())
        return {};
    return input->items_available() + d_ports[port].count;
}

} // namespace gr::blindrx
