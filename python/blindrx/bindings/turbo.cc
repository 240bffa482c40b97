#include "bindings.h"

#include "blocks/turbo_decoder.h"
#include "blocks/turbo_encoder.h"
#include <gnuradio/blindrx/require.h>

#include <numeric>

namespace
{

namespace blindrx = gr::blindrx;
using blindrx::require;
using blindrx::fec::turbo_codec;
using shape = std::vector<py::ssize_t>;

shape shape_of(const py::array& values, py::ssize_t dropped_axes,
               std::initializer_list<py::ssize_t> new_axes = {})
{
    shape result;
    result.reserve(values.ndim() + new_axes.size());
    result.assign(values.shape(), values.shape() + values.ndim() - dropped_axes);
    result.insert(result.end(), new_axes);
    return result;
}

/// How many of the last axes of `soft` make one block.
int block_axes(const turbo_codec& codec, const py::array& soft)
{
    const py::ssize_t axes = soft.ndim(), last = axes > 0 ? soft.shape(axes - 1) : 0;
    if (axes >= 2 && soft.shape(axes - 2) == 3 && 3 * last == codec.coded_size())
        return 2;
    if (last != codec.coded_size())
        require(false, "soft must have shape (..., 3, ", codec.coded_size() / 3, ") or (..., ",
                codec.coded_size(), "), not ", py::str(soft.attr("shape")));
    return 1;
}

array<uint8_t> encode(turbo_codec& codec, const array<uint8_t>& bits)
{
    if (bits.ndim() == 0 || bits.shape(bits.ndim() - 1) != codec.payload_size())
        require(false, "bits must have shape (..., ", codec.payload_size(), "), not ",
                py::str(bits.attr("shape")));
    array<uint8_t> coded(shape_of(bits, 1, {3, codec.coded_size() / 3}));
    without_gil([&, in = view(bits), out = mutable_view(coded)] {
        require(std::accumulate(in.begin(), in.end(), uint8_t{0}, std::bit_or<uint8_t>()) <= 1,
                "bits must be 0 or 1");
        codec.encode(in, out);
    });
    return coded;
}

/// The payloads, and if `checked` also each block's CRC result and iterations.
template <class Soft>
py::object decode(turbo_codec& codec, const array<Soft>& soft, int iterations, bool checked)
{
    const int axes = block_axes(codec, soft);
    array<uint8_t> payloads(shape_of(soft, axes, {codec.payload_size()}));
    std::vector<turbo_codec::outcome> outcomes(checked ? soft.size() / codec.coded_size() : 0);
    without_gil([&, in = view(soft), out = mutable_view(payloads)] {
        codec.decode(in, iterations, out, outcomes);
    });
    if (!checked)
        return payloads;
    array<bool> crc_ok(shape_of(soft, axes));
    array<int> used(shape_of(soft, axes));
    for (size_t i = 0; i < outcomes.size(); ++i) {
        crc_ok.mutable_data()[i] = outcomes[i].crc_ok;
        used.mutable_data()[i] = outcomes[i].iterations;
    }
    return py::make_tuple(payloads, crc_ok, used);
}

/// Calls the kernel once for each block, as a C++ program with one block at hand does.
array<uint8_t> decode_singly(turbo_codec& codec, const array<int8_t>& soft, int iterations)
{
    const size_t size = codec.coded_size(), bits = codec.payload_size();
    array<uint8_t> payloads(shape_of(soft, block_axes(codec, soft), {codec.payload_size()}));
    without_gil([&, in = view(soft), out = mutable_view(payloads)] {
        for (size_t i = 0; i < in.size() / size; ++i)
            codec.decode(in.subspan(i * size, size), iterations, out.subspan(i * bits, bits));
    });
    return payloads;
}

/// All that a `turbo_job` offers. `state` is empty, or is updated in place.
py::dict decode_jobs(turbo_codec& codec, const array<float>& soft, int iterations,
                     const blindrx::fec::crc* stop, int crc_span, array<int8_t> state)
{
    const int axes = block_axes(codec, soft);
    const size_t size = codec.coded_size(), bytes = (size / 3 - 4) / 8;
    std::vector<blindrx::fec::turbo_job> jobs(soft.size() / size);
    const size_t state_size = state.size() > 0 ? codec.decoder().state_size() : 0;
    require(size_t(state.size()) == jobs.size() * state_size, "state does not fit soft");
    array<uint8_t> packed(shape_of(soft, axes, {py::ssize_t(bytes)}));
    array<int8_t> posterior(shape_of(soft, 0));
    std::ranges::fill(mutable_view(posterior), 0);
    for (size_t i = 0; i < jobs.size(); ++i)
        jobs[i] = {view(soft).subspan(i * size, size),
                   mutable_view(packed).subspan(i * bytes, bytes),
                   mutable_view(state).subspan(i * state_size, state_size),
                   mutable_view(posterior).subspan(i * size, size)};
    without_gil([&] { codec.decoder().decode(jobs, {iterations, stop, crc_span}); });

    array<float> llrs(shape_of(soft, 0));
    array<bool> crc_ok(shape_of(soft, axes));
    for (size_t i = 0; i < jobs.size(); ++i) {
        std::ranges::transform(jobs[i].posterior, llrs.mutable_data() + i * size,
                               [step = jobs[i].llr_step](int8_t llr) { return step * llr; });
        crc_ok.mutable_data()[i] = jobs[i].crc_ok;
    }
    return py::dict("bytes"_a = packed, "posterior"_a = llrs, "crc_ok"_a = crc_ok);
}

void bind_codec(py::module& kernels)
{
    py::class_<turbo_codec>(kernels, "turbo_codec")
        .def(py::init<int, const std::string&>(), "block_size"_a, "crc"_a = "")
        .def_static("block_sizes",
                    [] {
                        const auto sizes = blindrx::fec::turbo_code::block_sizes();
                        return std::vector(sizes.begin(), sizes.end());
                    })
        .def_property_readonly("payload_size", &turbo_codec::payload_size)
        .def_property_readonly("state_size",
                               [](turbo_codec& codec) { return codec.decoder().state_size(); })
        .def("encode", &encode)
        .def("decode_float", &decode<float>)
        .def("decode_int8", &decode<int8_t>)
        .def("decode_singly", &decode_singly, "soft"_a, "iterations"_a)
        .def("decode_jobs", &decode_jobs, "soft"_a, "iterations"_a, "stop"_a = nullptr,
             "crc_span"_a = 1, "state"_a = py::tuple());
}

template <class Block>
using block_class = py::class_<Block, gr::block, gr::basic_block, std::shared_ptr<Block>>;

/// gr-fec's types are needed only by those who ask for its objects.
struct with_gr_fec {
    with_gr_fec() { py::module::import("gnuradio.fec"); }
};

} // namespace

void bind_turbo(py::module& blocks, py::module& kernels)
{
    bind_codec(kernels);
    block_class<blindrx::turbo_encoder>(blocks, "turbo_encoder",
                                        "LTE turbo encoder: bits in, 3 (K + 4) bits a block out.")
        .def(py::init(&blindrx::turbo_encoder::make), "block_size"_a, "crc"_a = "");
    block_class<blindrx::turbo_decoder>(
        blocks, "turbo_decoder", "LTE turbo decoder: 3 (K + 4) soft bits a block in, bits out.")
        .def(py::init(&blindrx::turbo_decoder::make), "block_size"_a, "iterations"_a = 6,
             "crc"_a = "", "soft_type"_a = "float");
    blocks.def("turbo_fec_encoder", &blindrx::turbo_fec_encoder, "block_size"_a, "crc"_a = "",
               py::call_guard<with_gr_fec>(), "An LTE turbo encoder object for gr-fec's blocks.");
    blocks.def("turbo_fec_decoder", &blindrx::turbo_fec_decoder, "block_size"_a, "iterations"_a = 6,
               "crc"_a = "", py::call_guard<with_gr_fec>(),
               "An LTE turbo decoder object for gr-fec's blocks.");
}
