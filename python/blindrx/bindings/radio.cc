#include "bindings.h"

#include "blocks/burst_framer.h"
#include "blocks/burst_sync.h"
#include "blocks/packet_payloads.h"
#include "dsp/sample_packing.h"
#include "phy/paper/preamble.h"
#include "receiver/cell_receiver.h"

using namespace gr::blindrx;
using sync::arrival, sync::synchronizer;

namespace
{

template <class Grants>
auto make_sync(const std::shared_ptr<Grants>& grants, int antennas, double max_offset)
{
    return burst_sync::make(std::shared_ptr<const Grants>(grants), antennas, max_offset);
}

/// All packets of a whole stream, as (packets, antennas, samples), and their arrivals.
py::tuple synchronize(const std::shared_ptr<phy::link>& link, const array<sample>& iq,
                      double max_offset)
{
    require(iq.ndim() == 2, "iq must have the shape (antennas, samples)");
    const py::ssize_t antennas = iq.shape(0), length = iq.shape(1);
    const auto kernel = receiver::make_synchronizer(link, antennas, max_offset);
    const py::ssize_t packet_samples = link->packet_samples();
    std::vector<arrival> arrivals;
    std::vector<sample> packets;
    without_gil([&] {
        packets.reserve(iq.size());
        kernel->run(rows_of(iq.data(), 0, antennas, length), length, true,
                    [&](const arrival& found) {
                        packets.resize(packets.size() + antennas * packet_samples);
                        kernel->extract(found, rows_of(packets.data(), arrivals.size() * antennas,
                                                       antennas, packet_samples));
                        arrivals.push_back(found);
                    });
    });
    const py::ssize_t count = std::ssize(arrivals);
    return py::make_tuple(array<sample>({count, antennas, packet_samples}, packets.data()),
                          py::array_t<arrival>(count, arrivals.data()));
}

dsp::part_type type_of(const py::array& parts, py::ssize_t channels, py::ssize_t count)
{
    require(channels >= 1 && channels <= phy::max_antennas && parts.ndim() == 1 &&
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
    without_gil([&] { dsp::unpack_samples(type, parts.data(), count, channels); });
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
    without_gil([&] { dsp::pack_samples(type, channels, count, out); });
}

} // namespace

void bind_radio(py::module& blocks, py::module& kernels)
{
    PYBIND11_NUMPY_DTYPE(arrival, packet, start, freq_offset);
    kernels.attr("arrival_dtype") = py::dtype::of<arrival>();
    kernels.attr("largest_max_offset") = synchronizer::largest_max_offset;
    kernels.attr("default_max_offset") = synchronizer::default_max_offset;
    kernels.attr("default_amplitude") = burst_framer::default_amplitude;
    kernels.def("synchronize", &synchronize, "link"_a, "iq"_a,
                "max_offset"_a = synchronizer::default_max_offset);
    kernels.def("unpack_samples", &unpack_samples, "parts"_a, "samples"_a.noconvert());
    kernels.def("pack_samples", &pack_samples, "samples"_a, "parts"_a);
    kernels.def("burst_length", &phy::burst_length, "link"_a);

    py::class_<burst_sync, gr::block, gr::basic_block, std::shared_ptr<burst_sync>>(
        blocks, "burst_sync", "Finds packets in a stream, and removes their frequency offset.")
        .def(py::init(&make_sync<phy::link>), "link"_a, "antennas"_a = 2,
             "max_offset"_a = synchronizer::default_max_offset)
        .def(py::init(&make_sync<phy::lte::schedule>), "link"_a, "antennas"_a = 2,
             "max_offset"_a = synchronizer::default_max_offset);

    py::class_<burst_framer, gr::block, gr::basic_block, std::shared_ptr<burst_framer>>(
        blocks, "burst_framer", "Gives each packet its preamble, and sets the amplitude.")
        .def(py::init<std::shared_ptr<phy::link>, double>(), "link"_a.none(false),
             "amplitude"_a = burst_framer::default_amplitude);

    py::class_<packet_payloads, gr::block, gr::basic_block, std::shared_ptr<packet_payloads>>(
        blocks, "packet_payloads", "The bytes of the delivered payloads in a stream of reports.")
        .def(py::init<std::shared_ptr<phy::link>>(), "link"_a.none(false));
}
