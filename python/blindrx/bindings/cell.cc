// LTE cells: schedules, and the kernels and blocks that follow their grants.
#include "cell.h"

#include "blocks/pusch_receiver.h"
#include "phy/lte/transmitter.h"
#include "receiver/cell_receiver.h"

namespace
{

using namespace gr::blindrx;
using namespace phy::lte;
using schedule_ptr = std::shared_ptr<schedule>;
using grant_array = py::array_t<grant, py::array::c_style>;

schedule_ptr make_schedule(const cell& settings, const grant_array& grants,
                           std::optional<int> first_number)
{
    std::vector<grant> all(grants.data(), grants.data() + grants.size());
    return std::const_pointer_cast<schedule>(
        first_number ? schedule::standing(settings, std::move(all), *first_number)
                     : schedule::table(settings, std::move(all)));
}

/// (grants, samples): each grant's subframe as its device sends it.
array<sample> transmit(const schedule_ptr& grants, const grant_array& chosen,
                       const std::vector<std::string_view>& payloads, const array<uint8_t>& control)
{
    require(std::ssize(payloads) == chosen.size() &&
                size_t(control.size()) == chosen.size() * sizeof(phy::control_values),
            "each grant needs a payload and control bits");
    const py::ssize_t length = grants->carrier().packet_samples();
    array<sample> result({chosen.size(), length});
    without_gil([&, out = result.mutable_data()] {
        transmitter device(grants);
        for (size_t i = 0; i < payloads.size(); ++i)
            device.add(chosen.data()[i],
                       {{reinterpret_cast<const uint8_t*>(payloads[i].data()), payloads[i].size()},
                        reinterpret_cast<const phy::control_values*>(control.data()) + i},
                       out + i * length);
        device.flush();
    });
    return result;
}

py::list receive(receiver::cell_receiver& kernel, const std::vector<array<sample>>& antennas,
                 bool is_last, bool backlog)
{
    const auto pointers = pointers_to(antennas);
    const auto count = antennas.at(0).size();
    py::list records;
    for (const auto& sent :
         without_gil([&] { return kernel.receive(pointers, count, is_last, backlog); }))
        records.append(record_of(sent));
    return records;
}

struct to_python {
    py::object operator()(std::monostate) const { return py::none(); }
    py::object operator()(std::span<const uint8_t> bits) const
    {
        std::string text(bits.begin(), bits.end());
        for (char& bit : text)
            bit += '0';
        return py::str(text);
    }
    py::object operator()(auto value) const { return py::cast(value); }
};

} // namespace

std::vector<const sample*> pointers_to(const std::vector<array<sample>>& antennas)
{
    std::vector<const sample*> pointers;
    for (const auto& each : antennas) {
        require(each.size() == antennas[0].size(), "the antennas must have one length");
        pointers.push_back(each.data());
    }
    return pointers;
}

py::tuple record_of(const receiver::transmission& sent)
{
    py::tuple record(receiver::transmission::field_count + 1);
    for (size_t i = 0; const auto& [name, value] : sent.fields())
        record[i++] = std::visit(to_python(), value);
    const auto* bytes = reinterpret_cast<const char*>(sent.payload.data());
    record[record.size() - 1] =
        sent.payload.empty() ? py::object(py::none()) : py::bytes(bytes, sent.payload.size());
    return record;
}

void bind_cell(py::module& blocks, py::module& kernels)
{
    PYBIND11_NUMPY_DTYPE(grant, subframe, first_subframe, tbs, rnti, initial_elements, prb_start,
                         prb_count, bits_per_symbol, rv, dci_cyclic_shift, shortened, control_bits,
                         beta);
    kernels.attr("grant_dtype") = py::dtype::of<grant>();
    kernels.attr("max_control_bits") = fec::control_code::max_bits;
    kernels.attr("max_indicator_bits") = fec::control_code::max_block_bits;
    py::list names;
    for (const auto& [name, value] : receiver::transmission{}.fields())
        names.append(name);
    kernels.attr("transmission_fields") = py::tuple(names);

    py::class_<cell>(kernels, "cell")
        .def(py::init<int, int, int, int, int, bool, bool>(), "bandwidth_prb"_a, "fft_size"_a,
             "cell_id"_a, "delta_ss"_a, "cyclic_shift"_a, "group_hopping"_a, "sequence_hopping"_a);
    py::class_<schedule, schedule_ptr>(kernels, "schedule")
        .def(py::init(&make_schedule), "cell"_a, "grants"_a, "first_number"_a = py::none())
        .def(
            "packet_size",
            [](const schedule& grants, int antennas) {
                return phy::grid_layout(grants.carrier(), antennas).grid_bytes();
            },
            "antennas"_a, "Bytes in a resource grid item.")
        .def("_transmit", &transmit);

    const auto grants = "grants"_a.none(false);
    py::class_<receiver::cell_receiver>(kernels, "cell_receiver")
        .def(py::init<schedule_ptr, int, double, receiver::policy, int, std::optional<int>,
                      receiver::success_estimator>(),
             grants, "antennas"_a, "max_offset"_a, "policy"_a, "turbo_iterations"_a, "threads"_a,
             "success"_a = receiver::success_estimator())
        .def("receive", &receive, "antennas"_a, "is_last"_a, "backlog"_a = false);
    py::class_<pusch_receiver, gr::block, gr::basic_block, std::shared_ptr<pusch_receiver>>(
        blocks, "pusch_receiver", "A cell's resource grids to PDUs.")
        .def(py::init([](const schedule_ptr& table, int antennas, const std::string& policy,
                         int iterations, std::optional<double> budget, std::optional<double> loss,
                         bool live, const receiver::success_estimator& success) {
                 return gnuradio::make_block_sptr<pusch_receiver>(
                     table, antennas, receiver::policy(policy, {budget, loss, live}), iterations,
                     success);
             }),
             grants, "antennas"_a = 1, "policy"_a = "cascade", "turbo_iterations"_a = 4,
             "budget"_a = py::none(), "loss"_a = py::none(), "live"_a = false,
             "success"_a = receiver::success_estimator());
    bind_analysis(kernels);
}
