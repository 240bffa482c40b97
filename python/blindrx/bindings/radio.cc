#include "bindings.h"

#include <gnuradio/blindrx/blocks/burst_framer.h>
#include <gnuradio/blindrx/blocks/burst_sync.h>
#include <gnuradio/blindrx/blocks/packet_payloads.h>
#include <gnuradio/blindrx/require.h>
#include <gnuradio/blindrx/waveform/preamble.h>
#include <gnuradio/blindrx/waveform/sample_packing.h>

using namespace gr::blindrx;
using waveform::arrival, waveform::sample, waveform::synchronizer;

namespace
{

/// All packets of a whole stream, as (packets, antennas, samples), and their arrivals.
py::tuple synchronize(const std::shared_ptr<waveform::link>& link, const array<sample>& iq,
                      double max_offset)
{
    require(iq.ndim() == 2, "iq must have the shape (antennas, samples)");
    const py::ssize_t antennas = iq.shape(0), length = iq.shape(1), chunk = 4096;
    const auto kernel = synchronizer::make(link, antennas, max_offset);
    const py::ssize_t packet_samples = link->packet_samples();
    std::vector<arrival> arrivals;
    std::vector<sample> packets;
    const auto drain = [&] {
        while (const auto found = kernel->next()) {
            arrivals.push_back(*found);
            for (int antenna = 0; antenna < antennas; ++antenna) {
                packets.resize(packets.size() + packet_samples);
                kernel->extract(*found, antenna, &packets[packets.size() - packet_samples]);
            }
        }
    };
    without_gil([&] {
        packets.reserve(iq.size());
        std::vector<const sample*> pointers(antennas);
        for (py::ssize_t first = 0; first < length; first += chunk) {
            for (int antenna = 0; antenna < antennas; ++antenna)
                pointers[antenna] = iq.data() + antenna * length + first;
            kernel->push(pointers, std::min(chunk, length - first));
            drain();
        }
        kernel->finish();
        drain();
    });
    const py::ssize_t count = std::ssize(arrivals);
    return py::make_tuple(array<sample>({count, antennas, packet_samples}, packets.data()),
                          py::array_t<arrival>(count, arrivals.data()));
}

waveform::part_type type_of(const py::array& parts, py::ssize_t channels, py::ssize_t count)
{
    require(channels >= 1 && channels <= waveform::max_antennas && parts.ndim() == 1 &&
                parts.strides(0) == parts.itemsize() && parts.size() == 2 * channels * count,
            "parts must be contiguous, and hold I and Q of 1 to 4 whole channels");
    return {parts.dtype().kind(), static_cast<int>(parts.itemsize())};
}

/// `samples` is (channels, count).
void unpack_samples(const py::array& parts, py::array_t<sample, py::array::c_style> samples)
{
    const py::ssize_t count = samples.shape(1);
    const auto type = type_of(parts, samples.shape(0), count);
    std::vector<sample*> channels;
    for (py::ssize_t channel = 0; channel < samples.shape(0); ++channel)
        channels.push_back(samples.mutable_data() + channel * count);
    without_gil([&] { waveform::unpack_samples(type, parts.data(), count, channels); });
}

void pack_samples(const std::vector<array<sample>>& samples, py::array parts)
{
    const py::ssize_t count = samples.at(0).size();
    const auto type = type_of(parts, std::ssize(samples), count);
    std::vector<const sample*> channels;
    for (const auto& channel : samples) {
        require(channel.size() == count, "the channels must have one length");
        channels.push_back(channel.data());
    }
    void* const out = parts.mutable_data();
    without_gil([&] { waveform::pack_samples(type, channels, count, out); });
}

} // namespace

void bind_radio(py::module& blocks, py::module& kernels)
{
    PYBIND11_NUMPY_DTYPE(arrival, packet, start, freq_offset);
    kernels.attr("arrival_dtype") = py::dtype::of<arrival>();
    kernels.attr("default_max_offset") = synchronizer::default_max_offset;
    kernels.attr("default_amplitude") = burst_framer::default_amplitude;
    kernels.def("synchronize", &synchronize, "link"_a, "iq"_a,
                "max_offset"_a = synchronizer::default_max_offset);
    kernels.def("unpack_samples", &unpack_samples, "parts"_a, "samples"_a.noconvert());
    kernels.def("pack_samples", &pack_samples, "samples"_a, "parts"_a);
    kernels.def("preamble_length", &waveform::preamble_length, "link"_a);
    kernels.def("burst_length", &waveform::burst_length, "link"_a);

    py::class_<burst_sync, gr::block, gr::basic_block, std::shared_ptr<burst_sync>>(
        blocks, "burst_sync", "Finds packets in a stream, and removes their frequency offset.")
        .def(py::init(&burst_sync::make), "link"_a, "antennas"_a = 2,
             "max_offset"_a = synchronizer::default_max_offset);

    py::class_<burst_framer, gr::block, gr::basic_block, std::shared_ptr<burst_framer>>(
        blocks, "burst_framer", "Gives each packet its preamble, and sets the amplitude.")
        .def(py::init<std::shared_ptr<waveform::link>, double>(), "link"_a.none(false),
             "amplitude"_a = burst_framer::default_amplitude);

    py::class_<packet_payloads, gr::block, gr::basic_block, std::shared_ptr<packet_payloads>>(
        blocks, "packet_payloads", "The bytes of the delivered payloads in a stream of reports.")
        .def(py::init<std::shared_ptr<waveform::link>>(), "link"_a.none(false));
}
