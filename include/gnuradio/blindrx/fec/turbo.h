// The LTE turbo code (TS 36.212 5.1.3.2).
#pragma once

#include <gnuradio/blindrx/fec/crc.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace gr::blindrx::fec
{

/// One block size. Coded blocks are the streams d0, d1, d2 in turn, each of K + 4 values.
class turbo_code
{
public:
    explicit turbo_code(int block_size);

    /// The 188 sizes, ascending.
    static std::span<const int> block_sizes();

    int block_size() const { return d_block_size; }
    int coded_size() const { return 3 * (d_block_size + 4); }

    /// The second encoder's bit i is bit `interleaver()[i]` of the block.
    std::span<const uint16_t> interleaver() const { return d_interleaver; }

    /// Any whole number of blocks, one bit a byte (its lowest).
    void encode(std::span<const uint8_t> bits, std::span<uint8_t> coded) const;

private:
    int d_block_size;
    std::vector<uint16_t> d_interleaver;
};

/// One block for `turbo_decoder::decode`.
struct turbo_job {
    /// LLRs of any scale, positive for 1. Zero or NaN is an erasure; an infinity is a known bit.
    std::span<const float> soft;
    /// Receives K / 8 bytes, first bit highest.
    std::span<uint8_t> bytes;
    /// Optional, `state_size()` long: where decoding starts from and is left. Zeros start afresh.
    /// A block that the CRC stopped leaves it as it was.
    std::span<int8_t> state;
    /// Optional: receives a posteriori LLRs of all coded bits, unless the CRC stopped the block.
    std::span<int8_t> posterior;

    /// Results. `posterior` times `llr_step` is on the scale of `soft`.
    float llr_step = 0;
    int iterations = 0;
    /// The CRC passed on evidence: a block of erasures, which decodes to zeros, does not.
    bool crc_ok = false;

    /// Read in place of `soft` if that is empty. Any scale will do here too.
    std::span<const int8_t> soft_int8 = {};
    /// Under a CRC, this block's own limit in place of the options' `iterations`. 0 is none.
    int max_iterations = 0;

    void set_soft(std::span<const float> values) { soft = values; }
    void set_soft(std::span<const int8_t> values) { soft_int8 = values; }
};

struct turbo_options {
    static constexpr int most_iterations = 1000;

    int iterations = 6;
    /// If given, a block stops as soon as it passes. If not, it stops once it has converged, unless
    /// its job has a `state` or a `posterior`.
    const crc* stop = nullptr;
    /// The CRC runs over this many consecutive jobs (1 or 2), which stop together.
    int crc_span = 1;
    /// Scales extrinsic LLRs down further. That suits an iterative receiver, whose soft bits are
    /// surer than they should be and which feeds the result back.
    bool cautious = false;

    /// Throws if a member is out of range.
    void check() const;
};

/// Owns the scratch memory for one thread.
class turbo_decoder
{
public:
    explicit turbo_decoder(int block_size);
    turbo_decoder(turbo_decoder&&) noexcept;
    turbo_decoder& operator=(turbo_decoder&&) noexcept;
    ~turbo_decoder();

    int state_size() const;
    /// Blocks that fill the vector lanes.
    int batch_size() const;

    void decode(std::span<turbo_job> jobs, const turbo_options& options);

private:
    class engine;
    std::unique_ptr<engine> d_engine;
    /// For a CRC over two blocks that each fill the vector lanes.
    std::unique_ptr<engine> d_pair_engine;
};

} // namespace gr::blindrx::fec
