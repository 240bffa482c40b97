#include "fec/transport_code.h"
#include "cache.h"
#include <gnuradio/blindrx/fec/bits.h>
#include <gnuradio/blindrx/require.h>

#include <algorithm>

namespace gr::blindrx::fec
{
namespace
{

constexpr int crc_bits = 24, crc_bytes = 3, largest_block = 6144;

int ceil_div(int a, int b)
{
    return (a + b - 1) / b;
}

const int* smallest_size(int bits)
{
    const auto sizes = turbo_code::block_sizes();
    return std::lower_bound(sizes.data(), sizes.data() + sizes.size(), bits);
}

std::array<uint8_t, crc_bytes> parity_bytes(uint32_t parity)
{
    return {uint8_t(parity >> 16), uint8_t(parity >> 8), uint8_t(parity)};
}

} // namespace

transport_code transport_code::lte(int payload_bytes)
{
    transport_code code(payload_bytes);
    code.d_payload_crc = &crc::named("crc24a");
    int bits = 8 * payload_bytes + crc_bits, count = 1;
    if (bits > largest_block) {
        code.d_block_crc = &crc::named("crc24b");
        count = ceil_div(bits, largest_block - crc_bits);
        bits += count * crc_bits;
    }
    const int* size = smallest_size(ceil_div(bits, count));
    const int step = count > 1 ? size[0] - size[-1] : 0, spare = count * *size - bits;
    const int smaller = step ? spare / step : 0;
    for (int r = 0; r < count; ++r)
        code.add_turbo_block(r < smaller ? *size - step : *size, r ? 0 : spare - smaller * step);
    return code;
}

transport_code transport_code::across_layers(int payload_bytes, int layers)
{
    transport_code code(payload_bytes);
    code.d_payload_crc = &crc::named("crc24a");
    const int bits = 8 * payload_bytes + crc_bits;
    require(bits <= layers * largest_block, "payload_bytes must be at most ",
            (layers * largest_block - crc_bits) / 8, ": each layer carries one turbo block");
    const int size = *smallest_size(ceil_div(bits, layers)), filler = layers * size - bits;
    require(filler < size, "payload_bytes is too small to give each layer a part");
    for (int layer = 0; layer < layers; ++layer)
        code.add_turbo_block(size, layer ? 0 : filler);
    return code;
}

transport_code transport_code::polar_words(std::shared_ptr<const polar_code> polar, int layers,
                                           int list_size)
{
    require(polar->check() && polar->payload_bits() % 8 == 0,
            "a link's polar code needs a crc and a payload of whole bytes");
    transport_code code(layers * polar->payload_bits() / 8);
    for (int layer = 0; layer < layers; ++layer)
        code.add_block(polar->payload_bits() / 8, 0, polar->length());
    code.d_list_size = list_size;
    code.d_polar = std::move(polar);
    return code;
}

code_block& transport_code::add_block(int bytes, int filler_bytes, int coded)
{
    const bool first = d_blocks.empty();
    return d_blocks.emplace_back(
        code_block{.first_byte = first ? 0 : block_bytes(),
                   .bytes = bytes,
                   .filler_bytes = filler_bytes,
                   .data_bytes = bytes - filler_bytes - (d_block_crc ? crc_bytes : 0),
                   .first_coded = first ? 0 : coded_bits(),
                   .coded_bits = coded,
                   .turbo = nullptr});
}

void transport_code::add_turbo_block(int block_size, int filler_bits)
{
    static cache<int, turbo_code> codes(turbo_code::block_sizes().size());
    const auto turbo = codes.get(block_size, [&] { return turbo_code(block_size); });
    add_block(block_size / 8, filler_bits / 8, turbo->coded_size()).turbo = turbo;
}

void transport_code::segment(std::span<const uint8_t> payload, std::span<uint8_t> block_bytes) const
{
    std::vector<uint8_t> data(payload.begin(), payload.end());
    if (d_payload_crc)
        for (const uint8_t byte : parity_bytes(d_payload_crc->of_bytes(payload)))
            data.push_back(byte);

    auto next = data.begin();
    for (const auto& block : d_blocks) {
        const auto first = block_bytes.begin() + block.first_byte;
        const auto last =
            std::copy_n(next, block.data_bytes, std::fill_n(first, block.filler_bytes, 0));
        next += block.data_bytes;
        if (d_block_crc)
            std::copy_n(parity_bytes(d_block_crc->of_bytes({first, last})).begin(), crc_bytes,
                        last);
    }
}

bool transport_code::assemble(std::span<const uint8_t> block_bytes,
                              std::span<uint8_t> payload) const
{
    uint32_t remainder = 0;
    payload = payload.first(d_payload_bytes);
    for (const auto& block : d_blocks) {
        const auto data =
            block_bytes.subspan(block.first_byte + block.filler_bytes, block.data_bytes);
        const size_t taken = std::min(data.size(), payload.size());
        std::copy_n(data.begin(), taken, payload.begin());
        payload = payload.subspan(taken);
        // Without block CRCs, the decoder has checked the payload's already.
        if (d_block_crc)
            remainder = d_payload_crc->of_bytes(data, remainder);
    }
    return remainder == 0;
}

void transport_code::encode(const code_block& block, std::span<const uint8_t> block_bytes,
                            std::span<uint8_t> coded) const
{
    std::array<uint8_t, polar_code::max_length> storage;
    const auto bits = std::span(storage).first(8 * block.bytes);
    unpack_bits(block_bytes.subspan(block.first_byte, block.bytes), bits);
    coded = coded.subspan(block.first_coded, block.coded_bits);
    if (block.turbo)
        block.turbo->encode(bits, coded);
    else
        d_polar->encode(bits, coded);
}

} // namespace gr::blindrx::fec
