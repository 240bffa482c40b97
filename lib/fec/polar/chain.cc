#include <gnuradio/blindrx/fec/polar_chain.h>
#include <gnuradio/blindrx/require.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace gr::blindrx::fec
{
namespace
{

void require_within(std::span<const int> values, int least, int end, const char* name)
{
    for (const int value : values)
        require(value >= least && value < end, name, " holds ", value,
                ", which is out of range: the limits are ", least, " and ", end - 1);
}

bool distinct(std::vector<int> values)
{
    std::ranges::sort(values);
    return std::ranges::adjacent_find(values) == values.end();
}

/// Bit j of x = u F^(kron n) is the sum of the u[i] whose index i has all the ones of j.
std::vector<uint8_t> varying_bits(int length, std::span<const int> positions)
{
    std::vector<uint8_t> varies(length);
    for (const int position : positions)
        varies[position] = 1;
    for (int step = 1; step < length; step *= 2)
        for (int j = 0; j < length; ++j)
            varies[j] |= varies[j | step];
    return varies;
}

} // namespace

void polar_chain::check(int length, std::span<const int> info_positions, int crc_width) const
{
    const int info_bits = static_cast<int>(info_positions.size());
    require(segments >= 1 && segments <= max_segments, "segments must be 1 to ", max_segments,
            ", not ", segments);
    require(filler_bits >= 0 && filler_bits < info_bits - crc_width,
            "filler_bits must be 0 or more and leave some of the first segment, not ", filler_bits);
    require(int(std::bit_width(crc_mask)) <= crc_width, "crc_mask is wider than the CRC's ",
            crc_width, " bits");

    require(!crc_reflected || (crc_width > 0 && (info_bits - crc_width) % 8 == 0),
            "crc_reflected needs a crc and a payload of whole bytes");

    require_within(interleaver, 0, info_bits, "interleaver");
    require(interleaver.empty() || (int(interleaver.size()) == info_bits && distinct(interleaver)),
            "interleaver must be a permutation of the ", info_bits, " information bits");

    require_within(parity_positions, 0, length, "parity_positions");
    std::vector<int> carrying(info_positions.begin(), info_positions.end());
    carrying.insert(carrying.end(), parity_positions.begin(), parity_positions.end());
    require(distinct(carrying), "parity_positions must be different frozen positions");

    require(!sources.empty() || (segments == 1 && !filler_bits && shortened.empty()),
            "segments, filler bits and shortened bits need a rate matching");
    require(sources.size() <= max_sent_bits, "a word may have up to ", max_sent_bits, " sent bits");
    require_within(sources, -1, segments * length, "sources");
    require_within(shortened, 0, segments * length, "shortened");
    const auto varies = varying_bits(length, carrying);
    for (const int bit : shortened)
        require(!varies[bit % length], "coded bit ", bit,
                " cannot be shortened, as it depends on the payload: freeze the rate matching's "
                "unusable positions");
    require(scrambler.empty() || scrambler.size() == sources.size(),
            "scrambler needs one bit for each of the ", sources.size(), " sent bits, not ",
            scrambler.size());
    require(std::ranges::all_of(scrambler, [](uint8_t bit) { return bit <= 1; }),
            "scrambler must be 0 or 1");
}

void polar_chain::match(const uint8_t* coded, uint8_t* __restrict sent) const
{
    for (size_t j = 0; j < sources.size(); ++j)
        sent[j] = coded[sources[j]];
    for (size_t j = 0; j < scrambler.size(); ++j)
        sent[j] ^= scrambler[j];
}

template <class Soft>
void polar_chain::recover(const Soft* sent, std::span<float> coded, float* __restrict scratch) const
{
    // Apart from the last, these loops run on vectors.
    for (size_t j = 0; j < sources.size(); ++j)
        scratch[j] = std::isnan(float(sent[j])) ? 0 : float(sent[j]);
    for (size_t j = 0; j < scrambler.size(); ++j)
        scratch[j] *= float(1 - 2 * scrambler[j]);
    float* const sums = coded.data();
    std::fill(sums - 1, sums + coded.size(), 0);
    for (size_t j = 0; j < sources.size(); ++j)
        sums[sources[j]] += scratch[j];
}

template void polar_chain::recover(const float*, std::span<float>, float*) const;
template void polar_chain::recover(const int8_t*, std::span<float>, float*) const;

} // namespace gr::blindrx::fec
