// A base for sinks written in Python that must not miss an item when their flowgraph is unlocked.
// GNU Radio's own base for Python blocks has no call at which the waiting items could be saved.
#include "bindings.h"

#include <gnuradio/blindrx/blocks/durable_block.h>
#include <gnuradio/io_signature.h>

namespace
{

/// Calls its Python half's `take_items`, and `started` and `stopped` if it has them.
class durable_sink : public gr::blindrx::durable_block
{
public:
    durable_sink(const std::string& name, int item_size)
        : durable_block(name, gr::io_signature::make(1, 1, item_size),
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
        const array<uint8_t> items(py::ssize_t{available[0]} *
                                       input_signature()->sizeof_stream_item(0),
                                   static_cast<const uint8_t*>(in[0]));
        py::cast(this).attr("take_items")(items);
        take(0, available[0]);
    }
};

} // namespace

void bind_durable_sink(py::module& kernels)
{
    py::class_<durable_sink, gr::block, gr::basic_block, std::shared_ptr<durable_sink>>(
        kernels, "durable_sink")
        .def(py::init([](const std::string& name, int item_size) {
                 return gnuradio::make_block_sptr<durable_sink>(name, item_size);
             }),
             "name"_a, "item_size"_a);
}
