#pragma once

#include <gnuradio/blindrx/fec/polar_code.h>
#include <gnuradio/blindrx/fec/turbo.h>

#include <memory>
#include <vector>

namespace gr::blindrx::fec
{

/// One code block of a payload. Its bytes are zero filler, data, and maybe a CRC of its own.
struct code_block {
    int first_byte, bytes, filler_bytes, data_bytes;
    /// The encoder's output, among that of all blocks.
    int first_coded, coded_bits;
    /// Null for a polar word.
    std::shared_ptr<const turbo_code> turbo;
};

/// From one user's payload to coded blocks: CRC, segmentation and code.
class transport_code
{
public:
    /// TS 36.212 5.1 and 5.2.2.
    static transport_code lte(int payload_bytes);
    /// One CRC24A over one turbo block for each layer, as in the paper.
    static transport_code across_layers(int payload_bytes, int layers);
    /// One polar word for each layer, with a CRC of its own.
    static transport_code polar_words(std::shared_ptr<const polar_code> code, int layers,
                                      int list_size);

    int payload_bytes() const { return d_payload_bytes; }
    const std::vector<code_block>& blocks() const { return d_blocks; }
    /// Totals over the blocks.
    int block_bytes() const { return d_blocks.back().first_byte + d_blocks.back().bytes; }
    int coded_bits() const { return d_blocks.back().first_coded + d_blocks.back().coded_bits; }

    const std::shared_ptr<const polar_code>& polar() const { return d_polar; }
    int list_size() const { return d_list_size; }
    /// The CRC that tells a turbo decoder to stop, and the number of blocks that it runs over.
    const crc& stop_crc() const { return d_block_crc ? *d_block_crc : *d_payload_crc; }
    int crc_span() const { return d_block_crc || d_polar ? 1 : static_cast<int>(d_blocks.size()); }

    void segment(std::span<const uint8_t> payload, std::span<uint8_t> block_bytes) const;
    /// Takes the payload out of decoded blocks. Returns whether a CRC around them all holds.
    bool assemble(std::span<const uint8_t> block_bytes, std::span<uint8_t> payload) const;
    /// `block_bytes` and `coded` are those of all blocks.
    void encode(const code_block& block, std::span<const uint8_t> block_bytes,
                std::span<uint8_t> coded) const;

private:
    explicit transport_code(int payload_bytes) : d_payload_bytes(payload_bytes) {}
    code_block& add_block(int bytes, int filler_bytes, int coded_bits);
    void add_turbo_block(int block_size, int filler_bits);

    int d_payload_bytes;
    std::vector<code_block> d_blocks;
    const crc *d_payload_crc = nullptr, *d_block_crc = nullptr;
    std::shared_ptr<const polar_code> d_polar;
    int d_list_size = 1;
};

} // namespace gr::blindrx::fec
