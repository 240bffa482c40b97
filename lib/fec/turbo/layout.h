// Where the turbo decoder keeps each bit.
//
// A block is cut into windows of equal length, which are decoded side by side. A row holds one
// trellis step of 64 windows, on every vector target. The lanes of one block are its slot.
//
// Odd windows lie in the rows back to front. So windows 2i and 2i + 1 are partners that touch in
// the last row, and windows 2i + 1 and 2i + 2 are neighbours that touch in the first.
//
// The interleaver is a polynomial, so it keeps together the bits that have the same offset in their
// windows and whose windows are equal modulo a power of two. Those share a 16-byte part of a row,
// and interleaving is one byte shuffle and a store for each part.
#pragma once

#include <gnuradio/blindrx/fec/turbo.h>

#include <array>

namespace gr::blindrx::fec::turbo
{

constexpr int row_lanes = 64;
constexpr int part_lanes = 16;

struct alignas(row_lanes) row {
    int8_t lane[row_lanes];
};
using rows = std::vector<row>;

/// One bit for each lane of a row.
using lane_set = uint64_t;

/// For each part of a row, the byte at which some other part starts.
using part_starts = std::array<uint16_t, row_lanes / part_lanes>;

/// The odd windows, and where partners are: each has the same offset in its part.
constexpr lane_set reversed_lanes = 0xFFFF0000FFFF0000;
constexpr part_starts partner_parts = {16, 0, 48, 32};

/// For each lane, where its window starts in a buffer that holds the slots' blocks in order.
using lane_offsets = std::array<int, row_lanes>;

/// Moves rows: the parts of row j are shuffled by `order[j]` and stored at bytes `targets[j]`.
struct permutation {
    rows order;
    std::vector<part_starts> targets;
};

struct layout {
    layout(const turbo_code& code, int least_slots);
    /// Building one takes as long as decoding several blocks, so all decoders share them.
    static std::shared_ptr<const layout> shared(int block_size, int least_slots);

    int lane(int slot, int window) const;
    /// For a buffer in which slots are `stride` bytes apart.
    lane_offsets offsets(int stride) const;

    int windows;
    int steps;
    int slots;
    std::array<lane_set, row_lanes> lanes_of{};
    std::array<int, row_lanes> slot_of{};
    lane_set first_windows = 0, last_windows = 0;
    permutation interleave, deinterleave;
    /// The part that holds a part's neighbours, and their offsets in it.
    part_starts neighbour_parts{};
    row neighbour_order{};
};

} // namespace gr::blindrx::fec::turbo
