#pragma once

#include <gnuradio/blindrx/receiver/beliefs.h>
#include <gnuradio/blindrx/waveform/dft.h>
#include <gnuradio/blindrx/waveform/packet.h>

namespace gr::blindrx::receiver
{

struct equalizer_job {
    const float* item;
    const float* channel;
    symbol_beliefs* beliefs;
    /// The packet's soft bits: the decoder's on the way in, the equaliser's on the way out.
    float* planes;
    /// Layers that have a new prior in `planes`, and layers whose soft bits are wanted.
    per_layer<bool> fresh = {false, false}, wanted = {true, true};
    /// Result: the mean squared distance of a wanted layer's symbols from the constellation.
    per_layer<float> squared_evm = {};
};

/// The soft-PIC frequency-domain equaliser. For each SC-FDMA symbol, with prior means x and mean
/// variances V = diag(v), and on each subcarrier G = H^H H / noise and m = H^H Y / noise:
///
///     A = (I + G V)^-1      mu = the mean over subcarriers of diag(A G)
///     z = x + IDFT(A (m - G DFT(x))) / mu,  with error variance 1 / mu - v
///
/// With no prior, x = 0 and v = 1, and that is linear MMSE.
class equalizer
{
public:
    explicit equalizer(waveform::packet_layout layout);

    /// Jobs that fill the transforms' lanes and still stay in the cache.
    int group_size() const;

    /// Turns soft bits into the prior. Where the beliefs hold an earlier estimate, the soft bits
    /// are taken to include it, and expectation propagation takes part of it out again.
    void take_prior(std::span<const equalizer_job> jobs);

    void equalize(std::span<equalizer_job> jobs);

private:
    waveform::packet_layout d_layout;
    waveform::dft d_spread, d_despread;
};

} // namespace gr::blindrx::receiver
