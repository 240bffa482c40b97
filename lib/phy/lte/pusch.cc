#include "phy/lte/pusch.h"

#include "cache.h"
#include "fec/rate_matching.h"
#include <gnuradio/blindrx/require.h>

#include <cmath>

namespace gr::blindrx::phy::lte
{
namespace
{

/// TS 36.213 tables 8.6.3-1 to -3, by `control_kind`. A reserved index has 0.
constexpr std::array<std::array<double, 16>, control_fields> beta_offsets{{
    {2, 2.5, 3.125, 4, 5, 6.25, 8, 10, 12.625, 15.875, 20, 31, 50, 80, 126, 1},
    {1.25, 1.625, 2, 2.5, 3.125, 4, 5, 6.25, 8, 10, 12.625, 15.875, 20},
    {0, 0, 1.125, 1.25, 1.375, 1.625, 1.75, 2, 2.25, 2.5, 2.875, 3.125, 3.5, 4, 5, 6.25},
}};

/// Tables 5.2.2.8-2 and -1, in the order in which HARQ-ACK and RI fill their columns.
constexpr std::array<std::array<int, 4>, 2> indicator_columns{{{2, 9, 8, 3}, {1, 10, 7, 4}}};

/// The channel interleaver is a matrix with a column for each data symbol, whose elements are
/// constellation symbols. RI fills four columns from the bottom. CQI and then the data fill what
/// is left, row by row, and HARQ-ACK overwrites four other columns from the bottom.
class multiplexer
{
public:
    explicit multiplexer(const grant& granted)
        : d_grant(granted), d_rows(granted.subcarriers()), d_half(dsp::half_row(d_rows)),
          d_bits(granted.bits_per_symbol), d_made{fec::transport_code::lte(granted.tbs / 8),
                                                  d_bits},
          d_taken(granted.data_symbols() * d_bits * d_half, nothing)
    {
    }

    codeword run() &&
    {
        for (const control_kind kind : {harq_ack, rank_indicator})
            if (d_grant.control_bits[kind])
                add_indicator(kind);
        std::vector<uint32_t> free;
        free.reserve(d_rows * d_grant.data_symbols());
        for (int row = 0; row < d_rows; ++row)
            for (int column = 0; column < d_grant.data_symbols(); ++column)
                if (d_taken[position(row, column)] != rank_indicator)
                    free.push_back(position(row, column));

        std::span<const uint32_t> rest = free;
        if (d_grant.control_bits[channel_quality])
            rest = rest.subspan(add_report(rest));
        const int elements = std::ssize(rest), count = std::ssize(d_made.code.blocks());
        for (int r = 0; r < count; ++r) {
            const auto& block = d_made.code.blocks()[r];
            const int own = (elements + r) / count, fillers = 8 * block.filler_bytes;
            d_made.maps.push_back(
                spread(fec::rate_matching(8 * block.bytes, fillers, own * d_bits, d_grant.rv),
                       rest.first(own)));
            // The circular buffer leaves out the filler bits of two streams.
            d_made.maps.back().repeats = own * d_bits > block.coded_bits - 2 * fillers;
            rest = rest.subspan(own);
        }
        return std::move(d_made);
    }

private:
    static constexpr int8_t nothing = -1;

    /// Of an element's first bit. The next ones follow `d_half` apart.
    uint32_t position(int row, int column) const { return column * d_bits * d_half + row; }

    int elements_for(control_kind kind, int most) const
    {
        require(beta_offset(kind, d_grant.beta[kind]) > 0, "the beta offset index ",
                int(d_grant.beta[kind]), " is reserved");
        return std::min(most, control_elements(d_grant, kind, 8 * d_made.code.block_bytes()));
    }

    void add_indicator(control_kind kind)
    {
        control_field field{kind, fec::control_code::indicator(d_grant.control_bits[kind]), {}};
        const int elements = elements_for(kind, 4 * d_rows);
        // One or two bits use only the corners of the constellation.
        const int used = field.code.bits() > 2 ? d_bits : 2;
        for (int i = 0; i < elements; ++i) {
            const uint32_t first = position(d_rows - 1 - i / 4, indicator_column(kind, i));
            d_taken[first] = kind;
            for (int bit = 0; bit < used; ++bit) {
                field.map.sources.push_back((i * used + bit) % field.code.coded_bits());
                field.map.positions.push_back(first + bit * d_half);
            }
            for (int bit = used; bit < d_bits; ++bit)
                d_made.placeholders.push_back(first + bit * d_half);
            if (field.code.bits() == 1)
                d_made.repetitions.push_back(first + d_half);
        }
        field.map.repeats = true;
        d_made.control.push_back(std::move(field));
    }

