// Policies, early termination, and the policy `adaptive` on recorded traces.
#include "routing.h"

namespace gr::blindrx::receiver
{
namespace
{

/// The early-termination rule's inputs and then its prior odds, for each packet after its first
/// `passes`.
array<float> evidence(const array<float>& predicted, const array<float>& traces, int passes)
{
    const auto priors = rows_as<const success_probabilities>(predicted);
    const auto recorded = rows_as<const packet_traces>(traces);
    require(priors.size() == recorded.size() && passes >= 1 && passes < max_passes,
            "no such pass in the traces");
    array<float> table(
        {std::ssize(priors), py::ssize_t{early_termination::inputs + early_termination::horizons}});
    const auto rows = rows_as<early_termination::evidence>(table);
    for (size_t packet = 0; packet < priors.size(); ++packet) {
        packet_history history{priors[packet]};
        while (history.passes < passes)
            history.add(recorded[packet][history.passes]);
        rows[packet] = early_termination::evidence_of(history);
    }
    return table;
}

array<int> replay(scheduler& kernel, const array<float>& predicted, const array<float>& traces,
                  const array<int>& full, bool in_receiver, bool backlog)
{
    const batch_context context{.predicted = rows_as<const success_probabilities>(predicted),
                                .backlog = backlog,
                                .traces = rows_as<packet_traces>(traces)};
    return array<int>(full.size(), kernel.replay(context, view(full), in_receiver).data());
}

} // namespace
} // namespace gr::blindrx::receiver

void bind_routing(py::module& kernels)
{
    using namespace gr::blindrx;
    using namespace receiver;
    py::class_<policy> policies(kernels, "policy");
    py::enum_<policy::kind_t>(policies, "kinds")
        .value("fixed", policy::fixed)
        .value("cascade", policy::cascade)
        .value("branch", policy::branch)
        .value("adaptive", policy::adaptive);
    policies
        .def(py::init([](const std::string& text, std::optional<double> budget,
                         std::optional<double> loss, bool live) {
                 return policy(text, {budget, loss, live});
             }),
             "text"_a, "budget"_a = py::none(), "loss"_a = py::none(), "live"_a = false)
        .def_readonly("kind", &policy::kind)
        .def_readonly("branches", &policy::branches)
        .def_property_readonly("needs_router", &policy::needs_router);

    py::class_<early_termination>(kernels, "early_termination")
        .def_static("evidence", &evidence, "probabilities"_a, "traces"_a, "passes"_a)
        .def_readonly_static("units", &early_termination::units)
        .def_readonly_static("inputs", &early_termination::inputs);
    py::class_<success_estimator>(kernels, "success_estimator")
        .def(py::init([](std::vector<float> weights) {
                 return success_estimator{early_termination(std::move(weights))};
             }),
             "weights"_a = std::vector<float>());
    py::class_<scheduler>(kernels, "scheduler")
        .def(py::init([](const policy& chosen, const success_estimator& success, int batch) {
                 return std::make_unique<scheduler>(chosen, 1, batch, success);
             }),
             "policy"_a, "success"_a, "batch"_a)
        .def("replay", &replay, "probabilities"_a, "traces"_a, "passes"_a, "in_receiver"_a = false,
             "backlog"_a = false);
    kernels.attr("trace_shape") = py::make_tuple(max_passes, sizeof(pass_trace) / sizeof(float));
}
