#include "polar.h"

#include "blocks/polar_decoder.h"
#include <gnuradio/blindrx/require.h>

using namespace gr::blindrx;

namespace
{

auto make_decoder(const py::object& code, int list_size, bool adaptive,
                  const std::string& soft_type, int backlog, int64_t offset, int64_t period,
                  const std::string& word_tag)
{
    require(offset >= 0 && period >= 0, "offset and period must be 0 or more");
    polar_stream stream{kernel_of(code), uint64_t(offset), uint64_t(period), word_tag};
    stream.start = stream.offset;
    return polar_decoder::make(stream, list_size, adaptive, soft_type, backlog);
}

} // namespace

void bind_polar_decoder(py::module& blocks)
{
    py::class_<polar_decoder, gr::block, gr::basic_block, std::shared_ptr<polar_decoder>>(
        blocks, "polar_decoder",
        "Polar decoder: soft bits in, payload bits out. The code may come on the port 'code'.")
        .def(py::init(&make_decoder), "code"_a = py::none(), "list_size"_a = 1, "adaptive"_a = true,
             "soft_type"_a = "float", "backlog"_a = 0, "offset"_a = 0, "period"_a = 0,
             "word_tag"_a = "")
        .def("words", &polar_decoder::words)
        .def("failed_words", &polar_decoder::failed_words)
        .def("dropped_items", &polar_decoder::dropped_items);
}
