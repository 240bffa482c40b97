#include "sync/sync_input.h"

#include <algorithm>

namespace gr::blindrx::sync
{

using namespace dsp;
using namespace phy;

/// Tones are sought at the start, again once a whole search's samples are there, and then every 34
/// ms. In FFT lengths.
constexpr int second_search = 32, search_interval = 512;
constexpr int held_per_needed = 4;

sync_input::sync_input(const carrier& band, int antennas, int padding)
    : d_tones(check_antennas(antennas), band.fft_size), d_padding(padding),
      d_search_interval(search_interval * band.fft_size),
      d_first_search(std::min(d_tones.search_length(), band.packet_samples() + 2 * band.fft_size)),
      d_samples(antennas), d_first(-padding), d_needed(-padding),
      d_next_search(second_search * band.fft_size)
{
    for (auto& samples : d_samples) {
        samples.reserve(size_t(held_per_needed) * padding);
        samples.resize(padding);
    }
}

void sync_input::push(std::span<const sample* const> antennas, int count)
{
    make_room(count);
    for (size_t antenna = 0; antenna < antennas.size(); ++antenna)
        copy_sane({antennas[antenna], antennas[antenna] + count}, pointers(d_end)[antenna]);
    d_end += count;
    clean();
}

void sync_input::finish()
{
    make_room(d_padding);
    for (sample* tail : pointers(d_end))
        std::fill_n(tail, d_padding, 0);
    d_clean = d_end += d_padding;
    d_finished = true;
}

std::span<sample* const> sync_input::pointers(int64_t index)
{
    for (int antenna = 0; antenna < antennas(); ++antenna)
        d_pointers[antenna] = d_samples[antenna].data() + (index - d_first);
    return std::span(d_pointers).first(antennas());
}

void sync_input::make_room(int count)
{
    // Samples move once most of those that are held are no longer needed, so that few ever do.
    const int64_t first = std::max(d_first, std::min(d_needed, d_clean - d_tones.search_length()));
    if (d_end - d_first >= held_per_needed * (d_end - first)) {
        for (auto& samples : d_samples)
            std::shift_left(samples.begin(), samples.begin() + (d_end - d_first), first - d_first);
        d_first = first;
    }
    for (auto& samples : d_samples)
        samples.resize(std::max<size_t>(samples.size(), d_end + count - d_first));
}

void sync_input::clean()
{
    if (d_end < d_first_search)
        return;
    if (d_clean == 0)
        d_tones.search(pointers(0), 0, d_first_search);
    while (d_clean < d_end) {
        const int64_t until = std::min(d_end, d_next_search);
        d_tones.cancel(pointers(d_clean), until - d_clean);
        d_clean = until;
        if (d_clean == d_next_search) {
            const int length = d_tones.search_length();
            d_tones.search(pointers(d_clean - length), d_clean - length, length);
            d_next_search += d_search_interval;
        }
    }
}

} // namespace gr::blindrx::sync
