#include "receiver/error_count.h"

#include <bit>

namespace gr::blindrx::receiver
{

void sent_bits::encode(const phy::plan& planned, int user, const uint8_t* payload)
{
    const auto& word = *planned.codewords[user];
    const int layers = planned.allocation.layers / planned.users;
    d_signs.assign(planned.llr_offset(user + layers) - planned.llr_offset(user), 0);
    d_bytes.resize(word.code.block_bytes());
    d_coded.resize(word.code.coded_bits());
    word.code.segment({payload, size_t(word.code.payload_bytes())}, d_bytes);
    for (size_t index = 0; index < word.maps.size(); ++index) {
        const auto& block = word.code.blocks()[index];
        word.code.encode(block, d_bytes, d_coded);
        word.maps[index].for_each([coded = &d_coded[block.first_coded],
                                   signs = d_signs.data()](int source, uint32_t position) {
            signs[position] = 2 * coded[source] - 1;
        });
    }
}

int sent_bits::count_errors(const float* llr_buffer) const
{
    int errors = 0;
    for (size_t i = 0; i < d_signs.size(); ++i)
        errors += d_signs[i] == (llr_buffer[i] > 0 ? -1 : 1);
    return errors;
}

int differing_bits(const uint8_t* a, const uint8_t* b, int bytes)
{
    if (std::equal(a, a + bytes, b))
        return 0;
    int count = 0, at = 0;
    for (uint64_t x, y; at + 8 <= bytes; at += 8) {
        std::memcpy(&x, a + at, 8);
        std::memcpy(&y, b + at, 8);
        count += std::popcount(x ^ y);
    }
    for (; at < bytes; ++at)
        count += std::popcount(uint8_t(a[at] ^ b[at]));
    return count;
}

pass_score score_without_pass(const phy::codeword& word, const uint8_t* sent,
                              const uint8_t* payload)
{
    int bits = 0;
    for (const auto& map : word.maps)
        bits += std::ssize(map.sources);
    return {bits / 2, differing_bits(sent, payload, word.code.payload_bytes()), false};
}

} // namespace gr::blindrx::receiver
