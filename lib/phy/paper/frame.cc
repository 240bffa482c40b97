#include "phy/paper/frame.h"

#include "fec/gold.h"
#include "fec/rate_matching.h"
#include "phy/scrambling.h"
#include <gnuradio/blindrx/require.h>

#include <numeric>

namespace gr::blindrx::phy::paper
{
namespace
{

/// A lone pilot comes second, which in the paper's four symbols halves its distance to the last.
/// Several lie in the middles of equal stretches, as LTE's do.
std::vector<int> pilot_positions(int pilots, int symbols)
{
    if (pilots == 1)
        return {1};
    std::vector<int> positions(pilots);
    for (int i = 0; i < pilots; ++i)
        positions[i] = (2 * i + 1) * symbols / (2 * pilots);
    return positions;
}

/// Turbo-coded symbols go across time first, as in LTE. A polar word stays in order.
std::vector<uint32_t> elements_on(const frame& settings, int layer)
{
    const int half = dsp::half_row(settings.subcarriers), columns = settings.data_symbols;
    std::vector<uint32_t> elements;
    for (int i = 0; i < columns * settings.subcarriers; ++i) {
        const int column = settings.polar ? i / settings.subcarriers : i % columns;
        const int row = settings.polar ? i % settings.subcarriers : i / columns;
        elements.push_back((layer * columns + column) * settings.bits_per_symbol * half + row);
    }
    return elements;
}

codeword make_codeword(const frame& settings, int rv)
{
    using fec::transport_code;
    codeword made{
        settings.polar
            ? transport_code::polar_words(settings.polar, settings.layers, settings.list_size)
            : transport_code::across_layers(settings.payload_bytes, settings.layers),
        settings.bits_per_symbol};
    for (int layer = 0; layer < settings.layers; ++layer) {
        const auto& block = made.code.blocks()[layer];
        bit_map& map = made.maps.emplace_back(bit_map{{},
                                                      elements_on(settings, layer),
                                                      settings.bits_per_symbol,
                                                      dsp::half_row(settings.subcarriers)});
        const int sent = std::ssize(map.elements) * map.bits, fillers = 8 * block.filler_bytes;
        if (block.turbo) {
            map.sources = fec::rate_matching(8 * block.bytes, fillers, sent, rv);
            map.repeats = sent > block.coded_bits - 2 * fillers;
        } else {
            require(block.coded_bits == sent, "the polar code must fill a layer");
            map.sources.resize(sent);
            std::iota(map.sources.begin(), map.sources.end(), 0);
        }
    }
    return made;
}

/// Layers are scrambled as subframe 0 of RNTI 1 and 2 would be in LTE's cell 0.
plan with_sequences(plan made, bool scrambled)
{
    const auto& where = made.allocation;
    const int bits = where.layer_symbols() * made.bits_per_symbol(0);
    for (int layer = 0; layer < where.layers; ++layer) {
        const auto flips =
            scrambled ? fec::gold_sequence((layer + 1) << 14, bits) : std::vector<uint8_t>(bits);
        const auto planes = sign_planes(flips, made.bits_per_symbol(0));
        const lte::dmrs pilot{.length = where.subcarriers, .shift = layer * lte::cyclic_shifts / 2};
        layer_sequences sequences{
            dsp::rows(std::ssize(where.pilot_symbols), where.subcarriers), pilot.shift,
            scrambling_signs(where, *made.codewords[0], planes, where.data_count())};
        for (int index = 0; index < sequences.pilots.count(); ++index)
            pilot.write(sequences.pilots[index]);
        made.sequences[layer] = std::make_shared<const layer_sequences>(std::move(sequences));
    }
    return made;
}

} // namespace

link make_link(const frame& settings)
{
    const int symbols = settings.data_symbols + settings.pilot_symbols;
    require(settings.layers >= 1 && settings.layers <= max_layers, "layers must be 1 or 2");
    require(settings.data_symbols > 0 && settings.pilot_symbols > 0 && symbols <= max_symbols,
            "data_symbols and pilot_symbols must each be 1 or more, and together at most ",
            max_symbols);
    require(!settings.rv.empty(), "a link needs an rv");
    // The preamble sets the timing, so the window needs to open only a little early.
    link::parts parts{.carrier = {settings.fft_size, symbols, settings.subcarriers,
                                  -settings.subcarriers / 2, settings.fft_size / 128}};
    for (const int rv : settings.rv) {
        parts.transmissions.push_back({std::make_shared<codeword>(make_codeword(settings, rv))});
        parts.redundancy_versions.push_back({rv});
    }

    const auto pilots = pilot_positions(settings.pilot_symbols, symbols);
    plan bare{{settings.subcarriers, settings.layers, pilots, {}, {{0, symbols}}},
              1,
              parts.transmissions[0],
              {}};
    for (int symbol = 0; symbol < symbols; ++symbol)
        if (!std::ranges::binary_search(pilots, symbol))
            bare.allocation.data_symbols.push_back(symbol);
    parts.plans.push_back(with_sequences(bare, settings.scrambled));
    if (settings.polar && settings.scrambled)
        parts.older_plan = std::make_shared<plan>(with_sequences(bare, false));
    return link(std::move(parts));
}

} // namespace gr::blindrx::phy::paper
