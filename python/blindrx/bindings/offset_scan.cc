#include "bindings.h"

#include "recognition/offset_scan.h"

using namespace gr::blindrx::recognition;

namespace
{

check_set choose(int length, const array<int>& sources, const array<int>& shortened,
                 const array<int>& order, int bits, float strength, int words, bool coherent,
                 float wanted, float heard)
{
    const nested_codes codes{length, view(sources), view(shortened), view(order)};

    return light_checks(codes, bits, {strength, words, coherent, heard}, wanted);
}

std::vector<std::vector<int>> taps_of(const check_set& set)
{
    std::vector<std::vector<int>> taps;
    taps.reserve(set.checks.size());
    for (const parity_check& check : set.checks)
        taps.push_back(check.taps);
    return taps;
}

array<float> scan(const offset_scan& stream, const check_set& set, int period, bool centred)
{
    array<float> evidence(period);
    without_gil([&, out = mutable_view(evidence)] { stream.scan(set, centred, out); });
    return evidence;
}

} // namespace

void bind_offset_scan(py::module& kernels)
{
    py::class_<check_set>(kernels, "light_checks")
        .def(py::init(&choose), "length"_a, "sources"_a, "shortened"_a, "order"_a, "bits"_a,
             "strength"_a, "words"_a, "coherent"_a, "wanted"_a, "heard"_a = 1)
        .def_readonly("promise", &check_set::promise)
        .def_property_readonly("taps", &taps_of);
    py::class_<offset_scan>(kernels, "offset_scan")
        .def(py::init([](const array<float>& soft_bits, const array<float>& typical,
                         int longest_period) {
                 return offset_scan(view(soft_bits), view(typical), longest_period);
             }),
             "soft_bits"_a, "typical"_a, "longest_period"_a)
        .def("words", &offset_scan::words, "period"_a)
        .def("scan", &scan, "checks"_a, "period"_a, "centred"_a);
}
