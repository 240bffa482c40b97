#include <gnuradio/blindrx/fec/rate_matching.h>
#include <gnuradio/blindrx/require.h>

namespace gr::blindrx::fec
{
namespace
{

constexpr int columns = 32;
constexpr int absent = -1;

/// Table 5.1.4-1 is the reversal of five bits.
int permuted(int column)
{
    int reversed = 0;
    for (int bit = 0; bit < 5; ++bit)
        reversed |= (column >> bit & 1) << (4 - bit);
    return reversed;
}

std::vector<int> circular_buffer(int stream_size, int filler_bits, int rows)
{
    const int padded = rows * columns, dummies = padded - stream_size;
    const auto index = [&](int stream, int position) {
        position -= dummies;
        return position < (stream < 2 ? filler_bits : 0) ? absent : stream * stream_size + position;
    };
    std::vector<int> buffer(3 * padded);
    for (int k = 0; k < padded; ++k) {
        const int position = permuted(k / rows) + columns * (k % rows);
        buffer[k] = index(0, position);
        buffer[padded + 2 * k] = index(1, position);
        buffer[padded + 2 * k + 1] = index(2, (position + 1) % padded);
    }
    return buffer;
}

} // namespace

std::vector<uint16_t> rate_matching(int block_size, int filler_bits, int sent_bits, int rv)
{
    require(block_size >= 40 && block_size <= 6144, "block_size must be 40 to 6144");
    require(rv >= 0 && rv < redundancy_versions, "rv must be 0 to 3, not ", rv);
    const int rows = (block_size + 4 + columns - 1) / columns;
    const auto buffer = circular_buffer(block_size + 4, filler_bits, rows);

    std::vector<uint16_t> table;
    for (size_t k = rows * (24 * rv + 2); std::ssize(table) < sent_bits; ++k)
        if (const int index = buffer[k % buffer.size()]; index != absent)
            table.push_back(index);
    return table;
}

} // namespace gr::blindrx::fec
