#include "polar.h"

#include "blocks/polar_decoder.h"
#include "blocks/polar_encoder.h"
#include <gnuradio/blindrx/require.h>

using namespace gr::blindrx;

namespace
{

using shape = std::vector<py::ssize_t>;

/// The shape of `words` without its last axis, which must have `size` entries.
shape batch_of(const py::array& words, int size, const char* name)
{
    if (words.ndim() == 0 || words.shape(words.ndim() - 1) != size)
        require(false, name, " must have shape (..., ", size, "), not ",
                py::str(words.attr("shape")));
    return {words.shape(), words.shape() + words.ndim() - 1};
}

array<uint8_t> new_words(shape batch, int size)
{
    batch.push_back(size);
    return array<uint8_t>(std::move(batch));
}

array<uint8_t> encode(const fec::polar_code& code, const array<uint8_t>& payloads)
{
    auto words = new_words(batch_of(payloads, code.payload_bits(), "bits"), code.sent_bits());
    without_gil([&, out = mutable_view(words)] { code.encode(view(payloads), out); });
    return words;
}

/// `crc_ok` is None, or a boolean array with one entry for each word.
template <class Soft>
array<uint8_t> decode(fec::polar_decoder& decoder, const array<Soft>& soft,
                      std::optional<py::array_t<bool, py::array::c_style>> crc_ok)
{
    const fec::polar_code& code = decoder.code();
    auto payloads = new_words(batch_of(soft, code.sent_bits(), "soft"), code.payload_bits());
    std::span<uint8_t> verdicts;
    if (crc_ok)
        verdicts = {reinterpret_cast<uint8_t*>(crc_ok->mutable_data()), size_t(crc_ok->size())};
    without_gil([&, out = mutable_view(payloads)] { decoder.decode(view(soft), out, verdicts); });
    return payloads;
}

/// Calls the kernel once for each word, as a C++ program with one word at hand does.
array<uint8_t> decode_singly(fec::polar_decoder& decoder, const array<int8_t>& soft)
{
    const size_t length = decoder.code().sent_bits(), bits = decoder.code().payload_bits();
    auto payloads = new_words(batch_of(soft, length, "soft"), bits);
    without_gil([&, in = view(soft), out = mutable_view(payloads)] {
        for (size_t word = 0; word < in.size() / length; ++word)
            decoder.decode(in.subspan(word * length, length), out.subspan(word * bits, bits));
    });
    return payloads;
}

void bind_kernels(py::module& kernels)
{
    using fec::polar_chain, fec::polar_code;
    using indices = std::vector<int>;
    py::class_<polar_chain>(kernels, "polar_chain")
        .def(py::init<int, int, uint32_t, bool, indices, indices, indices, indices,
                      std::vector<uint8_t>>(),
             "filler_bits"_a, "segments"_a, "crc_mask"_a, "crc_reflected"_a, "interleaver"_a,
             "parity_positions"_a, "sources"_a, "shortened"_a, "scrambler"_a);
    py::class_<polar_code, std::shared_ptr<polar_code>>(kernels, "polar_code")
        .def(py::init<int, std::vector<int>, bool, std::vector<uint8_t>, bool, std::string,
                      polar_chain>(),
             "length"_a, "info_positions"_a, "bit_reversed"_a = false,
             "frozen_values"_a = std::vector<uint8_t>(), "systematic"_a = false, "crc"_a = "",
             "chain"_a = polar_chain())
        .def_property_readonly("length", &polar_code::length)
        .def_property_readonly("payload_bits", &polar_code::payload_bits)
        .def("encode", &encode, "payloads"_a);

    py::class_<fec::polar_decoder>(kernels, "polar_decoder")
        .def(py::init<std::shared_ptr<polar_code>, int, bool>(), "code"_a, "list_size"_a = 1,
             "adaptive"_a = true)
        .def("decode_float", &decode<float>, "soft"_a, "crc_ok"_a.noconvert() = py::none())
        .def("decode_int8", &decode<int8_t>, "soft"_a, "crc_ok"_a.noconvert() = py::none())
        .def("decode_singly", &decode_singly, "soft"_a);
}

void bind_blocks(py::module& blocks)
{
    py::class_<polar_encoder, gr::block, gr::basic_block, std::shared_ptr<polar_encoder>>(
        blocks, "polar_encoder", "Polar encoder: payload bits in, codewords out.")
        .def(py::init([](const py::object& code) { return polar_encoder::make(kernel_of(code)); }),
             "code"_a);
    bind_polar_decoder(blocks);
}

void bind_fec_objects(py::module& blocks)
{
    blocks.def(
        "polar_fec_encoder",
        [](const py::object& code) {
            py::module::import("gnuradio.fec");
            return polar_fec_encoder(kernel_of(code));
        },
        "code"_a, "A polar encoder object for gr-fec's blocks.");
    blocks.def(
        "polar_fec_decoder",
        [](const py::object& code, int list_size, bool adaptive) {
            py::module::import("gnuradio.fec");
            return polar_fec_decoder(kernel_of(code), list_size, adaptive);
        },
        "code"_a, "list_size"_a = 1, "adaptive"_a = true,
        "A polar decoder object for gr-fec's blocks.");
}

} // namespace

std::shared_ptr<const fec::polar_code> kernel_of(const py::object& code)
{
    if (code.is_none())
        return nullptr;
    const py::object kernel = py::getattr(code, "kernel", code);
    require(py::isinstance<fec::polar_code>(kernel), "code must be a PolarCode, not ",
            py::str(py::type::of(code)));
    return kernel.cast<std::shared_ptr<fec::polar_code>>();
}

void bind_polar(py::module& blocks, py::module& kernels)
{
    bind_kernels(kernels);
    bind_blocks(blocks);
    bind_fec_objects(blocks);
}
