// The receiver's stages over plain arrays: one at a time, and a user's own in the loop.
#include "stages.h"

#include "receiver/stage_arrays.h"
#include "receiver/workbench.h"

#include "receiver/single_pass.h"

#include <utility>

namespace gr::blindrx::receiver
{
namespace
{

using shape = std::vector<py::ssize_t>;

/// The packets of one call. It refers to their owner, and so is never shown to users.
struct stage_batch {
    std::span<equalizer_job* const> jobs;

    /// A letter an axis: symbols, pilot symbols, data symbols, antennas, layers, bits, subcarriers.
    shape shape_of(std::string_view axes) const
    {
        const auto& grid = jobs[0]->grid;
        const auto& where = grid.plan.allocation;
        const py::ssize_t sizes[] = {where.symbols(),    std::ssize(where.pilot_symbols),
                                     where.data_count(), grid.layout.antennas(),
                                     where.layers,       most_bits(grid.plan),
                                     where.subcarriers};
        shape made{std::ssize(jobs)};
        for (const char axis : axes)
            made.push_back(sizes[std::string_view("spdalbk").find(axis)]);
        return made;
    }

    template <class T>
    array<T> read(void (*reader)(const equalizer_job&, T*), std::string_view axes) const
    {
        array<T> made(shape_of(axes));
        const size_t each = made.size() / jobs.size();
        for (T* out = made.mutable_data(); const auto* job : jobs)
            reader(*job, std::exchange(out, out + each));
        return made;
    }

    template <class T>
    const T* checked(const array<T>& values, std::string_view axes) const
    {
        require(shape(values.shape(), values.shape() + values.ndim()) == shape_of(axes),
                "an array does not fit the link");
        return values.data();
    }

