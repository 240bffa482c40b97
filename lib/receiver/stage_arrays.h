// Between the kernels' rows and the plain arrays that a user's stage works on, for one packet.
//
// Every array starts with the SC-FDMA symbol and ends with the subcarrier. Grid, channel and noise
// are on the scale of the samples, and LLRs are those of the constellation's bits, still scrambled.
#pragma once

#include "receiver/equalizer.h"

namespace gr::blindrx::receiver
{

/// The bits of a constellation symbol that an array of LLRs has room for.
int most_bits(const phy::plan& planned);

/// [symbol][antenna][subcarrier]
void read_grid(const equalizer_job& job, sample* out);
/// [pilot symbol][layer][subcarrier]
void read_pilots(const equalizer_job& job, sample* out);
/// [symbol][antenna][layer][subcarrier]
void read_channel(const equalizer_job& job, sample* out);
/// [symbol][antenna], as the equaliser takes it: with the estimate's error and any misfit.
void read_noise(const equalizer_job& job, float* out);
/// The prior: [data symbol][layer][subcarrier], and [data symbol][layer].
void read_mean(const equalizer_job& job, sample* out);
void read_variance(const equalizer_job& job, float* out);
/// The estimate, in the same shapes. A layer that is cancelled has its known symbols.
void read_symbols(const equalizer_job& job, sample* out);
void read_error(const equalizer_job& job, float* out);
/// [data symbol][layer][bit][subcarrier]
void read_llrs(const equalizer_job& job, float* out);
void read_feedback(const equalizer_job& job, float* out);

/// Makes a channel with one of `symbol_hops` for each symbol. Its slopes must be zero already.
void write_channel(const phy::received_grid& grid, const sample* response, const float* noise,
                   float* channel);
/// Gives the job that channel, in its `channel_room`.
void write_channel(equalizer_job& job, const sample* response, const float* noise);
/// These two leave cancelled layers alone.
void write_symbols(equalizer_job& job, const sample* symbols, const float* error);
void write_llrs(equalizer_job& job, const float* llrs);

} // namespace gr::blindrx::receiver
