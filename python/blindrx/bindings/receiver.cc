// The receiver's kernels. Packet items are the rows of a float array.
#include "routing.h"
#include "stages.h"

#include "phy/scfdma.h"
#include "receiver/link_receiver.h"
#include "receiver/single_pass.h"

namespace gr::blindrx::receiver
{
namespace
{

using phy::packet_layout;
/// Demodulator and estimator, with room for one batch of items.
class front_end
{
public:
    explicit front_end(const packet_layout& layout)
        : d_layout(layout), d_demodulator(layout.link().carrier(), layout.antennas())
    {
    }

    const packet_layout& layout() const { return d_layout; }

    /// The items are valid until the next call.
    array<float> run(const array<sample>& iq, const array<uint64_t>& numbers)
    {
        const auto& link = layout().link();
        const py::ssize_t packets = numbers.size(), antennas = layout().antennas();
        require(packets <= layout().batch() &&
                    iq.size() == packets * antennas * link.packet_samples(),
                "iq does not fit the link");
        d_items.reserve(size_t(layout().batch()) * layout().floats());
        d_items.resize(std::max<size_t>(d_items.size(), packets * layout().floats()));
        without_gil([&] {
            // In groups, so that the estimator finds the grids in the cache.
            const int group = std::max(1, (256 << 10) / layout().bytes() / 8 * 8);
            for (int first = 0; first < packets; first += group) {
                const int last = std::min<int>(packets, first + group);
                for (int packet = first; packet < last; ++packet)
                    demodulate(view(numbers)[packet], iq.data(), packet);
                d_demodulator.flush();
                for (int packet = first; packet < last; ++packet) {
                    float* item = layout().item(d_items.data(), packet);
                    d_estimator.from_pilots(layout().received(item), item + layout().grid_floats());
                }
            }
        });
        return array<float>({packets, py::ssize_t{layout().floats()}}, d_items.data(),
                            py::cast(this));
    }

private:
    void demodulate(uint64_t number, const sample* iq, size_t packet)
    {
        const size_t antennas = layout().antennas();
        const sample* rows[phy::max_antennas];
        for (size_t antenna = 0; antenna < antennas; ++antenna)
            rows[antenna] = iq + (packet * antennas + antenna) * layout().link().packet_samples();
        d_demodulator.add(number, {rows, antennas}, layout().item(d_items.data(), packet));
    }

