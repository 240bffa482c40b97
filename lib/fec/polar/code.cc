#include "fec/polar/rows.h"
#include "fec/polar/search.h"

#include <gnuradio/blindrx/fec/polar_code.h>
#include <gnuradio/blindrx/require.h>

#include <algorithm>
#include <bit>

namespace gr::blindrx::fec
{

/// Rows for encoding one word, zeroed.
struct polar_code::scratch {
    explicit scratch(int length)
        : stride(row_stride(length)), memory(4 * stride), info(memory.data()), x(info + stride),
          wanted(x + stride), step(wanted + stride)
    {
    }
    size_t stride;
    aligned_vector<uint8_t> memory;
    uint8_t *info, *x, *wanted, *step;
};

polar_code::polar_code(int length, std::vector<int> info_positions, bool bit_reversed,
                       std::vector<uint8_t> frozen_values, bool systematic, std::string crc_name,
                       polar_chain chain)
    : d_length(length), d_info_positions(std::move(info_positions)), d_bit_reversed(bit_reversed),
      d_frozen_values(std::move(frozen_values)), d_systematic(systematic),
      d_crc_name(std::move(crc_name)),
      d_crc(d_crc_name.empty() ? nullptr : std::make_shared<crc>(crc::parse(d_crc_name))),
      d_chain(std::move(chain))
{
    require(length >= min_length && length <= max_length && std::has_single_bit(unsigned(length)),
            "length must be a power of two from ", min_length, " to ", max_length, ", not ",
            length);
    require(!d_info_positions.empty(), "info_positions is empty");
    std::ranges::sort(d_info_positions);
    for (const int end : {d_info_positions.front(), d_info_positions.back()})
        require(end >= 0 && end < length, "info_positions holds ", end,
                ", which is out of range: positions are 0 to ", length - 1);
    const auto twice = std::ranges::adjacent_find(d_info_positions);
    if (twice != d_info_positions.end())
        require(false, "info_positions holds a duplicate: ", *twice);
    require(segment_bits() > 0, "crc ", d_crc_name, " leaves no payload in ", info_bits(),
            " information bits");

    const size_t frozen = length - info_bits();
    if (d_frozen_values.empty())
        d_frozen_values.resize(frozen);
    require(d_frozen_values.size() == frozen, "frozen_values needs one bit for each of the ",
            frozen, " frozen positions, not ", d_frozen_values.size());
    require(std::ranges::all_of(d_frozen_values, [](uint8_t bit) { return bit <= 1; }),
            "frozen_values must be 0 or 1");
    d_chain.check(length, d_info_positions, info_bits() - segment_bits());
    require(!(bit_reversed && rate_matched()),
            "a rate matching sets the order of the bits, so bit_reversed cannot be given with it");
    require(!systematic || d_chain.parity_positions.empty(),
            "a systematic code cannot have parity_positions");

    d_message_positions = d_info_positions;
    for (size_t k = 0; k < d_chain.interleaver.size(); ++k)
        d_message_positions[d_chain.interleaver[k]] = d_info_positions[k];
    if (d_crc) {
        scratch rows(length);
        append_crc(rows.info);
        d_crc_residue = d_crc->of_bits({rows.info, 8 * info_bytes(*this)});
    }
    plan_encoding();
}

void polar_code::plan_encoding()
{
    scratch rows(d_length);
    d_spread_plan.assign(rows.stride, not_spread);
    int previous = -1;
    for (const int position : d_info_positions) {
        const bool follows = previous >= 0 && previous / spread_run == position / spread_run;
        d_spread_plan[position] = follows ? d_spread_plan[previous] + 1 : 0;
        previous = position;
    }

    auto value = d_frozen_values.begin();
    for (int i = 0; i < d_length; ++i)
        rows.x[i] = d_spread_plan[i] == not_spread ? *value++ : 0;
    transform_row(rows.x, d_length);
    if (d_systematic)
        encode_systematic(rows);
    std::vector<uint8_t> coset(rows.stride);
    d_coset = coset;
    send(rows, coset.data());
    d_coset = coset;
}

/// Each round takes the error at the information positions through the transform twice. That ends
/// it for any designed code. For an arbitrary set the error is left only at positions with fewer
/// ones in their index, so it is gone within log2(length) rounds.
void polar_code::encode_systematic(scratch& rows) const
{
    const uint8_t* plan = d_spread_plan.data();
    uint8_t *const x = rows.x, *const wanted = rows.wanted, *const step = rows.step;
    const int length = d_length;
    spread_row(rows.info, plan, length, wanted);
    while (true) {
        uint8_t wrong = 0;
        for (int i = 0; i < length; ++i)
            wrong |= step[i] = (x[i] ^ wanted[i]) & (plan[i] != not_spread);
        if (!wrong)
            return;
        transform_row(step, length);
        for (int i = 0; i < length; ++i)
            step[i] &= plan[i] != not_spread;
        transform_row(step, length);
        for (int i = 0; i < length; ++i)
            x[i] ^= step[i];
    }
}

void polar_code::send(scratch& rows, uint8_t* word) const
{
    const uint8_t *sent = d_bit_reversed ? rows.step : rows.x, *coset = d_coset.data();
    if (d_bit_reversed)
        reverse_row(rows.x, d_length, rows.step);
    for (int i = 0, length = d_length; i < length; ++i)
        word[i] = (sent[i] ^ coset[i]) & 1;
}

void polar_code::append_crc(uint8_t* segment) const
{
    const size_t bits = segment_bits();
    const auto reflect = [&] {
        for (size_t i = 0; d_chain.crc_reflected && i < bits; i += 8)
            std::reverse(segment + i, segment + i + 8);
    };
    reflect();
    const uint32_t parity = crc_of_row(*d_crc, {segment, bits}) ^ d_chain.crc_mask;
    reflect();
    for (int i = 0, width = d_crc->width(); i < width; ++i)
        segment[bits + i] = parity >> (width - 1 - i) & 1;
}

void polar_code::add_parity_bits(uint8_t* u) const
{
    constexpr int period = polar_chain::parity_period;
    for (const int parity : d_chain.parity_positions)
        for (const int position : d_info_positions)
            if (position < parity && position % period == parity % period)
                u[parity] ^= u[position];
}

void polar_code::encode_segment(const uint8_t* segment, scratch& rows, uint8_t* word) const
{
    std::copy_n(segment, segment_bits(), rows.info);
    if (d_crc)
        append_crc(rows.info);
    if (!d_chain.interleaver.empty()) {
        std::ranges::transform(d_chain.interleaver, rows.x, [&](int k) { return rows.info[k]; });
        std::copy_n(rows.x, info_bits(), rows.info);
    }
    if (d_systematic) {
        std::fill_n(rows.x, d_length, 0);
        encode_systematic(rows);
    } else {
        spread_row(rows.info, d_spread_plan.data(), d_length, rows.x);
        add_parity_bits(rows.x);
        transform_row(rows.x, d_length);
    }
    send(rows, word);
}

void polar_code::encode(std::span<const uint8_t> payloads, std::span<uint8_t> words) const
{
    const size_t bits = payload_bits(), sent = sent_bits(), count = words.size() / sent;
    require(words.size() == count * sent && payloads.size() == count * bits, "each word takes ",
            bits, " bits and gives ", sent);
    scratch rows(d_length);
    if (!rate_matched()) {
        for (size_t word = 0; word < count; ++word)
            encode_segment(&payloads[word * bits], rows, &words[word * sent]);
        return;
    }
    const size_t segments = d_chain.segments;
    std::vector<uint8_t> filled(segments * segment_bits()), coded(1 + segments * d_length);
    for (size_t word = 0; word < count; ++word) {
        std::copy_n(&payloads[word * bits], bits, &filled[d_chain.filler_bits]);
        for (size_t s = 0; s < segments; ++s)
            encode_segment(&filled[s * segment_bits()], rows, &coded[1 + s * d_length]);
        d_chain.match(&coded[1], &words[word * sent]);
    }
}

} // namespace gr::blindrx::fec
