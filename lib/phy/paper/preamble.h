// What precedes each packet of the paper's frame on the air: a double cyclic prefix, and one OFDM
// symbol sent twice. Each layer has its own pseudo-random QPSK values on the link's subcarriers,
// so a match is sharp in both time and frequency. A Zadoff-Chu sequence would confuse the two.
// LTE subframes have no preamble.
#pragma once

#include "phy/link.h"

namespace gr::blindrx::phy
{

/// Narrower links get a preamble wider than themselves: fewer values would match noise too often.
constexpr int least_preamble_subcarriers = 64;

int preamble_prefix(const link& link);
int preamble_length(const link& link);
/// Preamble, packet, and half a symbol of silence in which echoes die away.
int burst_length(const link& link);

/// The repeated symbol, by FFT bin: values of size 1, and zeros outside the band.
std::vector<sample> preamble_spectrum(const link& link, int layer);

/// `preamble_length` samples with the power of a packet.
std::vector<sample> preamble(const link& link, int layer);

} // namespace gr::blindrx::phy
