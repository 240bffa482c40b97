#include <gnuradio/blindrx/fec/bits.h>
#include <gnuradio/blindrx/receiver/decoder.h>
#include <gnuradio/blindrx/require.h>
#include <gnuradio/blindrx/waveform/interleaving.h>

#include <algorithm>

namespace gr::blindrx::receiver
{

bool user_decoding::decoded() const
{
    return std::all_of(blocks.begin(), blocks.end(), [](auto block) { return block.decoded; });
}

bool user_decoding::deliver(const fec::transport_code& code, std::span<uint8_t> payload) const
{
    return code.assemble(bytes, payload) && decoded();
}

void user_decoding::clear()
{
    std::fill(blocks.begin(), blocks.end(), block_state{});
    std::fill(turbo_state.begin(), turbo_state.end(), 0);
    turbo_iterations = 0;
}

decoder::decoder(waveform::link::sptr link, int turbo_iterations) : d_link(std::move(link))
{
    require(turbo_iterations >= 1 && turbo_iterations <= 64,
            "turbo_iterations must be 1 to 64, not ", turbo_iterations);
    constexpr int polar_batch = 64;
    d_capacity = 1;
    if (d_link->spec().polar) {
        d_polar.emplace(d_link->spec().polar, d_link->spec().list_size);
        d_capacity = polar_batch / d_link->layers();
    }
    size_t soft_size = 0;
    for (int user = 0; user < d_link->users(); ++user) {
        const auto& code = d_link->code(user);
        auto& queues = d_queue_of.emplace_back();
        auto& starts = d_state_start.emplace_back(1, 0);
        for (const auto& block : code.blocks())
            if (block.turbo) {
                queues.push_back(find_queue(code, block, turbo_iterations));
                const auto& kernel = d_queues[queues.back()].kernel;
                starts.push_back(starts.back() + kernel.state_size());
                d_capacity = std::max<int>(d_capacity, kernel.batch_size() / code.blocks().size());
            }
        soft_size += code.coded_bits();
    }
    d_soft.resize(d_capacity * soft_size);
}

int decoder::find_queue(const fec::transport_code& code, const fec::code_block& block,
                        int iterations)
{
    const int size = block.turbo->block_size();
    for (int i = 0; i < std::ssize(d_queues); ++i)
        if (d_queues[i].block_size == size && d_queues[i].options.stop == &code.stop_crc())
            return i;
    d_queues.push_back(
        {size, {iterations, &code.stop_crc(), code.crc_span()}, fec::turbo_decoder(size), {}, {}});
    return std::ssize(d_queues) - 1;
}

user_decoding decoder::make_decoding(int user) const
{
    const auto& code = d_link->code(user);
    return {std::vector<user_decoding::block_state>(code.blocks().size()),
            std::vector<uint8_t>(code.block_bytes()),
            aligned_vector<int8_t>(d_state_start[user].back()),
            aligned_vector<int8_t>(code.coded_bits())};
}

void decoder::add(int user, int transmission, const float* planes, harq_buffers harq,
                  user_decoding& decoding)
{
    const auto& code = d_link->code(user);
    for (int index = 0; index < std::ssize(code.blocks()); ++index) {
        if (decoding.blocks[index].decoded)
            continue;
        const auto& block = code.blocks()[index];
        const std::span soft(&d_soft[d_soft_used], block.coded_bits);
        d_soft_used += soft.size();
        waveform::block_interleaver(*d_link, user, block, transmission)
            .collect(planes, harq.earlier ? harq.earlier + block.first_coded : nullptr, soft);
        if (harq.combined)
            std::copy(soft.begin(), soft.end(), harq.combined + block.first_coded);
        if (!block.turbo) {
            d_words.push_back({&decoding, index});
            continue;
        }
        // Filler bits are zeros, and so is the first encoder's parity for them.
        for (const int stream : {0, 1})
            std::fill_n(&soft[stream * soft.size() / 3], 8 * block.filler_bytes, -INFINITY);
        auto& queue = d_queues[d_queue_of[user][index]];
        queue.blocks.push_back({&decoding, index});
        queue.jobs.push_back(
            {.soft = soft,
             .bytes = std::span(decoding.bytes).subspan(block.first_byte, block.bytes),
             .state = std::span(decoding.turbo_state)
                          .subspan(d_state_start[user][index], queue.kernel.state_size()),
             .posterior = std::span(decoding.posterior).subspan(block.first_coded, soft.size())});
    }
}

void decoder::flush()
{
    for (auto& queue : d_queues) {
        queue.kernel.decode(queue.jobs, queue.options);
        for (size_t i = 0; i < queue.jobs.size(); ++i) {
            const auto [decoding, index] = queue.blocks[i];
            decoding->blocks[index] = {queue.jobs[i].crc_ok, queue.jobs[i].llr_step};
            decoding->turbo_iterations += queue.jobs[i].iterations;
        }
        queue.jobs.clear();
        queue.blocks.clear();
    }
    if (d_polar)
        flush_polar();
    d_soft_used = 0;
}

void decoder::flush_polar()
{
    const size_t bits = d_polar->code().payload_bits();
    d_bits.resize(d_words.size() * bits);
    d_passed.resize(d_words.size());
    d_polar->decode(std::span<const float>(d_soft).first(d_soft_used), d_bits, d_passed);
    for (size_t i = 0; i < d_words.size(); ++i) {
        const auto [decoding, index] = d_words[i];
        decoding->blocks[index].decoded = d_passed[i];
        fec::pack_bits(std::span(d_bits).subspan(i * bits, bits),
                       std::span(decoding->bytes).subspan(index * bits / 8, bits / 8));
    }
    d_words.clear();
}

void decoder::feed_back(int user, int transmission, const user_decoding& decoding, float* planes)
{
    const auto& code = d_link->code(user);
    d_bits.resize(code.coded_bits());
    for (size_t index = 0; index < code.blocks().size(); ++index) {
        const auto& block = code.blocks()[index];
        const waveform::block_interleaver interleaver(*d_link, user, block, transmission);
        if (decoding.blocks[index].decoded) {
            code.encode(block, decoding.bytes, d_bits);
            interleaver.place_bits(&d_bits[block.first_coded], planes);
        } else {
            interleaver.place_soft(&decoding.posterior[block.first_coded],
                                   decoding.blocks[index].llr_step, planes);
        }
    }
}

} // namespace gr::blindrx::receiver
