#include "receiver/workbench.h"

#include "receiver/single_pass.h"

#include <numeric>
#include <utility>

namespace gr::blindrx::receiver
{

using namespace dsp;
using namespace phy;

workbench::workbench(packet_layout layout) : d_layout(std::move(layout)) {}

void workbench::start(std::span<const uint64_t> numbers)
{
    require(!numbers.empty(), "a batch needs a packet");
    const auto& link = d_layout.link();
    const size_t llr_buffer = link.plan_of(0).llr_floats();
    const size_t channels = link.carrier().symbols * d_layout.hop_floats();
    d_items.resize(numbers.size() * d_layout.floats());
    d_llr_buffer.resize(numbers.size() * llr_buffer);
    d_channels.resize(numbers.size() * channels);
    d_soft.resize(numbers.size());
    d_jobs.clear();
    for (size_t i = 0; i < numbers.size(); ++i) {
        header<grid_header>(item(i)) = {numbers[i], 1, true};
        d_soft[i].start(link.allocation());
        d_jobs.push_back({.grid = d_layout.received(item(i)),
                          .channel = item(i) + d_layout.grid_floats(),
                          .soft = &d_soft[i],
                          .llr_buffer = &d_llr_buffer[i * llr_buffer],
                          .fresh = {true, true},
                          .channel_room = &d_channels[i * channels]});
    }
    point_to(d_jobs, d_pointers);
}

void workbench::demodulate(const sample* samples)
{
    demodulator kernel(d_layout.link().carrier(), d_layout.antennas());
    std::vector<const sample*> antennas(d_layout.antennas());
    for (size_t i = 0; i < d_jobs.size(); ++i) {
        for (auto& antenna : antennas)
            antenna = std::exchange(samples, samples + d_layout.link().packet_samples());
        kernel.add(header<grid_header>(item(i)).number, antennas, item(i));
    }
    kernel.flush();
}

void workbench::write_grid(const sample* grid)
{
    const int width = d_layout.link().subcarriers(), symbols = d_layout.link().carrier().symbols;
    const int count = symbols * d_layout.antennas();
    for (size_t i = 0; i < d_jobs.size(); ++i) {
        // As in the demodulator, a power of two brings the peak near 1.
        float peak = 0;
        for (const sample value : std::span(grid, count * width))
            peak = std::max({peak, std::abs(value.real()), std::abs(value.imag())});
        const float gain = std::isnormal(peak) ? std::ldexp(1.0f, -std::ilogb(peak)) : 1;
        header<grid_header>(item(i)).gain = gain;
        for (int at = 0; at < count; ++at, grid += width) {
            float* row =
                item(i) + d_layout.grid(at % d_layout.antennas(), at / d_layout.antennas());
            to_row(grid, width, row);
            blend(gain, row, 0, row, width, row);
        }
    }
}

void workbench::write_prior(const sample* mean, const float* variance)
{
    const auto& where = d_layout.link().allocation();
    dft spread(dft::forward, where.subcarriers);
    for (auto& soft : d_soft) {
        soft.start_prior(where, {true, true});
        for (int at = 0; at < soft.mean.count(); ++at, mean += where.subcarriers) {
            const int index = at % where.layers * where.data_count() + at / where.layers;
            float* row = soft.mean[index];
            to_row(mean, where.subcarriers, row);
            soft.moments[index] = {blend(1, row, 0, row, where.subcarriers, row), *variance++};
            spread.add(row, soft.spectrum[index]);
        }
    }
    spread.flush();
}

void workbench::write_sent(const float* llrs)
{
    for (size_t i = 0; i < d_jobs.size(); ++i)
        to_llr_buffer(d_layout.link(), llrs + i * d_layout.link().sent_bits(),
                      d_jobs[i].llr_buffer);
}

void workbench::read_sent(float* llrs) const
{
    for (size_t i = 0; i < d_jobs.size(); ++i)
        from_llr_buffer(d_layout.link(), d_jobs[i].llr_buffer,
                        llrs + i * d_layout.link().sent_bits());
}

void workbench::estimate()
{
    for (size_t i = 0; i < d_jobs.size(); ++i) {
        float* channel = item(i) + d_layout.grid_floats();
        d_estimator.from_pilots(d_jobs[i].grid, channel);
        if (d_soft[i].has_prior)
            d_estimator.refine(d_jobs[i].grid, &d_soft[i], channel);
    }
}

void workbench::take_prior()
{
    to_soft_bits(d_llr_buffer);
    d_equalizer.take_prior(d_jobs);
}

void workbench::demap()
{
    for (auto& job : d_jobs) {
        job.calibrate = false;
        for (int layer = 0; layer < d_layout.link().layers(); ++layer)
            demap_layer(job, layer);
    }
}

void modulate_grids(const link& link, int packets, const sample* grids, sample* samples)
{
    // The modulator takes pilots as they are, so here every symbol is one.
    const int symbols = link.carrier().symbols, layers = link.layers(), width = link.subcarriers();
    plan planned = link.plan_of(0);
    planned.allocation.data_symbols.clear();
    planned.allocation.pilot_symbols.resize(symbols);
    std::iota(planned.allocation.pilot_symbols.begin(), planned.allocation.pilot_symbols.end(), 0);
    per_layer<std::shared_ptr<layer_sequences>> own;
    for (int layer = 0; layer < layers; ++layer) {
        planned.sequences[layer] = own[layer] = std::make_shared<layer_sequences>();
        own[layer]->pilots.reshape(symbols, width);
    }

    modulator kernel(link);
    const per_layer<const sample*> no_data{};
    per_layer<sample*> out{};
    for (int packet = 0; packet < packets; ++packet) {
        for (int at = 0; at < symbols * layers; ++at, grids += width)
            to_row(grids, width, own[at % layers]->pilots[at / layers]);
        for (int layer = 0; layer < layers; ++layer, samples += link.packet_samples())
            out[layer] = samples;
        kernel.add(planned, no_data, out);
    }
    kernel.flush();
}

} // namespace gr::blindrx::receiver
