#include "bindings.h"

#include <gnuradio/blindrx/fec/crc.h>
#include <gnuradio/blindrx/vector_target.h>

using namespace gr::blindrx;

namespace
{

void bind_crc(py::module& kernels)
{
    py::class_<fec::crc>(kernels, "crc")
        .def_static("named", &fec::crc::named, "name"_a, py::return_value_policy::reference)
        .def_static("names", &fec::crc::names)
        .def_property_readonly("width", &fec::crc::width)
        .def_property_readonly("polynomial", &fec::crc::polynomial)
        .def(
            "of_bits",
            [](const fec::crc& crc, const array<uint8_t>& bits) { return crc.of_bits(view(bits)); },
            "bits"_a)
        .def(
            "of_bytes",
            [](const fec::crc& crc, const array<uint8_t>& bytes) {
                return crc.of_bytes(view(bytes));
            },
            "bytes"_a);
}

} // namespace

PYBIND11_MODULE(blindrx_python, blocks)
{
    py::module::import("gnuradio.gr");
    auto kernels = blocks.def_submodule("kernels", "The signal processing, without flowgraphs.");

    blocks.def("vector_targets", &vector_targets, "Instruction sets of this machine, best first.");
    blocks.def("vector_target", &vector_target, "The instruction set in use.");
    blocks.def("use_vector_target", &use_vector_target, "name"_a,
               "Select an instruction set for codes, links and blocks made from now on.");

    bind_crc(kernels);
    bind_turbo(blocks, kernels);
    bind_polar(blocks, kernels);
    bind_recognition(blocks, kernels);
    bind_offset_scan(kernels);
    bind_link(blocks, kernels);
    bind_radio(blocks, kernels);
    bind_python_block(kernels);
}
