// Sends a text in one LTE subframe, delays it, shifts its frequency, adds noise, and decodes it.
#include <gnuradio/blindrx/uplink.h>

#include <iostream>
#include <numbers>
#include <random>
#include <string>

int main()
{
    using namespace gr::blindrx;
    const std::string text = "A subframe needs no flowgraph.";
    const phy::lte::cell cell{.bandwidth_prb = 25, .fft_size = 512, .cell_id = 301};
    const phy::lte::grant grant{.subframe = 4,
                                .tbs = 8 * static_cast<int>(text.size()),
                                .rnti = 61,
                                .prb_start = {10, 10},
                                .prb_count = 3,
                                .bits_per_symbol = 2};
    auto samples = transmit_pusch(cell, grant, std::vector<uint8_t>(text.begin(), text.end()));

    samples.insert(samples.begin(), 1000, 0);
    std::mt19937 random;
    std::normal_distribution<float> noise(0, 0.3f);
    const float radians_per_sample = 2 * std::numbers::pi * 2000 / (15e3 * cell.fft_size);
    for (size_t i = 0; i < samples.size(); ++i)
        samples[i] = samples[i] * std::polar(1.0f, radians_per_sample * i) +
                     std::complex<float>{noise(random), noise(random)};

    uplink_receiver receiver(cell, {grant});
    for (const received_pusch& each : receiver.receive({samples}, true))
        if (each.crc_ok)
            std::cout << std::string(each.payload.begin(), each.payload.end()) << '\n'
                      << "at sample " << each.sample << ", " << each.freq_offset << " Hz off, "
                      << each.snr_db << " dB\n";
}
