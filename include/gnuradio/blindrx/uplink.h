// The LTE uplink for C++ programs: grants and samples in, transport blocks out.
//
// A grant whose `initial_elements` is 0 is a block's first transmission, and needs no
// `first_subframe`. Bad parameters throw std::invalid_argument.
#pragma once

#include <gnuradio/blindrx/phy/lte/grant.h>

#include <complex>
#include <memory>
#include <span>
#include <vector>

namespace gr::blindrx
{

namespace receiver
{
class cell_receiver;
}

/// What became of one grant.
struct received_pusch {
    phy::lte::grant grant;
    bool crc_ok;
    /// A retransmission of a block that was delivered before.
    bool repeat;
    /// Empty unless the CRC holds.
    std::vector<uint8_t> payload;
    /// Where its subframe starts in the stream.
    int64_t sample;
    /// In Hz.
    double freq_offset;
    float snr_db, evm;
};

/// Finds the grants' subframes in a stream at 15 kHz times `fft_size`, and decodes them with the
/// policy "cascade".
class uplink_receiver
{
public:
    uplink_receiver(const phy::lte::cell& cell, std::vector<phy::lte::grant> grants,
                    int antennas = 1);

    /// Takes the next samples of each antenna, and returns the transmissions that they complete.
    /// With `is_last`, the stream ends with them.
    std::vector<received_pusch>
    receive(const std::vector<std::span<const std::complex<float>>>& antennas, bool is_last);

private:
    std::shared_ptr<receiver::cell_receiver> d_kernel;
};

/// One subframe of samples, as a device sends it. Any control bits are zeros.
std::vector<std::complex<float>> transmit_pusch(const phy::lte::cell& cell,
                                                const phy::lte::grant& grant,
                                                std::span<const uint8_t> payload);

} // namespace gr::blindrx
