#include "phy/lte/pusch.h"

#include "cache.h"
#include "fec/rate_matching.h"
#include <gnuradio/blindrx/require.h>

#include <cmath>
#include <numeric>
#include <utility>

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
        : d_grant(granted), d_rows(granted.subcarriers()), d_columns(granted.data_symbols()),
          d_half(dsp::half_row(d_rows)),
          d_bits(granted.bits_per_symbol), d_made{fec::transport_code::lte(granted.tbs / 8),
                                                  d_bits},
          d_positions(size_t(d_rows) * most_columns)
    {
    }

    codeword run() &&
    {
        std::array<uint32_t, most_columns> top{};
        for (int column = 0; column < most_columns; ++column)
            top[column] = column * d_bits * d_half;
        // Rows of a fixed width are written as vectors. The next row overwrites a spare column.
        for (uint32_t row = 0, rows = d_rows, columns = d_columns; row < rows; ++row)
            std::ranges::transform(top, &d_positions[size_t(row) * columns],
                                   [=](uint32_t each) { return each + row; });
        d_positions.resize(size_t(d_rows) * d_columns);
        for (const control_kind kind : {harq_ack, rank_indicator})
            if (d_grant.control_bits[kind])
                add_indicator(kind);
        d_positions.erase(
            std::remove(d_positions.end() - d_bottom, d_positions.end(), taken_by(rank_indicator)),
            d_positions.end());

        std::span<const uint32_t> rest = d_positions;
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
    static constexpr int most_columns = max_symbols - dmrs_symbols.size();

    /// Stands for the position of an element that an indicator holds.
    static constexpr uint32_t taken_by(control_kind kind) { return UINT32_MAX - kind; }

    int elements_for(control_kind kind, int most) const
    {
        require(beta_offset(kind, d_grant.beta[kind]) > 0, "the beta offset index ",
                int(d_grant.beta[kind]), " is reserved");
        return std::min(most, control_elements(d_grant, kind, 8 * d_made.code.block_bytes()));
    }

    void add_indicator(control_kind kind)
    {
        auto code = fec::control_code::indicator(d_grant.control_bits[kind]);
        const int elements = elements_for(kind, 4 * d_rows);
        d_bottom = std::max(d_bottom, (elements + 3) / 4 * d_columns);
        // One or two bits use only the corners of the constellation.
        const int used = code.bits() > 2 ? d_bits : 2;
        bit_map map{repeated(code, elements * used), std::vector<uint32_t>(elements), used, d_half,
                    true};
        d_made.placeholders.reserve(d_made.placeholders.size() + elements * (d_bits - used));
        for (int i = 0; i < elements; ++i) {
            const int element = (d_rows - 1 - i / 4) * d_columns + indicator_column(kind, i);
            const uint32_t first = std::exchange(d_positions[element], taken_by(kind));
            map.elements[i] = first;
            for (int bit = used; bit < d_bits; ++bit)
                d_made.placeholders.push_back(first + bit * d_half);
            if (code.bits() == 1)
                d_made.repetitions.push_back(first + d_half);
        }
        d_made.control.push_back({kind, std::move(code), std::move(map)});
    }

    /// The `sources` of so many sent bits of a control field.
    static std::vector<uint16_t> repeated(const fec::control_code& code, int bits)
    {
        std::vector<uint16_t> sources(bits);
        for (int first = 0, size = code.coded_bits(); first < bits; first += size)
            std::iota(sources.begin() + first, sources.begin() + std::min(bits, first + size), 0);
        return sources;
    }

    /// Returns the number of elements that the CQI takes.
    int add_report(std::span<const uint32_t> free)
    {
        auto code = fec::control_code::report(d_grant.control_bits[channel_quality]);
        const int elements = elements_for(channel_quality, std::ssize(free));
        auto map = spread(repeated(code, elements * d_bits), free.first(elements));
        map.repeats = true;
        d_made.control.push_back({channel_quality, std::move(code), std::move(map)});
        return elements;
    }

    /// Puts consecutive bits on `elements`, and drops those that HARQ-ACK overwrites.
    bit_map spread(std::vector<uint16_t> sources, std::span<const uint32_t> elements) const
    {
        bit_map map{std::move(sources), {elements.begin(), elements.end()}, d_bits, d_half};
        if (!d_grant.control_bits[harq_ack])
            return map;
        size_t kept = std::ranges::find(elements.last(std::min<size_t>(d_bottom, elements.size())),
                                        taken_by(harq_ack)) -
                      elements.begin();
        for (size_t next = kept; next < elements.size(); ++next) {
            for (int bit = 0; bit < map.bits; ++bit)
                map.sources[kept * map.bits + bit] = map.sources[next * map.bits + bit];
            map.elements[kept] = elements[next];
            kept += elements[next] != taken_by(harq_ack);
        }
        map.sources.resize(kept * d_bits);
        map.elements.resize(kept);
        return map;
    }

    grant d_grant;
    int d_rows, d_columns, d_half, d_bits;
    /// The elements of the rows that the indicators reach.
    int d_bottom = 0;
    codeword d_made;
    /// Row by row, of each element's first bit. The next ones follow `d_half` apart.
    std::vector<uint32_t> d_positions;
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
    // Making one anew costs less than fetching it from memory. So only those that come again soon
    // are kept, and no more than stay in the processor's cache.
    thread_local std::array<decltype(key), 32> recent{};
    thread_local size_t made = 0;
    if (std::ranges::find(recent, key) == recent.end()) {
        recent[made++ % recent.size()] = key;
        return std::make_shared<const codeword>(multiplexer(own).run());
    }
    constexpr size_t most_sent_bits = 1 << 18;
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