    /// Returns the number of elements that the CQI takes.
    int add_report(std::span<const uint32_t> free)
    {
        auto code = fec::control_code::report(d_grant.control_bits[channel_quality]);
        const int elements = elements_for(channel_quality, std::ssize(free));
        std::vector<uint16_t> sources(elements * d_bits);
        for (size_t i = 0; i < sources.size(); ++i)
            sources[i] = i % code.coded_bits();
        auto map = spread(std::move(sources), free.first(elements));
        map.repeats = true;
        d_made.control.push_back({channel_quality, std::move(code), std::move(map)});
        return elements;
    }

    /// Puts consecutive bits on `elements`, and drops those that HARQ-ACK overwrites.
    bit_map spread(std::vector<uint16_t> sources, std::span<const uint32_t> elements) const
    {
        std::vector<uint32_t> positions(sources.size());
        const int bits = d_bits, half = d_half;
        size_t kept = 0, next = 0;
        for (const uint32_t first : elements) {
            for (int bit = 0; bit < bits; ++bit)
                positions[kept + bit] = first + bit * half;
            if (kept != next)
                std::copy_n(&sources[next], bits, &sources[kept]);
            kept += d_taken[first] == harq_ack ? 0 : bits;
            next += bits;
        }
        sources.resize(kept);
        positions.resize(kept);
        return {std::move(sources), std::move(positions)};
    }

    grant d_grant;
    int d_rows, d_half, d_bits;
    codeword d_made;
    /// By position: the indicator that an element holds.
    std::vector<int8_t> d_taken;
};

} // namespace

double beta_offset(control_kind kind, int index)
{
    return beta_offsets[kind].at(index);
}

int control_elements(const grant& granted, control_kind kind, int block_bits)
{
    const double bits = fec::control_code::protected_bits(granted.control_bits[kind]);
    return std::ceil(bits * granted.initial_elements * beta_offset(kind, granted.beta[kind]) /
                     block_bits);
}

int indicator_column(control_kind kind, int element)
{
    return indicator_columns[kind][element % 4];
}

std::shared_ptr<const codeword> codeword_of(const grant& granted)
{
    // A block of unknown size cannot be decoded, but its layer is still equalised.
    constexpr int smallest_tbs = 16;
    grant own = granted;
    own.tbs = own.tbs ? own.tbs : smallest_tbs;

    std::array<int, 12> key{own.tbs, own.prb_count, own.bits_per_symbol, own.rv, own.shortened};
    for (int kind = 0; kind < control_fields; ++kind)
        if (own.control_bits[kind]) {
            key[5] = own.initial_elements;
            key[6 + 2 * kind] = own.control_bits[kind];
            key[7 + 2 * kind] = own.beta[kind];
        }
    constexpr size_t most_sent_bits = 1 << 22;
    static cache<decltype(key), codeword> codewords(most_sent_bits);
    return codewords.get(
        key, [&] { return multiplexer(own).run(); },
        own.subcarriers() * own.data_symbols() * own.bits_per_symbol);
}

link make_link(const schedule::sptr& standing, std::vector<per_layer<int>> rv)
{
    const grant_group users = standing->grants();
    require(standing->is_standing() && users.size() <= max_layers && !rv.empty(),
            "a link needs one or two standing grants, and an rv");
    link::parts parts{.carrier = standing->carrier(), .schedule = standing};
    for (int subframe = 0; subframe < frame_subframes; ++subframe)
        parts.plans.push_back(standing->plan_of(subframe, users));
    for (const auto& versions : rv) {
        auto& codewords = parts.transmissions.emplace_back();
        for (size_t user = 0; user < users.size(); ++user) {
            grant again = users[user];
            again.rv = versions[user];
            codewords[user] = codeword_of(again);
        }
    }
    parts.redundancy_versions = std::move(rv);
    return link(std::move(parts));
}

} // namespace gr::blindrx::phy::lte
