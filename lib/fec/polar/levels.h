// Brings a group of polar words to the level at which the searches neither saturate nor round
// too coarsely. Each word is scaled by itself, to the same bytes on every vector target.
#pragma once

#include <cstdint>
#include <span>

namespace gr::blindrx::fec
{

/// Scales the first `known.size()` words of `soft` to the mean magnitude `mean`, and counts each
/// one's values that are not erased. Returns `scratch`, which has room for those words and a
/// vector.
const int8_t* level_words(std::span<const float> soft, size_t length, float mean, int8_t* scratch,
                          std::span<size_t> known);

/// The same, but only words well above `mean` are scaled. If none is, it may return `soft` itself.
const int8_t* level_words(std::span<const int8_t> soft, size_t length, float mean, int8_t* scratch,
                          std::span<size_t> known);

} // namespace gr::blindrx::fec
