// Vector operations on the turbo decoder's rows. Each serves at least the lanes that it is given.
#pragma once

#include "fec/turbo/layout.h"

namespace gr::blindrx::fec::turbo
{

/// Fills rows, at least 16, from blocks in their natural order.
void read_rows(const int8_t* blocks, const lane_offsets& offsets, lane_set lanes, rows& to);
void write_rows(const rows& from, lane_set lanes, const lane_offsets& offsets, int8_t* blocks);

/// Changes no other lane.
void copy_lanes(const rows& from, lane_set lanes, rows& to);

void permute(const rows& from, const permutation& plan, lane_set lanes, rows& to);

/// A byte for each lane, as the lanes in which each of its bits is set.
using bit_slices = std::array<lane_set, 8>;

/// In each lane, the exclusive or of the weights whose LLR is positive.
bit_slices weigh_ones(const rows& llrs, const rows& weights, lane_set lanes);

/// Packs hard decisions, first bit highest. It reads `llrs` up to a multiple of 64.
void decide(const int8_t* llrs, std::span<uint8_t> bytes);

/// The inverse: any number of bits, one a byte.
void unpack(const uint8_t* bytes, std::span<uint8_t> bits);

} // namespace gr::blindrx::fec::turbo