    void write(void (*writer)(equalizer_job&, const sample*, const float*),
               const array<sample>& values, std::string_view axes, const array<float>& variances,
               std::string_view variance_axes) const
    {
        const sample* first = checked(values, axes);
        const float* second = checked(variances, variance_axes);
        for (size_t i = 0; i < jobs.size(); ++i)
            writer(*jobs[i], first + i * values.size() / jobs.size(),
                   second + i * variances.size() / jobs.size());
    }
};

template <class T>
auto getter(void (*reader)(const equalizer_job&, T*), const char* axes)
{
    return [=](const stage_batch& batch) { return batch.read(reader, axes); };
}

void read_number(const equalizer_job& job, int64_t* out)
{
    *out = phy::header<phy::grid_header>(job.grid.item).number;
}

void read_pass(const equalizer_job& job, int64_t* out)
{
    *out = job.pass;
}

void bind_batch(py::module& kernels)
{
    py::class_<stage_batch>(kernels, "stage_batch")
        .def("shape",
             [](const stage_batch& batch, std::string_view axes) {
                 return py::tuple(py::cast(batch.shape_of(axes)));
             })
        .def_property_readonly("numbers", getter(read_number, ""))
        .def_property_readonly("iteration", getter(read_pass, ""))
        .def_property_readonly("grid", getter(read_grid, "sak"))
        .def_property_readonly("pilots", getter(read_pilots, "plk"))
        .def_property_readonly("channel", getter(read_channel, "salk"))
        .def_property_readonly("noise", getter(read_noise, "sa"))
        .def_property_readonly("mean", getter(read_mean, "dlk"))
        .def_property_readonly("variance", getter(read_variance, "dl"))
        .def_property_readonly("symbols", getter(read_symbols, "dlk"))
        .def_property_readonly("error", getter(read_error, "dl"))
        .def_property_readonly("llrs", getter(read_llrs, "dlbk"))
        .def_property_readonly("feedback", getter(read_feedback, "dlbk"))
        .def("write_channel",
             [](const stage_batch& batch, const array<sample>& channel, const array<float>& noise) {
                 require(batch.jobs[0]->channel_room, "only an estimator writes the channel");
                 batch.write(write_channel, channel, "salk", noise, "sa");
             })
        .def("write_symbols",
             [](const stage_batch& batch, const array<sample>& symbols, const array<float>& error) {
                 batch.write(write_symbols, symbols, "dlk", error, "dl");
             })
        .def("write_llrs", [](const stage_batch& batch, const array<float>& llrs) {
            const float* values = batch.checked(llrs, "dlbk");
            for (size_t i = 0; i < batch.jobs.size(); ++i)
                write_llrs(*batch.jobs[i], values + i * llrs.size() / batch.jobs.size());
        });
}

stage_batch batch_on(const workbench& bench)
{
    require(!bench.jobs().empty(), "the workbench has no batch");
    return {bench.jobs()};
}

void bind_workbench(py::module& kernels)
{
    using released = py::call_guard<py::gil_scoped_release>;
    py::class_<workbench>(kernels, "workbench")
        .def(py::init<phy::packet_layout>())
        .def(
            "start",
            [](workbench& bench, const array<uint64_t>& numbers) {
                bench.start(view(numbers));
                return batch_on(bench);
            },
            py::keep_alive<0, 1>())
        .def("demodulate",
             [](workbench& bench, const array<sample>& iq) {
                 const auto& layout = bench.layout();
                 require(iq.size() == std::ssize(bench.jobs()) * layout.antennas() *
                                          layout.link().packet_samples(),
                         "iq does not fit the link");
                 without_gil([&] { bench.demodulate(iq.data()); });
             })
        .def("write_grid",
             [](workbench& bench, const array<sample>& grid) {
                 bench.write_grid(batch_on(bench).checked(grid, "sak"));
             })
        .def("write_prior",
             [](workbench& bench, const array<sample>& mean, const array<float>& variance) {
                 bench.write_prior(batch_on(bench).checked(mean, "dlk"),
                                   batch_on(bench).checked(variance, "dl"));
             })
        .def("write_sent",
             [](workbench& bench, const array<float>& llrs) {
                 require(llrs.size() ==
                             std::ssize(bench.jobs()) * bench.layout().link().sent_bits(),
                         "the LLRs do not fit the link");
                 bench.write_sent(llrs.data());
             })
        .def("read_sent",
             [](const workbench& bench) {
                 array<float> llrs(
                     shape{std::ssize(bench.jobs()), bench.layout().link().sent_bits()});
                 bench.read_sent(llrs.mutable_data());
                 return llrs;
             })
        .def("estimate", &workbench::estimate, released())
        .def("equalize", &workbench::equalize, released())
        .def("demap", &workbench::demap, released())
        .def("take_prior", &workbench::take_prior, released());
}

array<sample> modulate(const phy::link& link, const array<sample>& grids)
{
    const py::ssize_t packets = py::len(grids);
    require(grids.size() == packets * link.carrier().symbols * link.layers() * link.subcarriers(),
            "the grid does not fit the link");
    array<sample> samples(shape{packets, link.layers(), link.packet_samples()});
    without_gil(
        [&, out = samples.mutable_data()] { modulate_grids(link, packets, grids.data(), out); });
    return samples;
}

/// Returns the reports as bytes, and the posteriors.
py::tuple resume(decoder_pass& kernel, const array<uint64_t>& numbers, const array<float>& llrs)
{
    const py::ssize_t packets = numbers.size(), bits = kernel.link().sent_bits();
    require(llrs.size() == packets * bits, "the LLRs do not fit the link");
    array<uint8_t> reports(shape{packets, report_layout(kernel.link()).bytes()});
    array<float> posteriors(shape{packets, bits});
    kernel.resume(view(numbers), llrs.data(), reports.mutable_data(), posteriors.mutable_data());
    return py::make_tuple(reports, posteriors);
}

} // namespace
} // namespace gr::blindrx::receiver

using namespace gr::blindrx;
using namespace receiver;

user_stages stages_from(const py::dict& stages)
{
    user_stages made;
    if (stages.empty())
        return made;
    const auto named = [&](const char* name) -> user_stage {
        if (!stages.contains(name))
            return {};
        const py::handle stage = stages[name];
        made.read_feedback |= stage.attr("reads_feedback").cast<bool>();
        return {[stage](std::span<equalizer_job* const> jobs) {
                    py::gil_scoped_acquire held;
                    stage(stage_batch{jobs});
                },
                stage.attr("reads_builtin").cast<bool>()};
    };
    made.estimator = named("estimator");
    made.equalizer = named("equalizer");
    made.demapper = named("demapper");
    made.observer = named("observer");
    return made;
}

void bind_stages(py::module& kernels)
{
    bind_batch(kernels);
    bind_workbench(kernels);
    kernels.def("modulate_grids", &modulate, "link"_a, "grids"_a);
    py::class_<decoder_pass>(kernels, "decoder_pass")
        .def(py::init<std::shared_ptr<phy::link>, int>(), "link"_a.none(false),
             "turbo_iterations"_a)
        .def("resume", &resume, "numbers"_a, "llrs"_a);
}
