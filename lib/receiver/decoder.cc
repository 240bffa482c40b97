#include "receiver/decoder.h"

#include "receiver/agreement.h"
#include <gnuradio/blindrx/require.h>

#include <utility>

namespace gr::blindrx::receiver
{

namespace
{

/// Of a block that is decoded. They are made once, however many passes the packet's others take.
const uint8_t* coded_bits(const fec::transport_code& code, size_t index, user_decoding& decoding)
{
    const std::span coded(reinterpret_cast<uint8_t*>(decoding.posterior.data()),
                          decoding.posterior.size());
    if (!std::exchange(decoding.blocks[index].is_encoded, true))
        code.encode(code.blocks()[index], decoding.bytes, coded);
    return &coded[code.blocks()[index].first_coded];
}

/// Decodes the blocks of a `decoder::queue`, and empties it.
void decode_queued(auto& queue)
{
    queue.kernel->decode(queue.jobs);
    for (size_t i = 0; i < queue.jobs.size(); ++i) {
        const auto [decoding, index] = queue.blocks[i];
        decoding->blocks[index] = {queue.jobs[i].crc_ok, queue.jobs[i].llr_step};
        decoding->turbo_iterations += queue.jobs[i].iterations;
    }
    queue.jobs.clear();
    queue.blocks.clear();
}

} // namespace

bool user_decoding::decoded() const
{
    return std::ranges::all_of(blocks, &block_state::decoded);
}

bool user_decoding::deliver(const fec::transport_code& code, std::span<uint8_t> payload) const
{
    return code.assemble(bytes, payload) && decoded();
}

bool user_decoding::end_pass(const fec::transport_code& code, user_report& report,
                             uint8_t* payload) const
{
    report.turbo_iterations = turbo_iterations;
    if (report.status == status::delivered ||
        !deliver(code, {payload, size_t(code.payload_bytes())}))
        return false;
    report.status = status::delivered;
    report.repeat = repeat;
    return true;
}

decoder::decoder(int turbo_iterations) : d_turbo_iterations(turbo_iterations)
{
    require(turbo_iterations >= 1 && turbo_iterations <= 64,
            "turbo_iterations must be 1 to 64, not ", turbo_iterations);
}

decoder::queue& decoder::queue_for(const fec::transport_code& code, const fec::code_block& block)
{
    queue& found = d_queues[block_decoder::key_of(code, block)];
    if (!found.kernel)
        found.kernel = block_decoder::make(code, block, d_turbo_iterations);
    return found;
}

int decoder::capacity(const phy::plan& planned)
{
    int packets = 1;
    for (int user = 0; user < planned.users; ++user) {
        const auto& code = planned.code(user);
        const int lanes = queue_for(code, code.blocks().back()).kernel->batch_size();
        packets = std::max<int>(packets, lanes / code.blocks().size());
    }
    return packets;
}

void decoder::start(const fec::transport_code& code, user_decoding& decoding)
{
    decoding.blocks.assign(code.blocks().size(), {});
    decoding.bytes.resize(code.block_bytes());
    decoding.posterior.resize(code.coded_bits());
    // The last block is the largest.
    decoding.state_stride = queue_for(code, code.blocks().back()).kernel->state_size();
    decoding.state.resize(code.blocks().size() * decoding.state_stride);
    std::ranges::fill(decoding.state, int8_t{0});
    decoding.control.confidence = {};
    decoding.turbo_iterations = 0;
    decoding.repeat = decoding.is_not_zeros = false;
}

void decoder::decode_control(const phy::codeword& word, const float* llr_buffer,
                             user_decoding& decoding)
{
    for (const auto& field : word.control) {
        auto& confidence = decoding.control.confidence[field.index];
        if (std::isinf(confidence))
            continue;
        d_scratch.resize(field.code.coded_bits());
        field.map.collect(llr_buffer, nullptr, d_scratch);
        // If this pass has erased the field, the earlier decision stands.
        if (std::ranges::any_of(d_scratch, std::identity()))
            confidence = field.code.decode(d_scratch, decoding.control.bits[field.index]);
    }
}

/// Takes the blocks as decoded, if the LLRs are those of this payload.
bool decoder::recognize(const phy::codeword& word, const float* llr_buffer, const uint8_t* payload,
                        user_decoding& decoding)
{
    const auto& code = word.code;
    code.segment({payload, size_t(code.payload_bytes())}, decoding.bytes);
    agreement test;
    for (size_t index = 0; index < word.maps.size(); ++index)
        test.add(word.maps[index], llr_buffer, coded_bits(code, index, decoding));
    decoding.repeat = test.is_confirmed();
    for (auto& block : decoding.blocks)
        block.decoded = block.is_encoded = decoding.repeat;
    return decoding.repeat;
}

void decoder::add(const phy::codeword& word, const float* llr_buffer, harq_buffers harq,
                  user_decoding& decoding, int iterations)
{
    if (decoding.decoded())
        return;
    decode_control(word, llr_buffer, decoding);
    const bool untouched =
        std::ranges::none_of(decoding.blocks, &user_decoding::block_state::decoded);
    if (harq.delivered && untouched && recognize(word, llr_buffer, harq.delivered, decoding))
        return;

    decoding.may_be_zeros = may_be_zeros(word.maps.front(), llr_buffer);
    if (decoding.may_be_zeros && !decoding.is_not_zeros) {
        agreement with_zeros;
        for (const auto& map : word.maps)
            with_zeros.add(map, llr_buffer, nullptr);
        decoding.is_not_zeros = with_zeros.is_refuted();
    }

    const auto& code = word.code;
    d_users.resize(std::max(d_users.size(), ++d_queued_users));
    auto& own = d_users[d_queued_users - 1];
    own.decoding = &decoding;
    own.code = &code;
    own.if_failed = harq.if_failed;
    own.soft.resize(std::max<size_t>(own.soft.size(), code.coded_bits()));
    for (int index = 0; index < std::ssize(code.blocks()); ++index) {
        if (decoding.blocks[index].decoded)
            continue;
        const auto& block = code.blocks()[index];
        queue& same_size = queue_for(code, block);
        // A block that fills the lanes waits for no other. All such blocks can then use the same
        // memory, which stays in the cache, unless HARQ may need their LLRs later.
        const bool at_once =
            same_size.kernel->batch_size() == 1 && code.crc_span() == 1 && !harq.if_failed;
        d_scratch.resize(std::max<size_t>(d_scratch.size(), at_once ? block.coded_bits : 0));
        const std::span soft(at_once ? d_scratch.data() : &own.soft[block.first_coded],
                             block.coded_bits);
        word.maps[index].collect(llr_buffer,
                                 harq.earlier ? harq.earlier + block.first_coded : nullptr, soft);
        if (harq.combined)
            std::ranges::copy(soft, harq.combined + block.first_coded);
        // Filler bits are zeros, and so is the first encoder's parity for them.
        for (const int stream : {0, 1})
            std::fill_n(&soft[stream * soft.size() / 3], 8 * block.filler_bytes, -INFINITY);

        if (same_size.jobs.empty() && !at_once)
            d_busy.push_back(&same_size);
        same_size.blocks.push_back({&decoding, index});
        same_size.jobs.push_back(
            {.soft = soft,
             .bytes = std::span(decoding.bytes).subspan(block.first_byte, block.bytes),
             .state = std::span(decoding.state)
                          .subspan(index * decoding.state_stride, same_size.kernel->state_size()),
             .posterior = std::span(decoding.posterior).subspan(block.first_coded, soft.size()),
             .max_iterations = iterations});
        if (at_once)
            decode_queued(same_size);
    }
}

void decoder::flush()
{
    for (queue* each : d_busy)
        decode_queued(*each);
    d_busy.clear();

    for (const auto& user : std::span(d_users).first(d_queued_users)) {
        auto& decoding = *user.decoding;
        if ((decoding.is_not_zeros || !decoding.may_be_zeros) && decoding.decoded() &&
            std::ranges::none_of(decoding.bytes, std::identity()))
            std::ranges::fill(decoding.blocks, user_decoding::block_state{});
        if (user.if_failed && !decoding.decoded())
            keep_for_harq(user);
    }
    d_queued_users = 0;
}

/// A first pass has the LLRs of every block. A later one renews those of the blocks that fail.
void decoder::keep_for_harq(const queued_user& user)
{
    const float* soft = user.soft.data();
    if (user.if_failed->empty())
        return user.if_failed->assign(soft, soft + user.code->coded_bits());
    for (size_t index = 0; const auto& block : user.code->blocks())
        if (const auto& state = user.decoding->blocks[index++];
            !state.decoded && state.llr_step > 0)
            std::copy_n(soft + block.first_coded, block.coded_bits,
                        user.if_failed->begin() + block.first_coded);
}

void decoder::feed_back(const phy::codeword& word, user_decoding& decoding, feedback_form form,
                        float* llr_buffer)
{
    for (size_t index = 0; index < word.maps.size(); ++index) {
        const auto& state = decoding.blocks[index];
        if (state.decoded) {
            word.maps[index].write_bits(coded_bits(word.code, index, decoding), llr_buffer);
            continue;
        }
        // A posterior has only 256 values, which are far fewer than its bits.
        std::array<float, 256> values;
        for (int byte = 0; byte < std::ssize(values); ++byte)
            values[byte] = int8_t(byte) * state.llr_step;
        if (form == feedback_form::soft_bits)
            phy::to_soft_bits(values);
        const int8_t* posterior = &decoding.posterior[word.code.blocks()[index].first_coded];
        word.maps[index].write(reinterpret_cast<const uint8_t*>(posterior), values.data(),
                               llr_buffer);
    }
    if (word.control.empty())
        return;
    auto sizes = decoding.control.confidence;
    for (float& size : sizes)
        size = std::min(size, phy::certain);
    if (form == feedback_form::soft_bits)
        phy::to_soft_bits(sizes);
    phy::write_control(word, decoding.control.bits, sizes, llr_buffer);
}

} // namespace gr::blindrx::receiver
