#pragma once

#include "blocks/durable_block.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <span>

namespace gr::blindrx
{

/// A block whose streams all advance by whole packets.
///
/// It works on as many packets as are waiting and never waits for more. Its buffers, and those
/// before it, hold two batches. A tag anywhere in a packet moves to the packet's first item on each
/// output. Items that end a stream short of a whole packet give no output, unless its port `pads`.
class packet_block : public durable_block
{
public:
    struct port {
        int item_size;
        /// For each packet.
        int items = 1;
        bool optional = false;
        /// The antennas of a USRP carry the same tags, which must not come out twice.
        bool passes_tags = true;
        /// For a block's only input: zeros complete the stream's last packet.
        bool pads = false;
    };

protected:
    packet_block(const std::string& name, std::vector<port> inputs, std::vector<port> outputs,
                 int batch);

    /// One port for each layer or antenna.
    static std::vector<port> sample_ports(int count, int items);

    /// At most a batch. Unconnected optional ports are missing from the end of `in` and `out`.
    virtual void process(int packets, const gr_vector_const_void_star& in,
                         const gr_vector_void_star& out) = 0;

    struct packet_tag {
        /// Among those given to `process`.
        int packet;
        gr::tag_t tag;
    };
    /// In the order of their packets.
    const std::vector<packet_tag>& tags() const { return d_tags; }

    /// For each packet given to `process`: the value of its `packet_number` tag, or else one more
    /// than the number of the packet before.
    std::vector<uint64_t> packet_numbers(int packets);

    void begin_stream() override { d_next_number = 0; }

    /// Packets that wait on every input, those given to `process` included.
    int waiting() const { return d_waiting; }

private:
    int needs(int port) const override;
    void run(int room, const gr_vector_int& available, const gr_vector_const_void_star& in,
             gr_vector_void_star& out) override;
    void collect_tags(int inputs, int packets);

    std::vector<port> d_inputs, d_outputs;
    int d_batch, d_waiting = 0;
    uint64_t d_next_number = 0;
    std::vector<packet_tag> d_tags;
};

/// Whether it is one of the tags that describe a single packet, and mean nothing on another.
bool is_own_tag(const gr::tag_t& tag);

/// Other blocks' tags that wait for a packet to leave with. Only the latest few thousand stay.
struct waiting_tags : std::deque<gr::tag_t> {
    void add(const gr::tag_t& tag);
};

/// Items for a buffer that holds `items` or more and that GNU Radio need not round up.
long buffer_items(long items, int item_size);

/// Each port's samples from `offset` on.
template <class Sample, class Ports>
std::vector<Sample*> samples_at(const Ports& ports, size_t offset)
{
    std::vector<Sample*> pointers;
    pointers.reserve(ports.size());
    for (auto* port : ports)
        pointers.push_back(static_cast<Sample*>(port) + offset);
    return pointers;
}

/// The k of a valid `branch` tag.
std::optional<int> branch_of(const gr::tag_t& tag);

} // namespace gr::blindrx
