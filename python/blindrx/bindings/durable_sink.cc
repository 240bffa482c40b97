// A base for sinks written in Python that must not miss an item when their flowgraph is unlocked.
// GNU Radio's own base for Python blocks has no call at which the waiting items could be saved.
#include "bindings.h"

#include <gnuradio/blindrx/blocks/durable_block.h>
#include <gnuradio/io_signature.h>

namespace
{

/// Calls its Python half's `take_items`, with the bytes of each port, and `started`, `stopped` and
/// `ended` if it has them. Messages sent from `ended` still arrive.
class durable_sink : public gr::blindrx::durable_block
{
public:
    durable_sink(const std::string& name, int item_size, int ports)
        : durable_block(name, gr::io_signature::make(ports, ports, item_size),
                        gr::io_signature::make(0, 0, 0))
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
        const int count = std::ranges::min(available);
        py::list ports;
        for (const void* items : in)
            ports.append(
                array<uint8_t>(py::ssize_t{count} * input_signature()->sizeof_stream_item(0),
                               static_cast<const uint8_t*>(items)));
        if (count > 0)
            py::cast(this).attr("take_items")(*ports);
        else if (needs(0) == 0) {
            d_has_ended = true;
            call("ended");
        }
        for (int port = 0; port < std::ssize(in); ++port)
            take(port, count);
    }

    /// A block that needs no input is run once more after the input has ended.
    int needs(int) const override
    {
        for (int port = 0; !d_has_ended && port < input_signature()->min_streams(); ++port)
            if (items_to_end(port) == 0)
                return 0;
        return 1;
    }

    void begin_stream() override { d_has_ended = false; }

    bool d_has_ended = false;
};

} // namespace

void bind_durable_sink(py::module& kernels)
{
    py::class_<durable_sink, gr::block, gr::basic_block, std::shared_ptr<durable_sink>>(
        kernels, "durable_sink")
        .def(py::init([](const std::string& name, int item_size, int ports) {
                 return gnuradio::make_block_sptr<durable_sink>(name, item_size, ports);
             }),
             "name"_a, "item_size"_a, "ports"_a = 1);
}
