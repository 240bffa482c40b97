// Policies, the give-up rule, and the policy `adaptive` on recorded traces.
#include "routing.h"

namespace gr::blindrx::receiver
{
namespace
{

/// The give-up rule's inputs and then its prior odds, for each packet after its first `passes`.
array<float> evidence(const array<float>& predicted, const array<float>& traces, int passes)
{
    const auto priors = rows_as<const chances>(predicted);
    const auto recorded = rows_as<const packet_traces>(traces);
    require(priors.size() == recorded.size() && passes >= 1 && passes < max_passes,
            "no such pass in the traces");
    array<float> table(
        {std::ssize(priors), py::ssize_t{give_up_rule::inputs + give_up_rule::horizons}});
    const auto rows = rows_as<give_up_rule::evidence>(table);
    for (size_t packet = 0; packet < priors.size(); ++packet) {
        packet_history history{priors[packet]};
        while (history.passes < passes)
            history.add(recorded[packet][history.passes]);
        rows[packet] = give_up_rule::evidence_of(history);
    }
    return table;
}

/// The passes that each packet of one batch gets, if the cascade gave it `full` of them.
array<int> replay(triage& triage, const array<float>& predicted, const array<float>& traces,
                  const array<int>& full, int waiting)
{
    const auto recorded = rows_as<const packet_traces>(traces);
    const int packets = full.size();
    require(std::ssize(recorded) == packets, "there must be traces for each packet");
    if (!triage.begin(packets, rows_as<const chances>(predicted), waiting))
        return full;
    std::vector<int> passes(packets);
    for (int packet = 0; packet < packets; ++packet)
        if (view(full)[packet] > 0)
            triage.offer(packet, std::nullopt);
    for (auto round = triage.next_round(); !round.empty(); round = triage.next_round())
        for (const int packet : round)
            if (++passes[packet] < std::min(view(full)[packet], max_passes))
                triage.offer(packet, recorded[packet][passes[packet] - 1]);
    return array<int>(packets, passes.data());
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

    py::class_<give_up_rule>(kernels, "give_up_rule")
        .def(py::init<std::vector<float>>(), "weights"_a = std::vector<float>())
        .def_static("evidence", &evidence, "chances"_a, "traces"_a, "passes"_a)
        .def_readonly_static("units", &give_up_rule::units)
        .def_readonly_static("inputs", &give_up_rule::inputs);
    py::class_<triage>(kernels, "triage")
        .def(py::init([](const policy& chosen, const give_up_rule& rule, int batch) {
                 return triage(chosen.limits, rule, batch);
             }),
             "policy"_a, "rule"_a, "batch"_a)
        .def("replay", &replay, "chances"_a, "traces"_a, "passes"_a, "waiting"_a = 0);
    kernels.attr("trace_shape") = py::make_tuple(max_passes, sizeof(pass_trace) / sizeof(float));
}
