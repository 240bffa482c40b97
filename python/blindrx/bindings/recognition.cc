#include "bindings.h"

#include <gnuradio/blindrx/recognition/pattern_search.h>
#include <gnuradio/blindrx/require.h>

using namespace gr::blindrx::recognition;

namespace
{

word_rows as_rows(const array<float>& rows, float trust)
{
    gr::blindrx::require(rows.ndim() == 2, "rows must have the shape (bits, words)");
    return {view(rows), static_cast<int>(rows.shape(1)), trust};
}

array<double> as_array(const std::vector<double>& values)
{
    return array<double>(std::ssize(values), values.data());
}

py::tuple search(const array<float>& soft, float trust, const pattern_prior& prior, int list_size)
{
    const auto rows = as_rows(soft, trust);
    const auto found = without_gil([&] { return search_patterns(rows, prior, list_size); });
    array<uint8_t> patterns({std::ssize(found), soft.shape(0)});
    std::vector<double> evidence;
    for (const auto& each : found) {
        std::ranges::copy(each.information, patterns.mutable_data(evidence.size()));
        evidence.push_back(each.evidence);
    }
    return py::make_tuple(patterns, as_array(evidence));
}

array<double> score(const array<float>& soft, float trust, const array<uint8_t>& patterns)
{
    const auto rows = as_rows(soft, trust);
    return as_array(without_gil([&] { return score_patterns(rows, view(patterns)); }));
}

array<float> trace(const array<float>& soft, float trust, const array<uint8_t>& information)
{
    const auto rows = as_rows(soft, trust);
    array<float> leaves({soft.shape(0), soft.shape(1)});
    const auto out = mutable_view(leaves);
    without_gil([&] { trace_pattern(rows, view(information), out); });
    return leaves;
}

array<double> slide(const array<float>& soft, float trust, const pattern_prior& prior,
                    const array<int>& taps, const array<int>& offsets)
{
    const auto rows = as_rows(soft, trust);
    return as_array(
        without_gil([&] { return score_offsets(rows, prior, view(taps), view(offsets)); }));
}

} // namespace

void bind_recognition(py::module&, py::module& kernels)
{
    py::class_<pattern_prior>(kernels, "pattern_prior")
        .def(py::init([](const array<float>& frozen_odds, float order_odds) {
                 return pattern_prior(view(frozen_odds), order_odds);
             }),
             "frozen_odds"_a, "order_odds"_a = 0)
        .def(
            "cost",
            [](const pattern_prior& prior, const array<uint8_t>& information) {
                return prior.cost(view(information));
            },
            "information"_a);

    kernels.def("search_patterns", &search, "rows"_a, "trust"_a, "prior"_a, "list_size"_a,
                "The best patterns, one a row, and the evidence for each.");
    kernels.def("score_patterns", &score, "rows"_a, "trust"_a, "patterns"_a);
    kernels.def("trace_pattern", &trace, "rows"_a, "trust"_a, "information"_a);
    kernels.def("score_offsets", &slide, "rows"_a, "trust"_a, "prior"_a, "taps"_a, "offsets"_a);
}
