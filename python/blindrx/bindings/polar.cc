#include "bindings.h"

#include <gnuradio/blindrx/fec/polar_decoder.h>

using namespace gr::blindrx;

namespace
{

array<uint8_t> encode(const fec::polar_code& code, const array<uint8_t>& payloads)
{
    array<uint8_t> words({payloads.size() / code.payload_bits(), py::ssize_t{code.length()}});
    const auto out = mutable_view(words);
    without_gil([&] { code.encode(view(payloads), out); });
    return words;
}

template <class Soft>
py::tuple decode(fec::polar_decoder& decoder, const array<Soft>& soft)
{
    const py::ssize_t count = soft.size() / decoder.code().length();
    array<uint8_t> payloads({count, py::ssize_t{decoder.code().payload_bits()}});
    array<bool> crc_ok(count);
    const auto out = mutable_view(payloads);
    const std::span verdicts(reinterpret_cast<uint8_t*>(crc_ok.mutable_data()), count);
    without_gil([&] { decoder.decode(view(soft), out, verdicts); });
    return py::make_tuple(payloads, crc_ok);
}

void bind_kernels(py::module& kernels)
{
    using fec::polar_code;
    py::class_<polar_code, std::shared_ptr<polar_code>>(kernels, "polar_code")
        .def(py::init<int, std::vector<int>, bool, std::vector<uint8_t>, bool, std::string>(),
             "length"_a, "info_positions"_a, "bit_reversed"_a = false,
             "frozen_values"_a = std::vector<uint8_t>(), "systematic"_a = false, "crc"_a = "")
        .def_property_readonly("length", &polar_code::length)
        .def_property_readonly("payload_bits", &polar_code::payload_bits)
        .def("encode", &encode, "payloads"_a);

    py::class_<fec::polar_decoder>(kernels, "polar_decoder")
        .def(py::init<std::shared_ptr<polar_code>, int, bool>(), "code"_a, "list_size"_a = 1,
             "adaptive"_a = true)
        .def("decode_float", &decode<float>, "soft"_a)
        .def("decode_int8", &decode<int8_t>, "soft"_a);
}

} // namespace

void bind_polar(py::module&, py::module& kernels)
{
    bind_kernels(kernels);
}
