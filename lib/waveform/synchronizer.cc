#include <gnuradio/blindrx/waveform/synchronizer.h>

#include <gnuradio/blindrx/require.h>
#include <gnuradio/blindrx/waveform/lte_sync.h>
#include <gnuradio/blindrx/waveform/preamble_sync.h>

namespace gr::blindrx::waveform
{

std::unique_ptr<synchronizer> synchronizer::make(const link::sptr& link, int antennas,
                                                 double max_offset)
{
    require(link != nullptr, "link is missing");
    require(max_offset >= 0 && max_offset <= largest_max_offset, "max_offset must be 0 to ",
            largest_max_offset, " Hz, not ", max_offset);
    if (link->spec().lte)
        return std::make_unique<lte_sync>(link, antennas, max_offset);
    return std::make_unique<preamble_sync>(link, antennas, max_offset);
}

void synchronizer::extract(const arrival& found, int antenna, sample* out) const
{
    rotate(d_input.at(antenna, found.start, d_link->packet_samples()), 0,
           -found.freq_offset / d_link->sample_rate(), out);
}

} // namespace gr::blindrx::waveform
