// What the polar decoder asks of its searches, and what they know of the code.
#pragma once

#include "fec/polar/rows.h"

#include "aligned.h"
#include <gnuradio/blindrx/fec/polar_code.h>

#include <memory>

namespace gr::blindrx::fec
{

/// Bytes from one row of `size` values to the next. Vectors may overrun a row, and the extra cache
/// line keeps rows whose size is a power of two out of each other's cache sets.
constexpr size_t row_stride(size_t size)
{
    return round_up(size, vector_bytes) + vector_bytes;
}

inline size_t info_bytes(const polar_code& code)
{
    return round_up(code.info_bits(), 8) / 8;
}

/// True without a CRC. Clears the spare bits of the last byte.
inline bool crc_holds(const polar_code& code, uint8_t* info)
{
    if (!code.check())
        return true;
    const size_t bytes = info_bytes(code);
    info[bytes - 1] &= 0xFF << (8 * bytes - code.info_bits());
    const size_t reflected = code.chain().crc_reflected ? code.segment_bits() / 8 : 0;
    uint32_t state = 0;
    for (size_t i = 0; i < reflected; ++i)
        state = code.check()->of_bytes({&reversed_bytes[info[i]], 1}, state);
    return code.check()->of_bytes({info + reflected, info + bytes}, state) == code.crc_residue();
}

/// Decodes a group of words. It first brings them to natural order and frozen zeros.
///
/// From then on a NEGATIVE soft value means 1, so that a decision is the value's own sign bit.
class polar_search
{
public:
    virtual ~polar_search() = default;
    /// Words in a full group.
    virtual int width() const = 0;
    /// `soft` has `count` words of `length()`, back to back, and may be read in whole vectors.
    /// `info` has room for `width()` rows of `info_bytes`, first bit highest, which follow
    /// `row_stride`.
    virtual void decode(const int8_t* soft, int count, uint8_t* info) = 0;
};

/// Both keep a reference to the code. Only the list follows parity-check bits.
std::unique_ptr<polar_search> make_sc_search(const polar_code& code);
std::unique_ptr<polar_search> make_list_search(const polar_code& code, int list_size);

/// What the positions under a node of the decoding tree are.
enum class node_kind : uint8_t { frozen, info, parity, mixed };

/// Node 1 is the root, and node i has children 2i and 2i + 1. Positions from the code's length up
/// to `leaves` are frozen. Parity-check bits need each earlier bit of u, so with them only frozen
/// nodes are taken whole.
inline std::vector<node_kind> decoding_tree(const polar_code& code, int leaves)
{
    std::vector<node_kind> tree(2 * size_t(leaves), node_kind::frozen);
    for (const int position : code.info_positions())
        tree[leaves + position] = node_kind::info;
    const auto& parity_positions = code.chain().parity_positions;
    for (const int position : parity_positions)
        tree[leaves + position] = node_kind::parity;
    for (int node = leaves - 1; node > 0; --node) {
        const node_kind left = tree[2 * node];
        const bool whole = left == node_kind::frozen || parity_positions.empty();
        tree[node] = whole && left == tree[2 * node + 1] ? left : node_kind::mixed;
    }
    return tree;
}

} // namespace gr::blindrx::fec
