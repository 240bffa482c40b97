// A base for sinks written in Python that must not miss an item when their flowgraph is unlocked.
// GNU Radio's own base for Python blocks has no call at which the waiting items could be saved.
#include "bindings.h"

#include "blocks/durable_block.h"
#include <gnuradio/io_signature.h>

namespace
{

/// Calls its Python half's `take_items` with the bytes of each port, and `started` and `stopped` if
/// it has them. If it `tells_end` it also calls `ended`, from which messages still arrive.
class durable_sink : public gr::blindrx::durable_block
{
public:
    durable_sink(const std::string& name, int item_size, int ports, bool tells_end)
        : durable_block(name, gr::io_signature::make(ports, ports, item_size),
                        gr::io_signature::make(0, 0, 0)),
          d_tells_end(tells_end)
    {
    }

    bool start() override
    {
        call("started");
        return durable_block::start();
    }

    bool stop() override
    {
        call("stopped");
        return true;
    }

private:
    void call(const char* name)
    {
        const py::gil_scoped_acquire held;
        if (const py::object method = py::getattr(py::cast(this), name, py::none());
            !method.is_none())
            method();
    }

    void run(int, const gr_vector_int& available, const gr_vector_const_void_star& in,
             gr_vector_void_star&) override
    {
        const py::gil_scoped_acquire held;
        int count = std::ranges::min(available);
        bool is_last = false;
        for (int port = 0; port < std::ssize(in); ++port)
            is_last |= items_to_end(port) == count;
        count -= d_tells_end && !is_last;
        py::list ports;
        for (const void* items : in)
            ports.append(
                array<uint8_t>(py::ssize_t{count} * input_signature()->sizeof_stream_item(0),
                               static_cast<const uint8_t*>(items)));
        py::cast(this).attr("take_items")(*ports);
        if (d_tells_end && is_last)
            call("ended");
        for (int port = 0; port < std::ssize(in); ++port)
            take(port, count);
    }

    /// GNU Radio does not run a sink whose input has ended and is empty, so one item is kept back.
    int needs(int port) const override { return 1 + (d_tells_end && !items_to_end(port)); }

    bool d_tells_end;
};

} // namespace

void bind_durable_sink(py::module& kernels)
{
    py::class_<durable_sink, gr::block, gr::basic_block, std::shared_ptr<durable_sink>>(
        kernels, "durable_sink")
        .def(py::init([](const std::string& name, int item_size, int ports, bool tells_end) {
                 return gnuradio::make_block_sptr<durable_sink>(name, item_size, ports, tells_end);
             }),
             "name"_a, "item_size"_a, "ports"_a = 1, "tells_end"_a = false);
}
