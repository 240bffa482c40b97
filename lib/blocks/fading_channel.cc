#include "blocks/fading_channel.h"

namespace gr::blindrx
{

fading_channel::fading_channel(const channel::fading_spec& channel, float snr_db,
                               int packet_samples)
    : packet_block("fading_channel", sample_ports(channel.layers, std::max(packet_samples, 1)),
                   sample_ports(channel.antennas, std::max(packet_samples, 1)),
                   1 + (1 << 16) / std::max(packet_samples, 1)),
      d_fading(channel), d_packet_samples(packet_samples)
{
    require(packet_samples >= 0, "packet_samples must not be negative");
    set_snr_db(snr_db);
    if (!packet_samples)
        for (int layer = 0; layer < channel.layers; ++layer)
            d_recent.emplace_back(d_fading.lag() + d_fading.lead());
}

void fading_channel::set_snr_db(float snr_db)
{
    require(snr_db > -200, "snr_db must be a number above -200, not ", snr_db);
    d_snr_db = snr_db;
}

void fading_channel::begin_stream()
{
    for (auto& recent : d_recent)
        std::ranges::fill(recent, 0);
}

void fading_channel::process(int packets, const gr_vector_const_void_star& in,
                             const gr_vector_void_star& out)
{
    if (!d_packet_samples)
        return process_stream(packets, in, out);
    for (int packet = 0; packet < packets; ++packet) {
        const int at = packet * d_packet_samples;
        d_fading.select((taken(0) + at) / d_packet_samples);
        d_fading.apply(0, d_packet_samples, samples_at<const gr_complex>(in, at),
                       samples_at<gr_complex>(out, at), d_snr_db, true);
    }
}

void fading_channel::process_stream(int count, const gr_vector_const_void_star& in,
                                    const gr_vector_void_star& out)
{
    std::vector<const gr_complex*> layers;
    for (size_t layer = 0; layer < in.size(); ++layer) {
        const auto* samples = static_cast<const gr_complex*>(in[layer]);
        d_recent[layer].insert(d_recent[layer].end(), samples, samples + count);
        layers.push_back(d_recent[layer].data() + d_fading.lag());
    }
    d_fading.apply(taken(0), count, layers, samples_at<gr_complex>(out, 0), d_snr_db, false);
    for (auto& recent : d_recent)
        recent.erase(recent.begin(), recent.begin() + count);
}

} // namespace gr::blindrx
