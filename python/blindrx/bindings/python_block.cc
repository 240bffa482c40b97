// The C++ half of python_block.Block. GNU Radio's own base for Python blocks has no call at which
// the items that wait at an unlock could be saved.
#include "bindings.h"

#include "blocks/durable_block.h"
#include <gnuradio/io_signature.h>

#include <atomic>
#include <chrono>
#include <cmath>

namespace
{

/// A block that waits for input is asked this often whether its deadline has come.
constexpr unsigned poll_ms = 10;

double now()
{
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
}

gr::io_signature::sptr signature(int least, const std::vector<int>& item_sizes)
{
    return item_sizes.empty() ? gr::io_signature::make(0, 0, 0)
                              : gr::io_signature::makev(least, item_sizes.size(), item_sizes);
}

class python_block : public gr::blindrx::durable_block
{
public:
    python_block(const std::string& name, const std::vector<int>& inputs,
                 const std::vector<int>& outputs, int least_outputs, bool tells_end)
        : durable_block(name, signature(inputs.size(), inputs), signature(least_outputs, outputs)),
          d_tells_end(tells_end)
    {
        set_tag_propagation_policy(TPP_DONT);
        set_blkd_input_timer_value(poll_ms);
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

    void ask_for(int least, int batch, std::optional<double> seconds)
    {
        d_deadline = seconds ? now() + *seconds : INFINITY;
        d_least = least;
        d_batch = batch;
    }

    void tag(int port, const std::string& key, const pmt::pmt_t& value)
    {
        add_item_tag(port, nitems_written(port), pmt::intern(key), value);
    }

private:
    void call(const char* method)
    {
        const py::gil_scoped_acquire held;
        py::cast(this).attr(method)();
    }

    /// Each port's bytes, not copied.
    template <class Ports>
    py::list views(const Ports& ports, int count, const gr::io_signature& sizes)
    {
        py::list arrays;
        for (int port = 0; port < std::ssize(ports); ++port)
            arrays.append(array<uint8_t>(py::ssize_t{count} * sizes.sizeof_stream_item(port),
                                         static_cast<const uint8_t*>(ports[port]), py::cast(this)));
        return arrays;
    }

    void run(int room, const gr_vector_int& available, const gr_vector_const_void_star& in,
             gr_vector_void_star& out) override
    {
        const py::gil_scoped_acquire held;
        int count = std::ranges::min(available);
        bool is_last = false;
        for (int port = 0; port < std::ssize(in); ++port)
            is_last |= items_to_end(port) == count;
        count -= d_tells_end && !is_last;
        const auto [used, written] = py::cast(this)
                                         .attr("process")(views(in, count, *input_signature()),
                                                          views(out, room, *output_signature()))
                                         .cast<std::pair<int, int>>();
        if (d_tells_end && is_last)
            call("ended");
        for (int port = 0; port < std::ssize(in); ++port)
            take(port, used);
        for (int port = 0; port < std::ssize(out); ++port)
            produce(port, written);
    }

    /// GNU Radio does not run a sink whose input has ended and is empty, so one item is kept back.
    int needs(int port) const override
    {
        if (std::isfinite(d_deadline.load()) && (now() >= d_deadline || items_to_end(port)))
            return 0;
        return d_least + (d_tells_end && !items_to_end(port));
    }
    int prefers(int port) const override { return std::max<int>(needs(port), d_batch); }

    bool d_tells_end;
    std::atomic<int> d_least = 1, d_batch = 1;
    std::atomic<double> d_deadline = INFINITY;
};

} // namespace

void bind_python_block(py::module& kernels)
{
    py::class_<python_block, gr::block, gr::basic_block, std::shared_ptr<python_block>>(
        kernels, "python_block")
        .def(py::init(
            &gnuradio::make_block_sptr<python_block, const std::string&, const std::vector<int>&,
                                       const std::vector<int>&, int, bool>))
        .def("ask_for", &python_block::ask_for, "least"_a, "batch"_a, "seconds"_a = py::none())
        .def("tag", &python_block::tag, "port"_a, "key"_a, "value"_a);
}
