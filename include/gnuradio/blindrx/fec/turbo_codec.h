// The turbo code as a user sees it: payloads of one bit a byte, with an optional CRC.
#pragma once

#include <gnuradio/blindrx/fec/turbo.h>

#include <optional>
#include <string>

namespace gr::blindrx::fec
{

/// For one thread at a time. Both directions take any whole number of blocks.
class turbo_codec
{
public:
    struct outcome {
        int iterations;
        bool crc_ok;
    };

    /// `crc_name` is empty, or names a CRC that ends each block and stops its decoding early.
    turbo_codec(int block_size, const std::string& crc_name);

    int payload_size() const { return d_code.block_size() - (d_crc ? d_crc->width() : 0); }
    int coded_size() const { return d_code.coded_size(); }
    bool has_crc() const { return d_crc != nullptr; }
    /// Made on first use, since encoding needs none.
    turbo_decoder& decoder();

    void encode(std::span<const uint8_t> payloads, std::span<uint8_t> coded);

    /// `Soft` is float or int8_t. `outcomes` is empty or has a place for each block.
    template <class Soft>
    void decode(std::span<const Soft> soft, int iterations, std::span<uint8_t> payloads,
                std::span<outcome> outcomes = {});

private:
    size_t count_blocks(size_t payload_items, size_t coded_items) const;

    turbo_code d_code;
    const crc* d_crc;
    std::optional<turbo_decoder> d_decoder;
    std::vector<turbo_job> d_jobs;
    std::vector<uint8_t> d_bytes, d_block;
};

} // namespace gr::blindrx::fec
