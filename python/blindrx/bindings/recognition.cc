#include "bindings.h"

#include "recognition/info_set_search.h"
#include "recognition/parity_checks.h"
#include "recognition/word_scorer.h"

#include <gnuradio/blindrx/require.h>

using namespace gr::blindrx::recognition;

namespace
{

using flags = array<uint8_t>;

word_rows as_rows(const array<float>& rows, float inlier_prob, const flags& shortened)
{
    gr::blindrx::require(rows.ndim() == 2, "rows must have the shape (bits, words)");
    return {view(rows), static_cast<int>(rows.shape(1)), inlier_prob, view(shortened)};
}

array<double> as_array(const std::vector<double>& values)
{
    return array<double>(std::ssize(values), values.data());
}

py::tuple search(const array<float>& soft, float inlier_prob, const info_set_prior& prior,
                 int list_size, const flags& shortened)
{
    const auto rows = as_rows(soft, inlier_prob, shortened);
    const auto found = without_gil([&] { return search_info_sets(rows, prior, list_size); });
    array<uint8_t> info_sets({std::ssize(found), soft.shape(0)});
    std::vector<double> evidence;
    for (const auto& each : found) {
        std::ranges::copy(each.information, info_sets.mutable_data(evidence.size()));
        evidence.push_back(each.evidence);
    }
    return py::make_tuple(info_sets, as_array(evidence));
}

array<double> score(const array<float>& soft, float inlier_prob, const array<uint8_t>& info_sets,
                    const flags& shortened)
{
    const auto rows = as_rows(soft, inlier_prob, shortened);
    return as_array(without_gil([&] { return score_info_sets(rows, view(info_sets)); }));
}

array<float> trace(const array<float>& soft, float inlier_prob, const array<uint8_t>& information,
                   const flags& shortened)
{
    const auto rows = as_rows(soft, inlier_prob, shortened);
    array<float> bit_channels({soft.shape(0), soft.shape(1)});
    const auto out = mutable_view(bit_channels);
    without_gil([&] { trace_info_set(rows, view(information), out); });
    return bit_channels;
}

array<double> slide(const array<float>& soft, float inlier_prob, const info_set_prior& prior,
                    const array<int>& taps, const array<int>& offsets, const flags& shortened,
                    int horizon)
{
    const auto rows = as_rows(soft, inlier_prob, shortened);
    return as_array(without_gil(
        [&] { return score_offsets(rows, prior, view(taps), view(offsets), horizon); }));
}

array<float> word_scores(const word_model& model, const array<float>& soft,
                         const array<int>& starts)
{
    array<float> scores(starts.size());
    without_gil(
        [&, out = mutable_view(scores)] { score_words(model, view(soft), view(starts), out); });
    return scores;
}

array<float> fold(const array<float>& soft, const array<int>& taps, const array<int>& periods,
                  int most_words)
{
    array<float> scores(periods.size());
    without_gil([&, out = mutable_view(scores)] {
        fold_checks(view(soft), view(taps), view(periods), most_words, out);
    });
    return scores;
}

array<uint32_t> syndromes(const flags& bits, const array<uint32_t>& table)
{
    gr::blindrx::require(bits.ndim() == 2 && table.ndim() == 2, "bits and table must be matrices");
    array<uint32_t> sums({bits.shape(0), table.shape(1)});
    sum_syndromes(view(bits), view(table), table.shape(1), mutable_view(sums));
    return sums;
}

array<uint32_t> repeats(const array<uint32_t>& sums)
{
    gr::blindrx::require(sums.ndim() == 2, "syndromes must have the shape (words, codes)");
    array<uint32_t> counts(sums.shape(1));
    count_repeats(view(sums), mutable_view(counts));
    return counts;
}

} // namespace

void bind_recognition(py::module&, py::module& kernels)
{
    py::class_<info_set_prior>(kernels, "info_set_prior")
        .def(py::init([](const array<float>& frozen_odds, float order_odds) {
                 return info_set_prior(view(frozen_odds), order_odds);
             }),
             "frozen_odds"_a, "order_odds"_a = 0)
        .def(
            "cost",
            [](const info_set_prior& prior, const array<uint8_t>& information) {
                return prior.cost(view(information));
            },
            "information"_a);

    py::class_<word_model>(kernels, "word_model")
        .def(py::init<int, std::vector<uint8_t>, std::vector<int>, std::vector<int>,
                      std::vector<uint8_t>, float>(),
             "length"_a, "information"_a, "sources"_a, "shortened"_a, "coset"_a, "least_llr"_a)
        .def("score", &word_scores, "soft"_a, "starts"_a);
    kernels.def("fold_checks", &fold, "soft"_a, "taps"_a, "periods"_a, "most_words"_a = 128);
    kernels.def("sum_syndromes", &syndromes, "bits"_a, "table"_a);
    kernels.def("count_repeats", &repeats, "syndromes"_a);

    const auto shortened = "shortened"_a = py::tuple();
    kernels.def("search_info_sets", &search, "rows"_a, "inlier_prob"_a, "prior"_a, "list_size"_a,
                shortened, "The best info_sets, one a row, and the evidence for each.");
    kernels.def("score_info_sets", &score, "rows"_a, "inlier_prob"_a, "info_sets"_a, shortened);
    kernels.def("trace_info_set", &trace, "rows"_a, "inlier_prob"_a, "information"_a, shortened);
    kernels.def("score_offsets", &slide, "rows"_a, "inlier_prob"_a, "prior"_a, "taps"_a,
                "offsets"_a, shortened, "horizon"_a = INT_MAX);
}
