// Routers: their input, the max-min rule, and networks that are Python functions.
#include "routing.h"

#include <gnuradio/blindrx/blocks/packet_predictor.h>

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

/// From (packets, floats) to (packets, 9). It may be copied and destroyed without the GIL.
using python_network = std::function<array<float>(array<float>)>;

network from_python(const python_network& function)
{
    if (!function)
        return {};
    return [function](std::span<const float> features, std::span<chances> out) {
        const std::shared_lock calling(calls_under_way);
        if (python_has_ended) {
            for (auto& unknown : out)
                unknown.fill(NAN);
            return;
        }
        const py::gil_scoped_acquire held;
        const auto answer =
            function(array<float>({out.size(), features.size() / out.size()}, features.data()));
        const auto rows = rows_as<const chances>(answer);
        require(rows.size() == out.size(), "the network must answer for each packet");
        std::ranges::copy(rows, out.begin());
    };
}

array<float> predict(const phy::link& link, const array<float>& features,
                     const python_network& function, bool thrifty)
{
    array<float> predicted({py::len(features), size_t{max_passes}});
    predictor(link, from_python(function), thrifty)
        .predict(view(features), rows_as<chances>(predicted));
    return predicted;
}

/// (packets, 2, 2): for R_0 and for the later receivers, each user's.
array<float> margins(const max_min& rule, const array<float>& pilot)
{
    const auto inputs =
        rows_as<const std::array<float, pilot_features::rows * pilot_features::columns>>(pilot);
    array<float> all({inputs.size(), size_t{2}, size_t{2}});
    std::ranges::transform(inputs, rows_as<std::array<per_layer<float>, 2>>(all).begin(),
                           [&](const auto& input) { return rule.margins_db(input.data()); });
    return all;
}

array<int64_t> likely(const array<float>& predicted, int users, const std::vector<int>& branches,
                      int otherwise)
{
    array<int64_t> chosen(py::len(predicted));
    std::ranges::transform(
        rows_as<const chances>(predicted), chosen.mutable_data(),
        [&](auto& row) { return likely_branch(row, users, branches).value_or(otherwise); });
    return chosen;
}

auto make_block(const router_input& input, const python_network& function, bool thrifty,
                size_t fewest, const std::vector<int>& branches)
{
    return gnuradio::make_block_sptr<packet_predictor>(
        input, predictor(input.layout().link(), from_python(function), thrifty, fewest), branches);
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
        .def("extract", &extract, "source"_a);
    py::class_<max_min>(kernels, "max_min")
        .def(py::init<const phy::link&>(), "link"_a)
        .def_property_readonly("required_db", &max_min::required_db)
        .def("margins_db", &margins, "pilot"_a);
    kernels.def("predict", &predict, "link"_a, "features"_a, "network"_a, "thrifty"_a);
    kernels.def("likely_branches", &likely, "chances"_a, "users"_a, "branches"_a, "otherwise"_a);
    py::class_<packet_predictor, gr::block, gr::basic_block, std::shared_ptr<packet_predictor>>(
        kernels, "packet_predictor")
        .def(py::init(&make_block), "input"_a, "network"_a, "thrifty"_a, "fewest"_a, "branches"_a);
    py::module::import("atexit").attr("register")(py::cpp_function(&end_calls));
}
