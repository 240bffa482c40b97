#pragma once

#include <gnuradio/blindrx/fec/transport_code.h>
#include <gnuradio/blindrx/waveform/delay_model.h>
#include <gnuradio/blindrx/waveform/mapping.h>
#include <gnuradio/blindrx/waveform/pilots.h>

namespace gr::blindrx::waveform
{

constexpr int max_layers = 2, max_antennas = 4, max_symbols = 14;

struct user_spec {
    int payload_bytes = 0;
    int bits_per_symbol = 2;
    /// One redundancy version for each HARQ transmission.
    std::vector<int> rv{0};
    int rnti = 0;
    /// n_DMRS^(2): the shift itself, not its index.
    int pilot_shift = 0;
};

/// phy/frames.py checks a description and fills this in.
struct link_spec {
    /// An LTE subframe with one layer a user, or else the paper's frame: one user on all layers.
    bool lte = false;
    int fft_size = 128;
    int subcarriers = 72;
    /// Counted from the middle of the band.
    int first_subcarrier = -36;
    int data_symbols = 3;
    int layers = 2;
    std::vector<user_spec> users;
    int first_subframe = 0;
    cell_pilots cell;
    /// In place of the turbo code, on the paper's frame.
    std::shared_ptr<const fec::polar_code> polar;
    int list_size = 8;
    delay_model delays;
};

/// For each sent bit, its index in the code block and its place in the planes. A block's bits are
/// listed in coded order, not as they are sent, so that one side of the copy runs through memory.
struct bit_routes {
    std::vector<uint16_t> sources;
    std::vector<uint32_t> places;
};

/// Everything that transmitter and receiver agree on, as tables. Threads may share one.
///
/// A packet's soft bits are the planes of mapping.h, layer by layer and symbol by symbol.
/// Packets are numbered, because LTE's pilots and scrambling change with the subframe.
class link
{
public:
    using sptr = std::shared_ptr<const link>;

    explicit link(link_spec spec);

    const link_spec& spec() const { return d_spec; }
    int fft_size() const { return d_spec.fft_size; }
    double sample_rate() const { return 15e3 * fft_size(); }
    int subcarriers() const { return d_spec.subcarriers; }
    int layers() const { return d_spec.layers; }
    int users() const { return static_cast<int>(d_codes.size()); }

    int symbols() const { return d_spec.data_symbols + static_cast<int>(d_pilot_symbols.size()); }
    const std::vector<int>& pilot_symbols() const { return d_pilot_symbols; }
    const std::vector<int>& data_symbols() const { return d_data_symbols; }
    /// Constellation symbols of one layer in a packet.
    int layer_symbols() const { return d_spec.data_symbols * subcarriers(); }
    /// Symbols from the middle of the packet.
    float time_of(int symbol) const { return symbol - (symbols() - 1) / 2.0f; }
    int prefix_length(int symbol) const { return fft_size() / 128 * (symbol % 7 ? 9 : 10); }
    /// Where a symbol's cyclic prefix starts.
    int symbol_start(int symbol) const;
    int packet_samples() const { return symbol_start(symbols()); }
    /// Packets after which pilots and scrambling repeat.
    int period() const { return d_spec.lte ? 10 : 1; }

    /// The row of unit-power values on `pilot_symbols()[index]`.
    const float* pilot(uint64_t packet, int layer, int index) const;

    const fec::transport_code& code(int user) const { return d_codes[user]; }
    int transmissions() const { return code(0).transmissions(); }
    /// Totals over the users.
    int payload_bytes() const;
    int sent_bits() const;

    int user_of(int layer) const { return d_spec.lte ? layer : 0; }
    int layer_of(int user, int block) const { return d_spec.lte ? user : block; }

    int plane_floats() const { return plane_offset(layers(), 0); }
    /// `index` counts data symbols.
    int plane_offset(int layer, int index) const;
    symbol_format format(uint64_t packet, int layer, int index) const;
    /// Where each of a user's sent bits lies in the planes: the channel interleaver.
    const std::vector<uint32_t>& places(int user) const { return d_places[user]; }
    const bit_routes& routes(int user, int transmission) const
    {
        return d_routes[user * transmissions() + transmission];
    }

private:
    int bits_per_symbol(int layer) const { return d_spec.users[user_of(layer)].bits_per_symbol; }
    fec::transport_code make_code(const user_spec& user) const;
    void make_places(int layer);
    bit_routes make_routes(int user, int transmission) const;
    void make_pilots(int packet, int layer);
    void make_scrambling(int packet, int layer);

    link_spec d_spec;
    std::vector<int> d_pilot_symbols, d_data_symbols;
    std::vector<fec::transport_code> d_codes;
    std::vector<std::vector<uint32_t>> d_places;
    std::vector<bit_routes> d_routes;
    rows d_pilots;
    aligned_vector<int8_t> d_scrambling;
};

} // namespace gr::blindrx::waveform
