// Routers: their input, and their networks, which may be Python functions.
#include "routing.h"

#include "blocks/packet_predictor.h"
#include "receiver/cell_receiver.h"
#include "routing/general_network.h"

#include <pybind11/functional.h>

#include <shared_mutex>

namespace gr::blindrx::routing
{
namespace
{

using namespace receiver;

/// `source` is packet items or (packets, antennas, samples), whichever the input reads.
array<float> extract(router_input& input, const py::array& source)
{
    const auto& layout = input.layout();
    const int packets = py::len(source), length = layout.link().packet_samples();
    array<float> features({packets, input.rows(), input.columns()});
    float* out = features.mutable_data();
    if (!input.reads_samples()) {
        const array<float> items(source);
        count_items(layout, items);
        without_gil([&] { input.from_items(packets, items.data(), out); });
        return features;
    }
    const array<sample> iq(source);
    require(iq.size() == py::ssize_t{packets} * layout.antennas() * length,
            "iq does not fit the link");
    std::vector<const sample*> antennas;
    for (int antenna = 0; packets > 0 && antenna < layout.antennas(); ++antenna)
        antennas.push_back(iq.data() + antenna * length);
    without_gil([&] { input.from_samples(packets, antennas, antennas.size() * length, out); });
    return features;
}

/// A process aborts if Python ends while a flowgraph's thread is inside it. So its exit waits for
/// the calls under way, and refuses later ones.
std::atomic<bool> python_has_ended = false;
std::shared_mutex calls_under_way;

void end_calls()
{
    python_has_ended = true;
    without_gil([] { const std::lock_guard all_over(calls_under_way); });
}

/// (packets, 2, 9)
array<float> to_array(std::span<const grant_features> grants)
{
    return array<float>({grants.size(), size_t{phy::max_layers}, size_t{pilot_features::columns}},
                        reinterpret_cast<const float*>(grants.data()));
}
static_assert(sizeof(grant_features::row) == pilot_features::columns * sizeof(float));

/// From (packets, floats) and the grants' features to (packets, 9). It may be copied and destroyed
/// without the GIL.
using python_network = std::function<array<float>(array<float>, array<float>)>;

/// Python holds a network in this, since pybind11 would turn a bare one into a Python function.
struct held_network {
    network ask;
    bool is_python = false;
};

held_network from_python(const python_network& function)
{
    return {[function](std::span<const float> features, std::span<const grant_features> grants,
                       std::span<success_probabilities> out) {
                const std::shared_lock calling(calls_under_way);
                if (python_has_ended || out.empty()) {
                    std::ranges::fill(out, no_prediction);
                    return;
                }
                const py::gil_scoped_acquire held;
                const auto answer = function(
                    array<float>({out.size(), features.size() / out.size()}, features.data()),
                    to_array(grants));
                const auto rows = rows_as<const success_probabilities>(answer);
                require(rows.size() == out.size(), "the network must answer for each packet");
                std::ranges::copy(rows, out.begin());
            },
            true};
}

held_network make_general(const array<float>& weights, float scale)
{
    return {packet_by_packet(
        std::bind_front(&general_network::predict, general_network(view(weights), scale)))};
}

array<float> ask(const held_network& held, const array<float>& features, const array<float>& grants)
{
    array<float> predicted({py::len(grants), size_t{max_passes}});
    held.ask(view(features), rows_as<const grant_features>(grants),
             rows_as<success_probabilities>(predicted));
    return predicted;
}

/// (packets, 2, 2): for R_0 and for the later receivers, each user's.
array<float> margins(const array<float>& pilot, const array<float>& grant)
{
    const auto inputs = rows_as<const std::array<float, pilot_features::floats>>(pilot);
    const auto grants = rows_as<const grant_features>(grant);
    require(grants.size() == 1, "there must be one grant");
    array<float> all({inputs.size(), size_t{2}, size_t{2}});
    std::ranges::transform(
        inputs, rows_as<std::array<per_layer<float>, 2>>(all).begin(),
        [&](auto& input) { return max_min_margins_db(input.data(), grants[0]); });
    return all;
}

/// Calls `log` with the pilot input, the grant's features, the traces and the passes of each
/// packet.
void log_traces(cell_receiver& kernel,
                const std::function<void(array<float>, array<float>, array<float>, int)>& log)
{
    kernel.receiver().log_traces([log](auto batch, auto traces) {
        const py::gil_scoped_acquire held;
        for (int index = 0; index < std::ssize(batch); ++index) {
            const auto describe = pilot_router([&](auto features, auto grants, auto) {
                log(array<float>(features.size(), features.data()), to_array(grants),
                    array<float>(sizeof(packet_traces) / sizeof(float),
                                 reinterpret_cast<const float*>(&traces[index])),
                    batch[index].users[0].report->passes);
            });
            describe(batch, {&index, 1}, {});
        }
    });
}

array<int64_t> likely(const array<float>& predicted, int users, const std::vector<int>& branches,
                      int otherwise)
{
    array<int64_t> chosen(py::len(predicted));
    std::ranges::transform(
        rows_as<const success_probabilities>(predicted), chosen.mutable_data(),
        [&](auto& row) { return likely_branch(row, users, branches).value_or(otherwise); });
    return chosen;
}

auto make_block(const router_input& input, const held_network& held,
                const std::vector<int>& branches)
{
    return gnuradio::make_block_sptr<packet_predictor>(input, held.ask, branches);
}

success_estimator with_router(const success_estimator& plain, const held_network& held)
{
    return {plain.rule, pilot_router(held.ask), held.is_python};
}

} // namespace
} // namespace gr::blindrx::routing

void bind_predictor(py::module& kernels)
{
    using namespace gr::blindrx;
    using namespace routing;
    py::class_<router_input>(kernels, "router_input")
        .def(py::init<phy::packet_layout, std::string>(), "layout"_a, "name"_a)
        .def_property_readonly(
            "shape", [](const router_input& in) { return std::pair(in.rows(), in.columns()); })
        .def_property_readonly("reads_samples", &router_input::reads_samples)
        .def_property_readonly(
            "grant", [](const router_input& in) { return to_array(std::array{in.grant()}); })
        .def("extract", &extract, "source"_a);
    py::class_<held_network>(kernels, "network")
        .def(py::init(&from_python), "function"_a)
        .def_static("general", &make_general, "weights"_a, "scale"_a)
        .def_static("max_min", [] { return held_network{packet_by_packet(max_min_prediction)}; })
        .def("__call__", &ask, "features"_a, "grants"_a);
    kernels.def("max_min_margins_db", &margins, "pilot"_a, "grant"_a);
    kernels.def("with_router", &with_router, "success"_a, "network"_a);
    kernels.def("log_traces", &log_traces, "cell_receiver"_a, "log"_a);
    kernels.def("likely_branches", &likely, "probabilities"_a, "users"_a, "branches"_a,
                "otherwise"_a);
    py::class_<packet_predictor, gr::block, gr::basic_block, std::shared_ptr<packet_predictor>>(
        kernels, "packet_predictor")
        .def(py::init(&make_block), "input"_a, "network"_a, "branches"_a);
    py::module::import("atexit").attr("register")(py::cpp_function(&end_calls));
}
