#pragma once

#include "fec/transport_code.h"

namespace gr::blindrx::receiver
{

/// A decoder with no soft output leaves `posterior` alone, and `llr_step` at zero.
using block_job = fec::turbo_job;

/// A soft-in soft-out decoder for code blocks of one kind and size.
class block_decoder
{
public:
    /// Blocks with the same key can share a decoder.
    using key = std::tuple<const void*, int, const fec::crc*>;
    static key key_of(const fec::transport_code& code, const fec::code_block& block);
    static std::unique_ptr<block_decoder> make(const fec::transport_code& code,
                                               const fec::code_block& block, int iterations);

    virtual ~block_decoder() = default;

    /// Blocks that fill the vector lanes.
    virtual int batch_size() const = 0;
    /// Bytes that a block carries from one pass to the next.
    virtual int state_size() const = 0;
    virtual void decode(std::span<block_job> jobs) = 0;
};

} // namespace gr::blindrx::receiver
