// The kernels that find a cell's grants in its signal.
#include "cell.h"

#include "analysis/blind_receiver.h"

#include "blocks/pusch_receiver.h"
#include "sync/prefix_correlator.h"

namespace
{

using namespace gr::blindrx;
using namespace analysis;
using namespace phy::lte;
using sync::sync_input;

template <class T>
array<T> array_of(const std::vector<T>& values)
{
    return array<T>(values.size(), values.data());
}

array<sample> samples_of(const sync_input& input, int64_t first, int count)
{
    require(input.holds(first) && count >= 0 && input.reaches(first + count), "no such samples");
    array<sample> copy({input.antennas(), count});
    for (int antenna = 0; antenna < input.antennas(); ++antenna)
        std::copy_n(input.at(antenna, first, count).data(), count,
                    copy.mutable_data() + int64_t(antenna) * count);
    return copy;
}

/// For each of `bases`, a group and a sequence, the matches in (antennas, 7, subcarriers).
array<float> scan_slot(const array<sample>& spectra, const std::vector<std::array<int, 2>>& bases,
                       float least_evidence)
{
    require(spectra.ndim() == 3 && spectra.shape(1) == slot_symbols, "spectra must be one slot's");
    const int width = spectra.shape(2), count = spectra.shape(0) * slot_symbols;
    dsp::rows rows(count, width);
    std::vector<const float*> pointers;
    for (int row = 0; row < count; ++row) {
        dsp::to_row(spectra.data() + row * width, width, rows[row]);
        pointers.push_back(rows[row]);
    }
    std::vector<std::array<float, 6>> found;
    without_gil([&] {
        pilot_scan scan(width / prb_subcarriers);
        scan.load(pointers);
        for (const auto [group, sequence] : bases)
            for (const bool has_twin = sequence && std::ranges::count(bases, std::array{group, 0});
                 const auto& match : scan.scan(group, sequence, has_twin ? two_sequence_prbs : 1))
                if (match.best_evidence > least_evidence)
                    found.push_back({match.best_evidence + match.block_evidence,
                                     float(match.prb_start), float(match.prb_count), float(group),
                                     float(sequence), float(strongest_shifts(match.share)[0])});
    });
    return array<float>({found.size(), size_t(6)}, reinterpret_cast<float*>(found.data()));
}

/// For each slot of a frame: the group, the sequence and the cyclic shift.
std::vector<std::array<int, 3>> pilot_pattern(const cell& settings)
{
    const dmrs_pattern pattern(settings);
    std::vector<std::array<int, 3>> slots;
    for (int slot = 0; slot < 2 * frame_subframes; ++slot) {
        const dmrs own = pattern.at(slot, {.prb_count = two_sequence_prbs});
        slots.push_back({own.group, own.sequence, own.shift});
    }
    return slots;
}

/// Each transmission's record, what it sent if that was asked for, and with `pdus` its PDU.
py::list collect(blind_receiver& kernel, bool all, bool pdus)
{
    py::list found;
    for (const auto& sent : without_gil([&] { return kernel.collect(all); }))
        found.append(py::make_tuple(record_of(sent), array_of(sent.symbols),
                                    pdus ? py::cast(pdu_of(sent)) : py::none()));
    return found;
}

} // namespace

void bind_analysis(py::module& kernels)
{
    kernels.attr("path_delay") = path_delay;
    kernels.attr("two_sequence_prbs") = two_sequence_prbs;
    kernels.attr("sequence_groups") = sequence_groups;
    kernels.attr("cell_shifts") = cell_shifts;
    kernels.attr("dci_shifts") = dci_shifts;
    kernels.def("scan_slot", &scan_slot, "spectra"_a, "bases"_a, "least_evidence"_a);
    kernels.def("pilot_pattern", &pilot_pattern, "cell"_a);

    const py::call_guard<py::gil_scoped_release> released;
    py::class_<sync_input>(kernels, "sync_input")
        .def(py::init([](const cell& settings, int antennas, int padding) {
                 return sync_input(schedule::table(settings, {})->carrier(), antennas, padding);
             }),
             "cell"_a, "antennas"_a, "padding"_a)
        .def("push",
             [](sync_input& input, const std::vector<array<sample>>& antennas) {
                 require(std::ssize(antennas) == input.antennas(), "an antenna is missing");
                 const auto pointers = pointers_to(antennas);
                 without_gil([&, count = antennas[0].size()] { input.push(pointers, count); });
             })
        .def("finish", &sync_input::finish)
        .def("release", &sync_input::release)
        .def("reaches", &sync_input::reaches)
        .def("is_beyond", &sync_input::is_beyond)
        .def("samples", &samples_of, "first"_a, "count"_a);
    py::class_<sync::prefix_correlator>(kernels, "prefix_correlator")
        .def(py::init([](const cell& settings, int spare) {
                 return sync::prefix_correlator(schedule::table(settings, {})->carrier(), spare,
                                                true);
             }),
             "cell"_a, "spare"_a)
        .def_property_readonly("decimation", &sync::prefix_correlator::decimation)
        .def("correlate", [](sync::prefix_correlator& kernel, const sync_input& input,
                             int64_t origin, int subframes) {
            return array_of(
                without_gil([&] { return kernel.correlate(input, origin, subframes); }));
        });

    py::class_<device>(kernels, "device")
        .def(py::init<uint16_t, int, std::optional<std::array<int, 3>>>(), "rnti"_a,
             "most_bits_per_symbol"_a, "betas"_a)
        .def_readonly("rnti", &device::rnti)
        .def_property_readonly("betas", &device::likeliest_betas);
    py::class_<blind_receiver>(kernels, "blind_receiver")
        .def(py::init([](const cell& settings, std::vector<int> cell_ids,
                         std::vector<device> devices, std::vector<mcs_formats> formats,
                         int antennas, const receiver::policy& policy, int turbo_iterations,
                         bool keeps_symbols, bool tests_hopping) {
                 return std::make_unique<blind_receiver>(
                     format_search(settings, std::move(cell_ids), std::move(devices),
                                   std::move(formats)),
                     antennas,
                     blind_receiver::options{policy, turbo_iterations, keeps_symbols,
                                             tests_hopping});
             }),
             "cell"_a, "cell_ids"_a, "devices"_a, "formats"_a, "antennas"_a, "policy"_a,
             "turbo_iterations"_a, "keeps_symbols"_a, "tests_hopping"_a)
        .def_property(
            "timing",
            [](const blind_receiver& kernel) {
                const auto [start, subframe, offset] = kernel.timing();
                return std::tuple(start, subframe, offset);
            },
            [](blind_receiver& kernel, std::tuple<double, int64_t, double> timing) {
                const auto [start, subframe, offset] = timing;
                kernel.set_timing({start, subframe, offset});
            })
        .def_property_readonly(
            "cell_id",
            [](const blind_receiver& kernel) { return kernel.search().cell()->cell_id(); })
        .def_property_readonly(
            "is_confirmed",
            [](const blind_receiver& kernel) { return kernel.search().is_confirmed(); })
        .def_property_readonly("devices",
                               [](const blind_receiver& kernel) {
                                   const auto all = kernel.search().devices();
                                   return std::vector(all.begin(), all.end());
                               })
        .def_property_readonly("is_hopping_refuted", &blind_receiver::is_hopping_refuted)
        .def_property_readonly("heard", &blind_receiver::heard)
        .def("step", &blind_receiver::step, "input"_a, released)
        .def("follow", &blind_receiver::follow, "input"_a, "patience"_a, released)
        .def("collect", &collect, "all"_a, "pdus"_a = false);
}
