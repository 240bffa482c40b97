#include "sync/synchronizer.h"

#include "dsp/samples.h"
#include <gnuradio/blindrx/require.h>

namespace gr::blindrx::sync
{

synchronizer::synchronizer(const phy::carrier& band, int antennas, double max_offset, int padding)
    : d_carrier(band), d_max_offset(max_offset / phy::subcarrier_spacing),
      d_input(band, antennas, padding)
{
    require(max_offset >= 0 && max_offset <= largest_max_offset, "max_offset must be 0 to ",
            largest_max_offset, " Hz, not ", max_offset);
}

void synchronizer::extract(const arrival& found, std::span<sample* const> antennas) const
{
    const int length = d_carrier.packet_samples();
    for (int antenna = 0; antenna < std::ssize(antennas); ++antenna)
        if (d_input.holds(found.start))
            dsp::rotate(d_input.at(antenna, found.start, length), 0,
                        -found.freq_offset / d_carrier.sample_rate(), antennas[antenna]);
        else
            std::fill_n(antennas[antenna], length, 0);
}

void synchronizer::run(std::span<const sample* const> antennas, int64_t count, bool is_last,
                       const std::function<void(const arrival&)>& take)
{
    const auto drain = [&] {
        while (const auto found = next())
            take(*found);
    };
    std::vector<const sample*> pointers(antennas.size());
    for (int64_t first = 0; first < count; first += push_samples) {
        for (size_t antenna = 0; antenna < antennas.size(); ++antenna)
            pointers[antenna] = antennas[antenna] + first;
        push(pointers, std::min<int64_t>(push_samples, count - first));
        drain();
    }
    if (is_last) {
        finish();
        drain();
    }
}

} // namespace gr::blindrx::sync
