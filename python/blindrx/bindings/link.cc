// Links, and the kernels between payloads and samples.
#include "bindings.h"

#include <gnuradio/blindrx/fec/gold.h>
#include <gnuradio/blindrx/fec/rate_matching.h>
#include <gnuradio/blindrx/receiver/report.h>
#include <gnuradio/blindrx/waveform/encoder.h>
#include <gnuradio/blindrx/waveform/fading.h>
#include <gnuradio/blindrx/waveform/scfdma.h>

namespace gr::blindrx::waveform
{
namespace
{

rows to_rows(const array<sample>& matrix)
{
    rows result(matrix.shape(0), matrix.shape(1));
    for (int row = 0; row < result.count(); ++row)
        to_row(matrix.data(row), result.length(), result[row]);
    return result;
}

delay_model make_delay_model(const array<sample>& project,
                             const std::vector<array<sample>>& separate, int used_basis,
                             int used_probes, int extra_rounds, const array<sample>& to_modes,
                             const array<sample>& shapes, const std::vector<float>& variance,
                             const std::vector<int>& first_mode)
{
    delay_model model{to_rows(project), {},           used_basis,
                      used_probes,      extra_rounds, to_rows(to_modes),
                      to_rows(shapes),  variance,     first_mode};
    for (const auto& matrix : separate)
        model.separate.push_back(to_rows(matrix));
    return model;
}

void bind_specs(py::module& kernels)
{
    py::class_<delay_model>(kernels, "delay_model")
        .def(py::init(&make_delay_model), "project"_a, "separate"_a, "used_basis"_a,
             "used_probes"_a, "extra_rounds"_a, "to_modes"_a, "shapes"_a, "variance"_a,
             "first_mode"_a)
        .def_readonly_static("basis_size", &delay_model::basis_size)
        .def_readonly_static("probes", &delay_model::probes)
        .def_readonly_static("max_width", &delay_model::max_width);
    py::class_<user_spec>(kernels, "user_spec")
        .def(py::init<int, int, std::vector<int>, int, int>(), "payload_bytes"_a,
             "bits_per_symbol"_a, "rv"_a, "rnti"_a = 0, "pilot_shift"_a = 0);
    py::class_<cell_pilots>(kernels, "cell_pilots")
        .def(py::init<int, int, int, bool, bool>(), "cell_id"_a = 0, "delta_ss"_a = 0,
             "shift"_a = 0, "group_hopping"_a = false, "sequence_hopping"_a = false);
    py::class_<link_spec>(kernels, "link_spec")
        .def(py::init<bool, int, int, int, int, int, std::vector<user_spec>, int, cell_pilots,
                      std::shared_ptr<fec::polar_code>, int, delay_model>(),
             "lte"_a, "fft_size"_a, "subcarriers"_a, "first_subcarrier"_a, "data_symbols"_a,
             "layers"_a, "users"_a, "first_subframe"_a = 0, "cell"_a = cell_pilots(),
             "polar"_a = nullptr, "list_size"_a = 8, "delays"_a);
    py::class_<fading_spec>(kernels, "fading_spec")
        .def(py::init<int, int, int, std::vector<int>, std::vector<float>, std::vector<float>,
                      std::vector<sample>, double, std::vector<double>, float, uint64_t>(),
             "layers"_a, "antennas"_a, "paths"_a, "delays"_a, "pulses"_a, "mixing"_a,
             "fixed_gains"_a, "doppler"_a, "offsets"_a, "unit_noise"_a, "seed"_a)
        .def_readonly("layers", &fading_spec::layers)
        .def_readonly("antennas", &fading_spec::antennas)
        .def_readonly("delays", &fading_spec::delays)
        .def_readonly("unit_noise", &fading_spec::unit_noise)
        .def_readonly("seed", &fading_spec::seed);
}

/// The rows of one packet in a (packets, rows, samples) array.
template <class Sample>
std::vector<Sample*> rows_of(Sample* first, size_t packet, int count, size_t length)
{
    std::vector<Sample*> pointers(count);
    for (int row = 0; row < count; ++row)
        pointers[row] = first + (packet * count + row) * length;
    return pointers;
}

/// (packets, bytes) -> (packets, layers, samples), or with `modulate` off, the symbols.
array<sample> transmit(const link::sptr& link, const array<uint8_t>& payloads,
                       const array<uint64_t>& numbers, int transmission, bool modulate)
{
    const py::ssize_t packets = numbers.size(), bytes = link->payload_bytes();
    require(payloads.size() == packets * bytes, "payloads do not fit the link");
    const int layers = link->layers();
    const int length = modulate ? link->packet_samples() : link->layer_symbols();
    array<sample> result({packets, py::ssize_t{layers}, py::ssize_t{length}});
    without_gil([&, out = result.mutable_data()] {
        encoder encoder(link);
        modulator modulator(link);
        std::vector<sample> scratch(layers * link->layer_symbols());
        const auto symbols = rows_of(scratch.data(), 0, layers, link->layer_symbols());
        for (py::ssize_t packet = 0; packet < packets; ++packet) {
            const auto rows = rows_of(out, packet, layers, length);
            encoder.encode(view(numbers)[packet], transmission,
                           view(payloads).subspan(packet * bytes, bytes),
                           modulate ? symbols : rows);
            if (modulate)
                modulator.add(view(numbers)[packet], symbols, rows);
        }
        modulator.flush();
    });
    return result;
}

array<sample> pilots(const link& link, uint64_t packet)
{
    const py::ssize_t count = std::ssize(link.pilot_symbols());
    array<sample> result({py::ssize_t{link.layers()}, count, py::ssize_t{link.subcarriers()}});
    for (int layer = 0; layer < link.layers(); ++layer)
        for (int index = 0; index < count; ++index)
            from_row(link.pilot(packet, layer, index), link.subcarriers(),
                     result.mutable_data(layer, index));
    return result;
}

void bind_link_class(py::module& kernels)
{
    py::class_<link, std::shared_ptr<link>>(kernels, "link")
        .def(py::init<link_spec>())
        .def_property_readonly("fft_size", &link::fft_size)
        .def_property_readonly("sample_rate", &link::sample_rate)
        .def_property_readonly("subcarriers", &link::subcarriers)
        .def_property_readonly("first_subcarrier",
                               [](const link& link) { return link.spec().first_subcarrier; })
        .def_property_readonly("layers", &link::layers)
        .def_property_readonly("users", &link::users)
        .def_property_readonly("symbols", &link::symbols)
        .def_property_readonly("pilot_symbols", &link::pilot_symbols)
        .def_property_readonly("data_symbols", &link::data_symbols)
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
        .def("symbol_start", &link::symbol_start, "symbol"_a)
        .def("prefix_length", &link::prefix_length, "symbol"_a)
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

/// (packets, layers, samples) -> (packets, antennas, samples)
array<sample> fade(const fading_spec& spec, const array<sample>& sent, float snr_db,
                   const array<uint64_t>& realisations, const array<int64_t>& starts)
{
    const py::ssize_t packets = sent.shape(0), length = sent.shape(2);
    require(sent.shape(1) == spec.layers && realisations.size() == packets &&
                starts.size() == packets,
            "the samples do not fit the channel");
    array<sample> received({packets, py::ssize_t{spec.antennas}, length});
    without_gil([&, out = received.mutable_data()] {
        fading channel(spec);
        for (py::ssize_t packet = 0; packet < packets; ++packet) {
            channel.select(view(realisations)[packet]);
            channel.apply(view(starts)[packet], length,
                          rows_of(sent.data(), packet, spec.layers, length),
                          rows_of(out, packet, spec.antennas, length), snr_db, true);
        }
    });
    return received;
}

/// (packets, instants) of sample indices -> (packets, instants, antennas, layers, taps)
array<sample> taps(const fading_spec& spec, const array<uint64_t>& realisations,
                   const array<int64_t>& instants)
{
    require(realisations.size() == instants.shape(0), "one realisation a packet is needed");
    array<sample> result(std::vector<py::ssize_t>{
        instants.shape(0), instants.shape(1), spec.antennas, spec.layers, std::ssize(spec.delays)});
    fading channel(spec);
    for (py::ssize_t packet = 0; packet < instants.shape(0); ++packet) {
        channel.select(realisations.at(packet));
        for (py::ssize_t i = 0; i < instants.shape(1); ++i) {
            const auto now = channel.taps_at(instants.at(packet, i));
            std::copy(now.begin(), now.end(), result.mutable_data(packet, i));
        }
    }
    return result;
}

} // namespace
} // namespace gr::blindrx::waveform

void bind_link(py::module& blocks, py::module& kernels)
{
    using namespace gr::blindrx;
    waveform::bind_specs(kernels);
    waveform::bind_link_class(kernels);
    kernels.def("fade", &waveform::fade);
    kernels.def("fading_taps", &waveform::taps);
    kernels.def("gold_sequence", &fec::gold_sequence, "c_init"_a, "length"_a);
    kernels.def("rate_matching", &fec::rate_matching, "block_size"_a, "filler_bits"_a,
                "sent_bits"_a, "rv"_a);
    kernels.def("dft_supports", &waveform::dft::supports, "size"_a);
    bind_receiver(kernels);
    bind_link_blocks(blocks);
}
