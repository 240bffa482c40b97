#pragma once

#include "dsp/dft.h"
#include "phy/packet.h"
#include "receiver/soft_symbols.h"

#include <cmath>
#include <functional>

namespace gr::blindrx::receiver
{

/// One value for each data symbol.
using per_symbol = std::array<float, phy::max_symbols>;

/// The hops of a channel that is given for each symbol.
std::span<const phy::hop> symbol_hops(const phy::allocation& where);

struct equalizer_job {
    phy::received_grid grid;
    const float* channel;
    soft_symbols* soft;
    /// The decoder's soft bits on the way in, and the equaliser's LLRs on the way out.
    float* llr_buffer;
    /// Layers that have a new prior in `llr_buffer`, and layers whose LLRs are wanted.
    per_layer<bool> fresh = {false, false}, wanted = {true, true};
    /// For two users, the mean errors below which they are likely to decode, or NaN. If just one is
    /// below its own, the other `waits` for that one's cancellation, and is no longer wanted.
    per_layer<float> decodable_error = {NAN, NAN};
    per_layer<bool> waits = {false, false};
    /// Whether the LLRs allow for model error and suit the decoder, or are just the equations'.
    bool calibrate = true;
    /// Result: the mean squared distance of a wanted layer's symbols from the constellation.
    per_layer<float> squared_evm = {};
    /// Result: what the estimated noise was multiplied by.
    per_symbol noise_factor = [] {
        per_symbol ones;
        ones.fill(1);
        return ones;
    }();
    /// Those of `channel`.
    std::span<const phy::hop> hops = grid.plan.allocation.hops;

    /// For a user's stages: the passes made so far, the decoder's LLRs, and room for a channel with
    /// `symbol_hops`.
    int pass = 0;
    const float* feedback = nullptr;
    float* channel_room = nullptr;
};

/// Makes `pointers` those to the jobs.
void point_to(std::span<equalizer_job> jobs, std::vector<equalizer_job*>& pointers);

/// Code from outside that stands in for a stage of the loop. It reads and writes the jobs.
struct user_stage {
    std::function<void(std::span<equalizer_job* const>)> call = nullptr;
    /// Whether the built-in stage must run first.
    bool reads_builtin = true;
};

/// Writes a layer's LLRs, and returns each symbol's mean squared distance from the constellation.
per_symbol demap_layer(const equalizer_job& job, int layer);

/// The soft-PIC frequency-domain equaliser. For each SC-FDMA symbol, with prior means x and mean
/// variances V = diag(v), and on each subcarrier G = H^H H / noise and m = H^H Y / noise:
///
///     A = (I + G V)^-1      mu = the mean over subcarriers of diag(A G)
///     z = x + IDFT(A (m - G DFT(x))) / mu,  with error variance 1 / mu - v
///
/// With no prior, x = 0 and v = 1, and that is linear MMSE.
///
/// The estimated noise is what the pilots see. A transmitter's distortion, a channel that changes
/// more than its model, and a ramp or a burst in one symbol show only in z. At a high SNR they are
/// most of the error, and a filter that ignores them amplifies them. So a packet in which z fits
/// the constellation far worse than predicted is equalised again, with each symbol's noise raised.
class equalizer
{
public:
    /// Jobs like this that fill the transforms' lanes and still stay in the cache.
    static int group_size(const phy::received_grid& grid);

    /// Turns soft bits into the prior. Where the soft symbols hold an earlier estimate, the soft
    /// bits are taken to include it, and expectation propagation takes part of it out again.
    void take_prior(std::span<const equalizer_job> jobs);

    /// From the prior to LLRs. A user's stage takes the place of `filter`.
    void equalize(std::span<equalizer_job> jobs, const user_stage& own = {});

    /// The equations alone: writes z and its error variance.
    void filter(std::span<equalizer_job* const> jobs);

private:
    std::vector<equalizer_job*> d_pending;
    dsp::dft_bank d_spread{dsp::dft::forward}, d_despread{dsp::dft::inverse};
};

} // namespace gr::blindrx::receiver