    packet_layout d_layout;
    phy::demodulator d_demodulator;
    estimator d_estimator;
    aligned_vector<float> d_items;
};

/// The grid, the channel estimate and the noise of items, on the scale of the samples.
py::dict unpack(const packet_layout& layout, const array<float>& items)
{
    using namespace dsp;
    using namespace phy;
    const auto& link = layout.link();
    const py::ssize_t packets = count_items(layout, items), antennas = layout.antennas();
    const py::ssize_t width = link.subcarriers(), layers = link.layers(),
                      symbols = link.carrier().symbols;
    array<sample> grid({packets, antennas, symbols, width});
    array<sample> channel({packets, antennas, layers, py::ssize_t{channel_terms}, width});
    array<float> noise({packets, antennas}), rotation({packets, layers}), excess(packets),
        gain(packets);
    for (py::ssize_t p = 0; p < packets; ++p) {
        const float *item = items.data(p), *rows = item + layout.grid_floats();
        const auto& estimate = header<channel_header>(rows);
        gain.mutable_at(p) = header<grid_header>(item).gain;
        excess.mutable_at(p) = estimate.excess_noise;
        std::copy_n(estimate.noise.begin(), antennas, noise.mutable_data(p));
        std::copy_n(estimate.rotation.begin(), layers, rotation.mutable_data(p));
        for (int a = 0; a < antennas; ++a) {
            for (int symbol = 0; symbol < symbols; ++symbol)
                from_row(item + layout.grid(a, symbol), width, grid.mutable_data(p, a, symbol));
            for (int layer = 0; layer < layers; ++layer)
                for (const int term : {level, slope})
                    from_row(rows + layout.channel(a, layer, term), width,
                             channel.mutable_data(p, a, layer, term));
        }
    }
    return py::dict("grid"_a = grid, "channel"_a = channel, "noise"_a = noise,
                    "rotation"_a = rotation, "excess_noise"_a = excess, "gain"_a = gain);
}

true_channels make_truth(const packet_layout& layout, const array<float>& items,
                         const array<sample>& response, const array<float>& noise)
{
    return {layout, count_items(layout, items), items.data(), view(response), view(noise)};
}

py::tuple equalize(const packet_layout& layout, const array<float>& items,
                   const std::optional<array<float>>& priors, const true_channels* truth)
{
    const auto& link = layout.link();
    const py::ssize_t packets = count_items(layout, items), bits = link.sent_bits();
    require(!priors || priors->size() == packets * bits, "prior must have shape (packets, ", bits,
            ")");
    array<float> llrs({packets, bits});
    array<sample> symbols({packets, py::ssize_t{link.layers()}, py::ssize_t{link.layer_symbols()}});
    without_gil([&, soft = llrs.mutable_data(), points = symbols.mutable_data()] {
        equalizer_pass(layout).run(packets, items.data(), priors ? priors->data() : nullptr, soft,
                                   points, truth);
    });
    return py::make_tuple(llrs, symbols);
}

using optional_floats = std::optional<py::array_t<float, py::array::c_style>>;

/// Returns (packets, users) of the link's `report_dtype`. `combined`, `traces` and `scores` are
/// written in place.
py::array receive(link_receiver& kernel, const array<float>& items, const py::dtype& report_dtype,
                  const std::optional<array<int>>& branches,
                  const std::optional<array<float>>& predicted, int transmission,
                  const optional_floats& earlier, optional_floats combined,
                  const optional_floats& traces, std::optional<const true_channels*> truth,
                  const py::dict& stages, const std::optional<array<uint8_t>>& sent,
                  std::optional<py::array_t<int32_t, py::array::c_style>> scores)
{
    const py::ssize_t packets = count_items(kernel.layout(), items);
    require(transmission >= 0 && transmission < kernel.layout().link().transmissions(),
            "the link has no rv for transmission ", transmission);
    for (const auto& buffer : {earlier, combined})
        require(!buffer || buffer->size() == packets * kernel.harq_floats(),
                "the HARQ buffer does not fit the link");
    require(report_dtype.itemsize() == kernel.reports().user_bytes(),
            "report_dtype is of another link");
    py::array reports(report_dtype, {packets, py::ssize_t{kernel.layout().link().users()}});
    auto* const report_bytes = static_cast<uint8_t*>(reports.mutable_data());
    const user_stages theirs = stages_from(stages);
    item_batch batch{int(packets),
                     items.data(),
                     report_bytes,
                     transmission,
                     earlier ? earlier->data() : nullptr,
                     combined ? combined->mutable_data() : nullptr,
                     truth.value_or(nullptr)};
    batch.stages = &theirs;
    if (sent && scores) {
        const py::ssize_t rows = packets * kernel.layout().link().users();
        const auto room = std::ssize(kernel.reports().payload(report_bytes, 0));
        require(sent->size() == rows * room &&
                    size_t(scores->nbytes()) == rows * max_passes * sizeof(pass_score),
                "the sent payloads do not fit iq");
        batch.sent = sent->data();
        batch.scores = reinterpret_cast<pass_score*>(scores->mutable_data());
    }
    batch_context context;
    if (branches)
        context.branches = view(*branches);
    if (predicted)
        context.predicted = rows_as<const success_probabilities>(*predicted);
    if (traces)
        context.traces = rows_as<packet_traces>(*traces);
    require(!traces || std::ssize(context.traces) == packets, "traces must have a row a packet");
    without_gil([&] { kernel.receive(batch, context); });
    return reports;
}

} // namespace
} // namespace gr::blindrx::receiver

void bind_receiver(py::module& kernels)
{
    using namespace gr::blindrx;
    using namespace receiver;
    using phy::packet_layout;
    py::class_<packet_layout>(kernels, "packet_layout")
        .def(py::init<std::shared_ptr<phy::link>, int>(), "link"_a.none(false), "antennas"_a)
        .def_property_readonly("batch", &packet_layout::batch)
        .def("unpack", &unpack, "items"_a)
        .def("equalize", &equalize, "items"_a, "priors"_a = py::none(), "truth"_a = py::none());
    py::class_<true_channels>(kernels, "true_channels")
        .def(py::init(&make_truth), "layout"_a, "items"_a, "response"_a, "noise"_a);
    py::class_<front_end>(kernels, "front_end")
        .def(py::init<packet_layout>())
        .def("run", &front_end::run, "iq"_a, "numbers"_a);
    bind_routing(kernels);
    bind_predictor(kernels);
    py::class_<link_receiver>(kernels, "link_receiver")
        .def(py::init<packet_layout, policy, int, success_estimator>(), "layout"_a, "policy"_a,
             "turbo_iterations"_a, "success"_a = success_estimator())
        .def_property_readonly("harq_floats", &link_receiver::harq_floats)
        .def("receive", &receive, "items"_a, "report_dtype"_a, "branches"_a = py::none(),
             "probabilities"_a = py::none(), "transmission"_a = 0, "earlier"_a = py::none(),
             "combined"_a.noconvert() = py::none(), "traces"_a.noconvert() = py::none(),
             "truth"_a = py::none(), "stages"_a = py::dict(), "sent"_a = py::none(),
             "scores"_a.noconvert() = py::none());
    bind_stages(kernels);
}
