// Between the interleaved I and Q of files, and one stream of samples for each channel.
// Integers span -1 to 1, and unsigned ones are centred on their middle.
#pragma once

#include "dsp/rows.h"

#include <span>

namespace gr::blindrx::dsp
{

/// How an I or a Q is stored, in the machine's byte order.
struct part_type {
    /// 'f', 'i' or 'u'
    char kind;
    int bytes;
};

/// `count` samples for each channel.
void unpack_samples(part_type type, const void* parts, size_t count,
                    std::span<sample* const> channels);

/// Integers are rounded, and saturate.
void pack_samples(part_type type, std::span<const sample* const> channels, size_t count,
                  void* parts);

} // namespace gr::blindrx::dsp
