// Where the turbo decoder keeps each bit.
//
// A block is cut into windows of equal length, which are decoded side by side. A row holds one
// trellis step of 64 windows, on every vector target. The lanes of one block are its slot.
//
// The interleaver is a polynomial, so it sends a whole row to one row, and windows that are equal
// modulo a power of two to windows that are so too. With those sharing a 16-byte part of the row,
// interleaving is one byte shuffle and a store for each part.
#pragma once

#include <gnuradio/blindrx/aligned.h>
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

/// For each lane, where its window starts in a buffer that holds the slots' blocks in order.
using lane_offsets = std::array<int, row_lanes>;

/// Moves rows: the parts of row j are shuffled by `order[j]` and stored at bytes `targets[j]`.
struct permutation {
    rows order;
    std::vector<std::array<uint16_t, row_lanes / part_lanes>> targets;
};

struct layout {
    explicit layout(const turbo_code& code);

    int lane(int slot, int window) const;
    lane_set lanes_of(int slot) const;
    /// For a buffer in which slots are `stride` bytes apart.
    lane_offsets offsets(int stride) const;

    int windows;
    int steps;
    int slots;
    lane_set first_windows = 0, last_windows = 0;
    permutation interleave, deinterleave;
    /// Of a single row.
    permutation to_next_window, to_previous_window;
};

} // namespace gr::blindrx::fec::turbo
