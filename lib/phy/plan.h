// What transmitter and receiver need of a grant, in terms that name no standard.
#pragma once

#include "dsp/rows.h"
#include "fec/control_code.h"
#include "fec/transport_code.h"
#include "phy/bit_map.h"
#include <gnuradio/blindrx/phy/carrier.h>

namespace gr::blindrx::phy
{

/// Symbols that lie on the same subcarriers, and so share a channel estimate.
struct hop {
    int first_symbol, symbols;
    /// In the carrier's grid.
    int first_subcarrier = 0;

    bool holds(int symbol) const
    {
        return symbol >= first_symbol && symbol < first_symbol + symbols;
    }
    /// Symbols from the middle of the hop.
    float time_of(int symbol) const { return symbol - first_symbol - (symbols - 1) / 2.0f; }
};

/// Where a packet's data and pilots lie.
struct allocation {
    int subcarriers, layers;
    std::vector<int> pilot_symbols, data_symbols;
    /// In order, and of one length. Together they hold every symbol of the carrier.
    std::vector<hop> hops;

    int symbols() const { return static_cast<int>(hops.size()) * hops[0].symbols; }
    int hop_of(int symbol) const { return symbol / hops[0].symbols; }
    int data_count() const { return static_cast<int>(data_symbols.size()); }
    /// Constellation symbols of one layer.
    int layer_symbols() const { return data_count() * subcarriers; }
};

/// A few bits that travel beside the payload, under a code of their own.
struct control_field {
    /// Which of a user's `control_fields` it is.
    int index;
    fec::control_code code;
    bit_map map;
};

constexpr int control_fields = 3;

/// Where the bits of one user's transmission go, counted from the start of that user's LLR buffer.
struct codeword {
    fec::transport_code code;
    int bits_per_symbol;
    /// One for each code block.
    std::vector<bit_map> maps = {};
    std::vector<control_field> control = {};
    /// Bits that are always 1, and not scrambled.
    std::vector<uint32_t> placeholders = {};
    /// Bits that are scrambled as the bit before them in their constellation symbol is.
    std::vector<uint32_t> repetitions = {};
};

/// The sequences of one layer in one packet.
struct layer_sequences {
    /// A row of unit-power values for each pilot symbol.
    dsp::rows pilots;
    /// In twelfths of a symbol. Layers that share subcarriers differ in this alone.
    int cyclic_shift;
    /// Laid out as the layer's LLR buffer, and 0 in a symbol that the layer leaves out.
    aligned_vector<int8_t> scrambling;
};

/// One packet: an allocation, with one user on all its layers or one user on each.
///
/// Its LLR buffer (mapping.h) runs layer by layer, and symbol by symbol. The parts are
/// shared, so a plan is cheap to copy and to put together anew.
struct plan {
    phy::allocation allocation;
    int users;
    per_layer<std::shared_ptr<const codeword>> codewords;
    per_layer<std::shared_ptr<const layer_sequences>> sequences;

    int user_of(int layer) const { return users > 1 ? layer : 0; }
    /// A user on several layers has one code block on each.
    int layer_of(int user, int block) const { return users < allocation.layers ? block : user; }
    const fec::transport_code& code(int user) const { return codewords[user]->code; }
    int bits_per_symbol(int layer) const { return codewords[user_of(layer)]->bits_per_symbol; }
    const float* pilot(int layer, int index) const { return sequences[layer]->pilots[index]; }

    /// The data symbols that a layer uses. It may end one before the allocation does.
    int data_count(int layer) const
    {
        return allocation.data_count() - !*format(layer, allocation.data_count() - 1).scrambling;
    }

    /// Where data symbol `index` starts in the LLR buffer.
    int llr_offset(int layer, int index = 0) const
    {
        int rows = index ? index * bits_per_symbol(layer) : 0;
        for (int before = 0; before < layer; ++before)
            rows += allocation.data_count() * bits_per_symbol(before);
        return rows * dsp::half_row(allocation.subcarriers);
    }
    int llr_floats() const { return llr_offset(allocation.layers); }

    symbol_format format(int layer, int index) const
    {
        const int bits = bits_per_symbol(layer), half = dsp::half_row(allocation.subcarriers);
        return {allocation.subcarriers, bits, &sequences[layer]->scrambling[index * bits * half]};
    }
};

} // namespace gr::blindrx::phy
