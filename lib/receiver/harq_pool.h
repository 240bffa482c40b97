#pragma once

#include "phy/link.h"
#include "receiver/decoder.h"

#include <map>
#include <optional>

namespace gr::blindrx::receiver
{

/// Soft buffers by RNTI and HARQ process, within a bound on their memory.
class harq_pool
{
public:
    /// A transport block, by the subframe of its first transmission.
    struct block_id {
        int rnti;
        int64_t first;

        int process() const { return first & (phy::link::harq_processes - 1); }
        auto order() const { return std::tuple(rnti, process(), first); }
        bool operator<(const block_id& other) const { return order() < other.order(); }
    };

    /// What its transmissions have left: their LLRs, or the payload once that is delivered.
    struct block {
        /// The subframe of the latest.
        int64_t last = 0;
        std::vector<float> llrs = {};
        std::vector<uint8_t> payload = {};
    };

    /// What the block's next transmission builds on. It is valid until the pool is next trimmed, or
    /// the block stored or dropped.
    harq_buffers buffers(block_id id, const fec::transport_code& code) const;
    const block* find(block_id id) const;
    /// The latest subframe in which the process of `id` delivered a block.
    std::optional<int64_t> last_delivery(block_id id) const;

    void store(block_id id, block state);
    /// Drops the blocks of the same process that were first sent before `subframe`.
    void drop_before(block_id id, int64_t subframe);
    /// Drops the blocks not heard since `subframe`, and then the oldest until the rest fit.
    void trim(int64_t subframe);

private:
    std::map<block_id, block> d_blocks;
};

} // namespace gr::blindrx::receiver
