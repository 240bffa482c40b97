#include <gnuradio/blindrx/blocks/burst_sync.h>

#include <gnuradio/blindrx/blocks/packet_block.h>
#include <gnuradio/block_detail.h>
#include <gnuradio/buffer_reader.h>
#include <gnuradio/io_signature.h>

namespace gr::blindrx
{

using waveform::arrival, waveform::sample;

namespace
{

/// Samples given to the kernel at a time: few enough to stay in the cache.
constexpr int push_samples = 4096;
constexpr int buffer_samples = 1 << 17;

io_signature::sptr outputs_for(int antennas)
{
    std::vector<int> sizes(antennas, sizeof(sample));
    sizes.push_back(sizeof(arrival));
    return io_signature::makev(antennas, antennas + 1, sizes);
}

} // namespace

std::shared_ptr<burst_sync> burst_sync::make(const waveform::link::sptr& link, int antennas,
                                             double max_offset)
{
    auto kernel = waveform::synchronizer::make(link, antennas, max_offset);
    return gnuradio::make_block_sptr<burst_sync>(std::move(kernel), link->packet_samples(),
                                                 antennas);
}

burst_sync::burst_sync(std::unique_ptr<waveform::synchronizer> kernel, int packet_samples,
                       int antennas)
    : block("burst_sync", io_signature::make(antennas, antennas, sizeof(sample)),
            outputs_for(antennas)),
      d_kernel(std::move(kernel)), d_packet_samples(packet_samples), d_antennas(antennas)
{
    set_tag_propagation_policy(TPP_DONT);
    set_output_multiple(packet_samples);
    // The scheduler wants as much room on the last output as on the others.
    const long items = std::max(buffer_samples, 8 * packet_samples);
    for (int port = 0; port <= antennas; ++port)
        set_min_output_buffer(port, buffer_items(items, sizeof(sample)));
}

bool burst_sync::input_has_ended() const
{
    for (int port = 0; port < d_antennas; ++port) {
        const auto reader = detail()->input(port);
        const gr::thread::scoped_lock lock(*reader->mutex());
        if (reader->done() && reader->items_available() == 0)
            return true;
    }
    return false;
}

void burst_sync::forecast(int, gr_vector_int& required)
{
    // Asking for nothing earns one more call at the end of the input, for the last packet.
    const bool has_work = d_holding || (!d_finished && input_has_ended());
    std::ranges::fill(required, has_work ? 0 : 1);
}

int burst_sync::general_work(int room, gr_vector_int& available, gr_vector_const_void_star& in,
                             gr_vector_void_star& out)
{
    const int samples = std::ranges::min(available);
    int taken = 0, packets = 0;
    const int most = room / d_packet_samples;
    while (packets < most) {
        if (const auto found = d_kernel->next()) {
            write(*found, packets++, out);
        } else if (taken < samples) {
            std::array<const sample*, waveform::max_antennas> antennas{};
            for (int port = 0; port < d_antennas; ++port)
                antennas[port] = static_cast<const sample*>(in[port]) + taken;
            const int count = std::min(push_samples, samples - taken);
            d_kernel->push(std::span(antennas).first(d_antennas), count);
            taken += count;
        } else if (!d_finished && input_has_ended()) {
            d_kernel->finish();
            d_finished = true;
        } else {
            break;
        }
    }
    d_holding = packets == most;
    consume_each(taken);
    // The last output first: whoever reads both then never has a packet without its arrival.
    for (int port = std::ssize(out) - 1; port >= 0; --port)
        produce(port, port < d_antennas ? packets * d_packet_samples : packets);
    return WORK_CALLED_PRODUCE;
}

void burst_sync::write(const arrival& found, int index, gr_vector_void_star& out)
{
    for (int port = 0; port < d_antennas; ++port)
        d_kernel->extract(found, port, static_cast<sample*>(out[port]) + index * d_packet_samples);

    const uint64_t first = nitems_written(0) + index * d_packet_samples;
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
