#include "receiver/harq_pool.h"

namespace gr::blindrx::receiver
{
namespace
{

/// Two users with eight processes each need 15 MB for LTE's largest blocks.
constexpr size_t most_bytes = 64 << 20;

size_t bytes_of(const harq_pool::block& state)
{
    return sizeof state + state.llrs.size() * sizeof(float) + state.payload.size();
}

/// The first possible block of the process of `id`.
harq_pool::block_id earliest(harq_pool::block_id id)
{
    return {id.rnti, INT64_MIN + id.process()};
}

} // namespace

const harq_pool::block* harq_pool::find(block_id id) const
{
    const auto found = d_blocks.find(id);
    return found == d_blocks.end() ? nullptr : &found->second;
}

harq_buffers harq_pool::buffers(block_id id, const fec::transport_code& code) const
{
    const block* state = find(id);
    return {.earlier = state && std::ssize(state->llrs) == code.coded_bits() ? state->llrs.data()
                                                                             : nullptr,

            .delivered = state && !state->payload.empty() ? state->payload.data() : nullptr};
}

std::optional<int64_t> harq_pool::last_delivery(block_id id) const
{
    std::optional<int64_t> last;
    for (auto each = d_blocks.lower_bound(earliest(id));
         each != d_blocks.end() && each->first.rnti == id.rnti &&
         each->first.process() == id.process();
         ++each)
        if (!each->second.payload.empty())
            last = each->second.last;
    return last;
}

void harq_pool::store(block_id id, block state)
{
    block& kept = d_blocks[id];
    // A retransmission too weak to be recognised does not undo a delivery.
    if (kept.payload.empty() || !state.payload.empty())
        kept = std::move(state);
}

void harq_pool::drop_before(block_id id, int64_t subframe)
{
    d_blocks.erase(d_blocks.lower_bound(earliest(id)), d_blocks.lower_bound({id.rnti, subframe}));
}

void harq_pool::trim(int64_t subframe)
{
    std::erase_if(d_blocks, [&](const auto& each) { return each.second.last < subframe; });
    size_t bytes = 0;
    for (const auto& [id, state] : d_blocks)
        bytes += bytes_of(state);
    while (bytes > most_bytes) {
        const auto oldest = std::ranges::min_element(
            d_blocks, {}, [](const auto& each) { return each.second.last; });
        bytes -= bytes_of(oldest->second);
        d_blocks.erase(oldest);
    }
}

} // namespace gr::blindrx::receiver
