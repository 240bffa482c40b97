// The eight-state code that both halves of the turbo code use (TS 36.212 5.1.3.2.1).
// A state is the shift register, newest bit highest.
#pragma once

namespace gr::blindrx::fec::turbo
{

constexpr int states = 8;
constexpr int tail_steps = 3;

constexpr int feedback(int state)
{
    return (state >> 1 ^ state) & 1;
}

constexpr int next_state(int state, int bit)
{
    return (bit ^ feedback(state)) << 2 | state >> 1;
}

constexpr int parity_bit(int state, int bit)
{
    return (bit ^ feedback(state) ^ state >> 2 ^ state) & 1;
}

/// The same register contents, to a decoder that reads the block backwards.
constexpr int mirrored(int state)
{
    return state >> 2 | (state & 2) | (state & 1) << 2;
}

/// Where a coded block holds a tail bit: the twelve are dealt to the three streams in turn.
constexpr int tail_position(int block_size, int encoder, int step, int is_parity)
{
    const int index = 2 * (tail_steps * encoder + step) + is_parity;
    return index % 3 * (block_size + 4) + block_size + index / 3;
}

} // namespace gr::blindrx::fec::turbo
