#include "fec/turbo/crc_precheck.h"

#include "cache.h"
#include "fec/turbo/rows.h"

#include <functional>
#include <numeric>

namespace gr::blindrx::fec::turbo
{

crc_precheck::crc_precheck(const layout& layout, const crc& check, int span)
    : d_width(check.width()), d_polynomial(check.polynomial()), d_span(span),
      d_together(layout.lanes_of[0] | layout.lanes_of[span - 1]), d_weights{rows(layout.steps),
                                                                            rows(layout.steps)}
{
    const int size = layout.windows * layout.steps;
    std::vector<int8_t> weights(layout.slots * size);
    const uint8_t zero = 0;
    uint32_t weight = 1;
    for (int position = span * size - 1; position >= 0; --position) {
        for (int slot = 0; slot < layout.slots; slot += span)
            weights[slot * size + position] = int8_t(weight);
        weight = check.of_bits({&zero, 1}, weight);
    }
    read_rows(weights.data(), layout.offsets(size), ~lane_set{0}, d_weights[0]);
    permute(d_weights[0], layout.interleave, ~lane_set{0}, d_weights[1]);
    for (int slot = 0; slot < layout.slots; slot += span)
        d_leaders |= layout.lanes_of[slot] & layout.first_windows;
}

std::shared_ptr<const crc_precheck> crc_precheck::shared(const layout& layout, const crc& check,
                                                         int span)
{
    // Room for every block size under both of LTE's CRCs.
    static cache<std::tuple<int, int, int, uint32_t, int>, crc_precheck> prechecks(
        2 * turbo_code::block_sizes().size());
    return prechecks.get({layout.windows, layout.steps, check.width(), check.polynomial(), span},
                         [&] { return crc_precheck(layout, check, span); });
}

bool crc_precheck::serves(const crc& check, int span) const
{
    return check.width() == d_width && check.polynomial() == d_polynomial && span == d_span;
}

lane_set crc_precheck::candidates(const rows& posterior, int code, lane_set lanes) const
{
    bit_slices sums = weigh_ones(posterior, d_weights[code], lanes);
    // The lanes under one CRC differ in certain bits of their numbers. Sum over each of those.
    for (int distance = 1; distance < row_lanes; distance *= 2)
        if (d_together >> distance & 1)
            for (lane_set& slice : sums)
                slice ^= slice >> distance;
    const lane_set wrong = std::reduce(sums.begin(), sums.end(), lane_set{0}, std::bit_or());
    // The product spreads each leader over the lanes under its CRC.
    return (lanes & d_leaders & ~wrong) * d_together;
}

} // namespace gr::blindrx::fec::turbo
