#include "routing/grant_features.h"

namespace gr::blindrx::routing
{
namespace
{

constexpr int crc_bits = 24;
/// Beyond this, earlier transmissions decode by themselves.
constexpr float most_information = 1.5f;

/// The mutual information of soft bits, estimated on every seventh.
float information_in(std::span<const float> llrs)
{
    constexpr int stride = 7;
    float sum = 0;
    for (size_t i = 0; i < llrs.size(); i += stride) {
        // Within 0.03 bits of 1 less the binary entropy of the bit's error probability.
        const float x = llrs[i] * llrs[i] / 5.5f;
        sum += 1 - 1 / (1 + x * (1 + x / 2));
    }
    return std::isfinite(sum) ? stride * sum : 0;
}

grant_features::layer describe(const phy::codeword& word, const receiver::harq_buffers& harq)
{
    const float block_bits = 8.0f * word.code.payload_bytes() + crc_bits;
    const float rate = std::min(receiver::code_rate(word), 2.0f);
    const float earlier =
        harq.delivered ? most_information
        : harq.earlier ? information_in({harq.earlier, size_t(word.code.coded_bits())}) / block_bits
                       : 0;

    const float missing = rate * std::max(1 - earlier, 0.05f);
    return {.required_sinr = receiver::required_sinr_db(missing, word.bits_per_symbol) / 10,
            .code_rate = rate,
            .modulation = word.bits_per_symbol / 2.0f - 2,
            .block_size = std::log10(block_bits) - 3,
            .earlier_information = std::min(earlier, most_information)};
}

} // namespace

grant_features::grant_features(const phy::plan& planned, int antennas,
                               const phy::per_layer<receiver::user_port>& ports)
{
    const auto& where = planned.allocation;
    rows[0] = {describe(*planned.codewords[0], ports[0].harq),
               {std::log10(float(where.subcarriers)) - 2, where.layers - 1.0f, planned.users - 1.0f,
                antennas - 2.0f}};
    rows[1] = {planned.users > 1 ? describe(*planned.codewords[1], ports[1].harq) : rows[0].own,
               {float(planned.code(0).polar() != nullptr), where.hops.size() - 1.0f,
                std::log2(float(where.pilot_symbols.size())),
                std::log10(float(where.data_count())) - 1}};
}

} // namespace gr::blindrx::routing
