// Links, and the kernels between payloads and samples.
#include "bindings.h"

#include "fec/gold.h"
#include "fec/rate_matching.h"
#include "phy/encoder.h"
#include "phy/lte/pusch.h"
#include "phy/paper/frame.h"
#include "phy/scfdma.h"
#include "receiver/report.h"

namespace gr::blindrx::phy
{
namespace
{

/// (packets, bytes) -> (packets, layers, samples), or with `modulate` off, the symbols.
array<sample> transmit(const link& link, const array<uint8_t>& payloads,
                       const array<uint64_t>& numbers, int transmission, bool modulate)
{
    const py::ssize_t packets = numbers.size(), bytes = link.payload_bytes();
    require(payloads.size() == packets * bytes, "payloads do not fit the link");
    const int layers = link.layers();
    const int length = modulate ? link.packet_samples() : link.layer_symbols();
    array<sample> result({packets, py::ssize_t{layers}, py::ssize_t{length}});
    without_gil([&, out = result.mutable_data()] {
        encoder encoder;
        modulator modulator(link);
        std::vector<sample> scratch(layers * link.layer_symbols());
        const auto symbols = rows_of(scratch.data(), 0, layers, link.layer_symbols());
        for (py::ssize_t packet = 0; packet < packets; ++packet) {
            const auto rows = rows_of(out, packet * layers, layers, length);
            const plan planned = link.plan_of(view(numbers)[packet], {transmission, transmission});
            encoder.encode(planned, view(payloads).subspan(packet * bytes, bytes),
                           modulate ? symbols : rows);
            if (modulate)
                modulator.add(planned, symbols, rows);
        }
        modulator.flush();
    });
    return result;
}

array<sample> pilots(const link& link, uint64_t packet)
{
    const py::ssize_t count = std::ssize(link.allocation().pilot_symbols);
    array<sample> result({py::ssize_t{link.layers()}, count, py::ssize_t{link.subcarriers()}});
    for (int layer = 0; layer < link.layers(); ++layer)
        for (int index = 0; index < count; ++index)
            dsp::from_row(link.plan_of(packet).pilot(layer, index), link.subcarriers(),
                          result.mutable_data(layer, index));
    return result;
}

void bind_link_class(py::module& kernels)
{
    py::class_<paper::frame>(kernels, "paper_frame")
        .def(py::init<int, int, int, int, int, int, std::vector<int>,
                      std::shared_ptr<fec::polar_code>, int, bool, int>(),
             "fft_size"_a, "subcarriers"_a, "data_symbols"_a, "layers"_a, "bits_per_symbol"_a,
             "payload_bytes"_a, "rv"_a, "polar"_a = nullptr, "list_size"_a = 8,
             "scrambled"_a = true, "pilot_symbols"_a = 1);
    py::class_<link, std::shared_ptr<link>>(kernels, "link")
        .def(py::init(&paper::make_link), "frame"_a)
        .def(py::init([](const std::shared_ptr<lte::schedule>& standing,
                         std::vector<per_layer<int>> rv) {
                 return lte::make_link(standing, std::move(rv));
             }),
             "grants"_a.none(false), "rv"_a)
        .def_property_readonly("fft_size", &link::fft_size)
        .def_property_readonly("sample_rate", &link::sample_rate)
        .def_property_readonly("subcarriers", &link::subcarriers)
        .def_property_readonly("first_subcarrier",
                               [](const link& link) { return link.carrier().first_subcarrier; })
        .def_property_readonly("layers", &link::layers)
        .def_property_readonly("users", &link::users)
        .def_property_readonly("symbols", [](const link& link) { return link.carrier().symbols; })
        .def_property_readonly("pilot_symbols",
                               [](const link& link) { return link.allocation().pilot_symbols; })
        .def_property_readonly("data_symbols",
                               [](const link& link) { return link.allocation().data_symbols; })
        .def(
            "symbol_start",
            [](const link& link, int symbol) { return link.carrier().symbol_start(symbol); },
            "symbol"_a)
        .def(
            "prefix_length",
            [](const link& link, int symbol) { return link.carrier().prefix_length(symbol); },
            "symbol"_a)
        .def_property_readonly("layer_symbols", &link::layer_symbols)
        .def_property_readonly("packet_samples", &link::packet_samples)
        .def_property_readonly("sent_bits", &link::sent_bits)
        .def_property_readonly("transmissions", &link::transmissions)
        .def_property_readonly(
            "report_size", [](const link& link) { return receiver::report_layout(link).bytes(); })
        .def(
            "packet_size",
            [](const link::sptr& link, int antennas) {
                return packet_layout(link, antennas).bytes();
            },
            "antennas"_a, "Bytes in a packet item.")
        .def("pilots", &pilots, "packet"_a = 0, "(layers, pilot symbols, subcarriers)")
        .def(
            "block_sizes",
            [](const link& link, int user) {
                std::vector<int> sizes;
                for (const auto& block : link.code(std::clamp(user, 0, link.users() - 1)).blocks())
                    sizes.push_back(8 * block.bytes);
                return sizes;
            },
            "user"_a = 0)
        .def_property_readonly("_user_bytes",
                               [](const link& link) {
                                   std::vector<int> sizes(link.users());
                                   for (int user = 0; user < link.users(); ++user)
                                       sizes[user] = link.code(user).payload_bytes();
                                   return sizes;
                               })
        .def("_transmit", &transmit);
}

} // namespace
} // namespace gr::blindrx::phy

void bind_link(py::module& blocks, py::module& kernels)
{
    using namespace gr::blindrx;
    phy::bind_link_class(kernels);
    bind_channel(kernels);
    PYBIND11_NUMPY_DTYPE(receiver::user_report, packet, snr_db, evm, turbo_iterations, status,
                         passes, repeat, rv);
    kernels.attr("user_report_dtype") = py::dtype::of<receiver::user_report>();
    kernels.attr("max_passes") = receiver::max_passes;
    kernels.attr("max_antennas") = phy::max_antennas;
    kernels.attr("harq_processes") = phy::link::harq_processes;
    kernels.def("gold_sequence", &fec::gold_sequence, "c_init"_a, "length"_a);
    kernels.def("rate_matching", &fec::rate_matching, "block_size"_a, "filler_bits"_a,
                "sent_bits"_a, "rv"_a);
    kernels.def("dft_supports", &dsp::dft::supports, "size"_a);
    bind_receiver(kernels);
    bind_cell(blocks, kernels);
    bind_link_blocks(blocks);
}
