#include "receiver/block_decoder.h"

#include "aligned.h"
#include <gnuradio/blindrx/fec/bits.h>
#include <gnuradio/blindrx/fec/polar_decoder.h>

namespace gr::blindrx::receiver
{
namespace
{

class turbo_blocks : public block_decoder
{
public:
    turbo_blocks(int block_size, fec::turbo_options options)
        : d_kernel(block_size), d_options(options)
    {
    }

    int batch_size() const override { return d_kernel.batch_size(); }
    int state_size() const override { return d_kernel.state_size(); }
    void decode(std::span<block_job> jobs) override { d_kernel.decode(jobs, d_options); }

private:
    fec::turbo_decoder d_kernel;
    fec::turbo_options d_options;
};

class polar_words : public block_decoder
{
public:
    explicit polar_words(const fec::transport_code& code) : d_kernel(code.polar(), code.list_size())
    {
    }

    int batch_size() const override { return vector_bytes; }
    int state_size() const override { return 0; }

    void decode(std::span<block_job> jobs) override
    {
        const size_t bits = d_kernel.code().payload_bits();
        d_soft.clear();
        for (const auto& job : jobs)
            d_soft.insert(d_soft.end(), job.soft.begin(), job.soft.end());
        d_bits.resize(jobs.size() * bits);
        d_passed.resize(jobs.size());
        d_kernel.decode(std::span<const float>(d_soft), d_bits, d_passed);
        for (size_t i = 0; i < jobs.size(); ++i) {
            jobs[i].crc_ok = d_passed[i];
            fec::pack_bits(std::span(d_bits).subspan(i * bits, bits), jobs[i].bytes);
        }
    }

private:
    fec::polar_decoder d_kernel;
    std::vector<float> d_soft;
    std::vector<uint8_t> d_bits, d_passed;
};

} // namespace

block_decoder::key block_decoder::key_of(const fec::transport_code& code,
                                         const fec::code_block& block)
{
    if (block.turbo)
        return {block.turbo.get(), code.crc_span(), &code.stop_crc()};
    return {code.polar().get(), code.list_size(), nullptr};
}

std::unique_ptr<block_decoder> block_decoder::make(const fec::transport_code& code,
                                                   const fec::code_block& block, int iterations)
{
    if (!block.turbo)
        return std::make_unique<polar_words>(code);
    return std::make_unique<turbo_blocks>(
        block.turbo->block_size(),
        fec::turbo_options{iterations, &code.stop_crc(), code.crc_span(), /*cautious=*/true});
}

} // namespace gr::blindrx::receiver
