// The fading channel.
#include "bindings.h"

#include "channel/fading.h"
#include "channel/profiles.h"
#include <gnuradio/blindrx/require.h>

namespace gr::blindrx::channel
{
namespace
{

fading_spec make_spec(int layers, int antennas, int paths, const array<int>& delays,
                      const array<float>& pulses, const array<sample>& mixing,
                      const array<sample>& fixed_gains, double doppler,
                      const array<double>& offsets, float unit_noise, uint64_t seed,
                      bool line_of_sight)
{
    const auto copy = [](const auto& values) {
        return std::vector(values.data(), values.data() + values.size());
    };
    const auto fixed =
        fixed_gains.size() ? std::make_shared<std::vector<sample>>(copy(fixed_gains)) : nullptr;
    return {layers, antennas, paths,         copy(delays), copy(pulses), copy(mixing),
            fixed,  doppler,  copy(offsets), unit_noise,   seed,         line_of_sight};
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
                          rows_of(sent.data(), packet * spec.layers, spec.layers, length),
                          rows_of(out, packet * spec.antennas, spec.antennas, length), snr_db,
                          true);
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
} // namespace gr::blindrx::channel

void bind_channel(py::module& kernels)
{
    using namespace gr::blindrx;
    using namespace channel;
    py::class_<fading_spec>(kernels, "fading_spec")
        .def(py::init(&make_spec), "layers"_a, "antennas"_a, "paths"_a, "delays"_a, "pulses"_a,
             "mixing"_a, "fixed_gains"_a, "doppler"_a, "offsets"_a, "unit_noise"_a, "seed"_a,
             "line_of_sight"_a)
        .def_readonly("layers", &fading_spec::layers)
        .def_readonly("antennas", &fading_spec::antennas)
        .def_readonly("delays", &fading_spec::delays)
        .def_readonly("unit_noise", &fading_spec::unit_noise)
        .def_readonly("seed", &fading_spec::seed);
    kernels.def("fade", &fade);
    kernels.def("fading_taps", &taps);
    py::dict profiles;
    for (const auto& [name, paths] : lte_profiles)
        profiles[name.c_str()] = py::make_tuple(paths.delays_ns, paths.powers_db);
    kernels.attr("lte_profiles") = profiles;
}
