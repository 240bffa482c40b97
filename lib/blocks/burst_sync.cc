#include "blocks/burst_sync.h"

#include "receiver/cell_receiver.h"
#include <gnuradio/io_signature.h>

namespace gr::blindrx
{

using sync::arrival;

namespace
{

constexpr int buffer_samples = 1 << 17;

io_signature::sptr inputs_for(int antennas)
{
    phy::check_antennas(antennas);
    return io_signature::make(antennas, antennas, sizeof(sample));
}

io_signature::sptr outputs_for(int antennas)
{
    phy::check_antennas(antennas);
    std::vector<int> sizes(antennas, sizeof(sample));
    sizes.push_back(sizeof(arrival));
    return io_signature::makev(antennas, antennas + 1, sizes);
}

} // namespace

std::shared_ptr<burst_sync> burst_sync::make(const phy::link::sptr& link, int antennas,
                                             double max_offset)
{
    return gnuradio::make_block_sptr<burst_sync>(
        [=] { return receiver::make_synchronizer(link, antennas, max_offset); }, antennas);
}

std::shared_ptr<burst_sync> burst_sync::make(const phy::lte::schedule::sptr& grants, int antennas,
                                             double max_offset)
{
    return gnuradio::make_block_sptr<burst_sync>(
        [=] { return receiver::make_synchronizer(grants, antennas, max_offset); }, antennas);
}

burst_sync::burst_sync(kernel_maker make_kernel, int antennas)
    : durable_block("burst_sync", inputs_for(antennas), outputs_for(antennas)),
      d_make_kernel(std::move(make_kernel)), d_kernel(d_make_kernel()),
      d_packet_samples(d_kernel->carrier().packet_samples()), d_antennas(antennas)
{
    set_tag_propagation_policy(TPP_DONT);
    set_output_multiple(d_packet_samples);
    // The scheduler wants as much room on the last output as on the others.
    const long items = std::max(buffer_samples, 8 * d_packet_samples);
    for (int port = 0; port <= antennas; ++port)
        set_min_output_buffer(port, buffer_items(items, sizeof(sample)));
}

bool burst_sync::start()
{
    // The blocks after this one may be new, or may have missed packets.
    if (d_next_number != 0)
        d_next_number.reset();
    return durable_block::start();
}

void burst_sync::begin_stream()
{
    d_kernel = d_make_kernel();
    d_holding = d_finished = false;
    d_tags.clear();
}

bool burst_sync::input_has_ended() const
{
    for (int port = 0; port < d_antennas; ++port)
        if (items_to_end(port) == 0)
            return true;
    return false;
}

int burst_sync::needs(int) const
{
    // A block that needs no input is still run after the input has ended.
    return d_holding || (!d_finished && input_has_ended()) ? 0 : 1;
}

void burst_sync::run(int room, const gr_vector_int& available, const gr_vector_const_void_star& in,
                     gr_vector_void_star& out)
{
    const int samples = std::ranges::min(available);
    auto tags = tags_of(0, samples);
    auto next_tag = tags.begin();

    int pushed = 0, packets = 0;
    const int most = room / d_packet_samples;
    while (packets < most) {
        if (const auto found = d_kernel->next()) {
            write(*found, packets++, out);
        } else if (pushed < samples) {
            std::array<const sample*, phy::max_antennas> antennas{};
            for (int port = 0; port < d_antennas; ++port)
                antennas[port] = static_cast<const sample*>(in[port]) + pushed;
            const int count = std::min(sync::synchronizer::push_samples, samples - pushed);
            d_kernel->push(std::span(antennas).first(d_antennas), count);
            pushed += count;
            for (; next_tag != tags.end() && next_tag->offset < uint64_t(pushed); ++next_tag) {
                next_tag->offset += taken(0);
                d_tags.add(*next_tag);
            }
        } else if (!d_finished && input_has_ended()) {
            d_kernel->finish();
            d_finished = true;
        } else {
            break;
        }
    }
    d_holding = packets == most;
    for (int port = 0; port < d_antennas; ++port)
        take(port, pushed);
    // The last output first: whoever reads both then never has a packet without its arrival.
    for (int port = std::ssize(out) - 1; port >= 0; --port)
        produce(port, port < d_antennas ? packets * d_packet_samples : packets);
}

void burst_sync::write(const arrival& found, int index, gr_vector_void_star& out)
{
    d_kernel->extract(
        found, samples_at<sample>(std::span(out).first(d_antennas), index * d_packet_samples));

    const uint64_t first = nitems_written(0) + index * d_packet_samples;
    // The timing is good to a prefix, within which a tag is taken as the next packet's first
    // sample.
    const int64_t end = found.start + d_packet_samples - d_kernel->carrier().prefix_length(0);
    for (; !d_tags.empty() && int64_t(d_tags.front().offset) < end; d_tags.pop_front())
        add_item_tag(0, first, d_tags.front().key, d_tags.front().value, d_tags.front().srcid);
    if (found.packet != d_next_number)
        add_item_tag(0, first, d_number_key, pmt::from_uint64(found.packet));
    d_next_number = found.packet + 1;
    if (std::ssize(out) > d_antennas) {
        static_cast<arrival*>(out[d_antennas])[index] = found;
    } else {
        add_item_tag(0, first, d_sample_key, pmt::from_long(found.start));
        add_item_tag(0, first, d_offset_key, pmt::from_double(found.freq_offset));
    }
}

} // namespace gr::blindrx
