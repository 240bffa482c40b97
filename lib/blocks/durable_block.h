#pragma once

#include "aligned.h"
#include <gnuradio/block.h>

#include <optional>
#include <span>

namespace gr::blindrx
{

/// A block that loses nothing when its flowgraph is locked and unlocked, or stopped and started.
///
/// GNU Radio then replaces every buffer by an empty one, which would cut a packet in two and shift
/// all later ones. So this saves what waits on the inputs, and offers it again first.
class durable_block : public gr::block
{
public:
    bool check_topology(int inputs, int outputs) override;
    bool start() override;
    void forecast(int room, gr_vector_int& required) final;
    int general_work(int room, gr_vector_int& available, gr_vector_const_void_star& items,
                     gr_vector_void_star& out) final;

protected:
    using gr::block::block;

    /// Items that `run` needs on a port.
    virtual int needs(int /*port*/) const { return 1; }
    /// Items that it would rather get at once. Saved ones are topped up to this number.
    virtual int prefers(int port) const { return needs(port); }
    /// As `general_work`, but it calls `take` in place of `consume`, and always `produce`.
    virtual void run(int room, const gr_vector_int& available, const gr_vector_const_void_star& in,
                     gr_vector_void_star& out) = 0;
    /// The input had ended, and the flowgraph is run again: what comes is another stream.
    virtual void begin_stream() {}

    /// The last thing that `run` does with a port.
    void take(int port, int count);
    /// Items taken from the port in this stream.
    uint64_t taken(int port) const { return d_ports[port].taken; }
    /// Those of the next `count` items, in order. Their offsets count from the first of these.
    std::vector<gr::tag_t> tags_of(int port, int count);
    /// The items left on a port whose writer is done, or nothing while it is not.
    std::optional<int> items_to_end(int port) const;

private:
    struct saved_input {
        aligned_vector<char> bytes;
        int count = 0;
        /// With offsets as `taken` counts.
        std::vector<gr::tag_t> tags;
        uint64_t taken = 0;
        /// The block that writes to the port.
        long writer = -1;
    };

    void save(int port, int count);

    std::vector<saved_input> d_ports;
    bool d_has_ended = false;
};

} // namespace gr::blindrx
