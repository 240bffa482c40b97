#include <gnuradio/blindrx/fec/turbo_codec.h>
#include <gnuradio/blindrx/require.h>

#include "fec/turbo/rows.h"

#include <algorithm>

namespace gr::blindrx::fec
{
namespace
{

/// Blocks decoded in one go: many rows of them, yet little memory however long the input.
constexpr size_t chunk = 512;

} // namespace

turbo_codec::turbo_codec(int block_size, const std::string& crc_name)
    : d_code(block_size), d_crc(crc_name.empty() ? nullptr : &crc::named(crc_name)),
      d_block(block_size)
{
}

turbo_decoder& turbo_codec::decoder()
{
    return d_decoder ? *d_decoder : d_decoder.emplace(d_code.block_size());
}

size_t turbo_codec::count_blocks(size_t payload_items, size_t coded_items) const
{
    const size_t blocks = payload_items / payload_size();
    require(payload_items == blocks * payload_size() && coded_items == blocks * coded_size(),
            "payloads and coded values must hold the same whole number of blocks");
    return blocks;
}

void turbo_codec::encode(std::span<const uint8_t> payloads, std::span<uint8_t> coded)
{
    if (!d_crc)
        return d_code.encode(payloads, coded);
    const size_t blocks = count_blocks(payloads.size(), coded.size());
    for (size_t block = 0; block < blocks; ++block) {
        const auto payload = payloads.subspan(block * payload_size(), payload_size());
        const uint32_t parity = d_crc->of_bits(payload);
        auto to = std::ranges::copy(payload, d_block.begin()).out;
        for (int bit = d_crc->width() - 1; bit >= 0; --bit)
            *to++ = parity >> bit & 1;
        d_code.encode(d_block, coded.subspan(block * coded_size(), coded_size()));
    }
}

template <class Soft>
void turbo_codec::decode(std::span<const Soft> soft, int iterations, std::span<uint8_t> payloads,
                         std::span<outcome> outcomes)
{
    const size_t blocks = count_blocks(payloads.size(), soft.size());
    require(outcomes.empty() || outcomes.size() == blocks, "outcomes must have one for each block");
    const size_t bytes = d_code.block_size() / 8;
    for (size_t first = 0; first < blocks; first += chunk) {
        d_jobs.assign(std::min(chunk, blocks - first), {});
        d_bytes.resize(d_jobs.size() * bytes);
        for (size_t i = 0; i < d_jobs.size(); ++i) {
            d_jobs[i].set_soft(soft.subspan((first + i) * coded_size(), coded_size()));
            d_jobs[i].bytes = std::span(d_bytes).subspan(i * bytes, bytes);
        }
        decoder().decode(d_jobs, {iterations, d_crc});
        // Without CRCs to leave out, the payloads are one run of bits.
        const size_t run = d_crc ? 1 : d_jobs.size();
        for (size_t i = 0; i < d_jobs.size(); i += run)
            turbo::unpack(d_jobs[i].bytes.data(),
                          payloads.subspan((first + i) * payload_size(), run * payload_size()));
        for (size_t i = 0; i < d_jobs.size() && !outcomes.empty(); ++i)
            outcomes[first + i] = {d_jobs[i].iterations, d_jobs[i].crc_ok};
    }
}

template void turbo_codec::decode(std::span<const float>, int, std::span<uint8_t>,
                                  std::span<outcome>);
template void turbo_codec::decode(std::span<const int8_t>, int, std::span<uint8_t>,
                                  std::span<outcome>);

} // namespace gr::blindrx::fec
