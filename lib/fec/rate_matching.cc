#include "fec/rate_matching.h"
#include "cache.h"
#include <gnuradio/blindrx/require.h>

#include <algorithm>
#include <array>

namespace gr::blindrx::fec
{
namespace
{

constexpr int columns = 32, streams = 3;

/// Table 5.1.4-1 is the reversal of five bits.
int permuted(int column)
{
    int reversed = 0;
    for (int bit = 0; bit < 5; ++bit)
        reversed |= (column >> bit & 1) << (4 - bit);
    return reversed;
}

/// Without its dummy and filler bits.
struct circular_buffer {
    std::vector<uint16_t> indices;
    std::array<size_t, redundancy_versions> starts;
};

circular_buffer turbo_buffer(int stream_size, int filler_bits)
{
    const int rows = (stream_size + columns - 1) / columns;
    const int padded = rows * columns, dummies = padded - stream_size;
    std::vector<int> interleaved;
    for (int column = 0; column < columns; ++column)
        for (int position = permuted(column); position < padded; position += columns)
            interleaved.push_back(position);

    circular_buffer buffer{};
    // The systematic stream comes first, and then the two parity streams in turn.
    for (int k = 0, rv = 0; k < streams * padded; ++k) {
        if (rv < redundancy_versions && k == rows * (24 * rv + 2))
            buffer.starts[rv++] = buffer.indices.size();
        const int stream = k < padded ? 0 : 1 + (k - padded) % 2;
        const int next = interleaved[stream ? (k - padded) / 2 : k] + (stream == 2);
        const int position = (next == padded ? 0 : next) - dummies;
        if (position >= (stream < 2 ? filler_bits : 0))
            buffer.indices.push_back(stream * stream_size + position);
    }
    return buffer;
}

} // namespace

std::vector<uint16_t> rate_matching(int block_size, int filler_bits, int sent_bits, int rv)
{
    require(block_size >= 40 && block_size <= 6144, "block_size must be 40 to 6144");
    require(rv >= 0 && rv < redundancy_versions, "rv must be 0 to 3, not ", rv);
    static cache<std::pair<int, int>, circular_buffer> buffers(256);
    const auto buffer = buffers.get({block_size, filler_bits},
                                    [&] { return turbo_buffer(block_size + 4, filler_bits); });

    std::vector<uint16_t> table(sent_bits);
    for (size_t done = 0, k = buffer->starts[rv]; done < table.size(); k = 0) {
        const size_t count = std::min(table.size() - done, buffer->indices.size() - k);
        std::copy_n(buffer->indices.begin() + k, count, table.begin() + done);
        done += count;
    }
    return table;
}

std::vector<uint16_t> convolutional_buffer(int stream_size)
{
    const int dummies = (columns - stream_size % columns) % columns;
    std::vector<uint16_t> buffer;
    for (int stream = 0; stream < streams; ++stream)
        for (int column = 0; column < columns; ++column)
            // Table 5.1.4-2 is table 5.1.4-1 with the lowest bit inverted.
            for (int i = (permuted(column) ^ 1) - dummies; i < stream_size; i += columns)
                if (i >= 0)
                    buffer.push_back(stream * stream_size + i);
    return buffer;
}

} // namespace gr::blindrx::fec
