#include <gnuradio/blindrx/fec/gold.h>
#include <gnuradio/blindrx/require.h>
#include <gnuradio/blindrx/waveform/link.h>

#include <algorithm>
#include <numeric>

namespace gr::blindrx::waveform
{

link::link(link_spec spec) : d_spec(std::move(spec))
{
    // The paper's one pilot comes second, which halves its distance to the last data symbol.
    d_pilot_symbols = d_spec.lte ? std::vector{3, 10} : std::vector{1};
    require(layers() >= 1 && layers() <= max_layers, "layers must be 1 or 2");
    require(d_spec.data_symbols >= 1 && symbols() <= max_symbols, "data_symbols must be 1 to 13");
    require(std::ssize(d_spec.users) == user_of(layers() - 1) + 1, "users do not match layers");
    for (int symbol = 0; symbol < symbols(); ++symbol)
        if (!std::count(d_pilot_symbols.begin(), d_pilot_symbols.end(), symbol))
            d_data_symbols.push_back(symbol);
    for (const auto& user : d_spec.users)
        d_codes.push_back(make_code(user));

    d_places.resize(users());
    d_pilots = rows(period() * layers() * std::ssize(d_pilot_symbols), subcarriers());
    d_scrambling.resize(period() * plane_floats());
    for (int layer = 0; layer < layers(); ++layer) {
        make_places(layer);
        for (int packet = 0; packet < period(); ++packet) {
            make_pilots(packet, layer);
            make_scrambling(packet, layer);
        }
    }
    for (int user = 0; user < users(); ++user)
        for (int transmission = 0; transmission < transmissions(); ++transmission)
            d_routes.push_back(make_routes(user, transmission));
}

fec::transport_code link::make_code(const user_spec& user) const
{
    const int layer_bits = layer_symbols() * user.bits_per_symbol;
    if (d_spec.polar) {
        require(d_spec.polar->length() == layer_bits, "the polar code must fill a layer");
        return fec::transport_code::polar_words(d_spec.polar, layers());
    }
    if (d_spec.lte)
        return fec::transport_code::lte(user.payload_bytes, layer_bits, user.bits_per_symbol,
                                        user.rv);
    return fec::transport_code::across_layers(user.payload_bytes, layers(), layer_bits, user.rv);
}

/// Turbo-coded symbols go across time first (TS 36.212 5.2.2.8). A polar word stays in order.
void link::make_places(int layer)
{
    const int columns = d_spec.data_symbols;
    for (int i = 0; i < layer_symbols(); ++i) {
        const int index = d_spec.polar ? i / subcarriers() : i % columns;
        const int position = d_spec.polar ? i % subcarriers() : i / columns;
        for (int bit = 0; bit < bits_per_symbol(layer); ++bit)
            d_places[user_of(layer)].push_back(plane_offset(layer, index) +
                                               bit * half_row(subcarriers()) + position);
    }
}

bit_routes link::make_routes(int user, int transmission) const
{
    const auto& sources = code(user).table(transmission);
    std::vector<int> order(code(user).sent_bits());
    std::iota(order.begin(), order.end(), 0);
    for (const auto& block : code(user).blocks())
        std::stable_sort(&order[block.first_sent], &order[block.first_sent] + block.sent_bits,
                         [&](int a, int b) { return sources[a] < sources[b]; });
    bit_routes routes;
    for (const int sent : order) {
        routes.sources.push_back(sources[sent]);
        routes.places.push_back(d_places[user][sent]);
    }
    return routes;
}

void link::make_pilots(int packet, int layer)
{
    const int count = static_cast<int>(d_pilot_symbols.size());
    for (int index = 0; index < count; ++index) {
        const int slot = 2 * ((d_spec.first_subframe + packet) % 10) + index;
        const auto choice = d_spec.lte ? choose_pilot(d_spec.cell, d_spec.users[layer].pilot_shift,
                                                      slot, subcarriers())
                                       : pilot_choice{.shift = layer * cyclic_shifts / 2};
        to_row(pilot_sequence(choice, subcarriers()).data(), subcarriers(),
               d_pilots[(packet * layers() + layer) * count + index]);
    }
}

/// TS 36.211 5.3.1. The paper's frame scrambles as subframe 0 of RNTI 1 or 2 would in cell 0.
void link::make_scrambling(int packet, int layer)
{
    const int rnti = d_spec.lte ? d_spec.users[layer].rnti : layer + 1;
    const int subframe = (d_spec.first_subframe + packet) % 10, bits = bits_per_symbol(layer);
    const auto sequence = fec::gold_sequence(rnti << 14 | subframe << 9 | d_spec.cell.cell_id,
                                             layer_symbols() * bits);
    auto flipped = sequence.begin();
    for (int index = 0; index < d_spec.data_symbols; ++index) {
        int8_t* signs = &d_scrambling[packet * plane_floats() + plane_offset(layer, index)];
        for (int i = 0; i < subcarriers(); ++i)
            for (int bit = 0; bit < bits; ++bit)
                signs[bit * half_row(subcarriers()) + i] = d_spec.polar ? 1 : 1 - 2 * *flipped++;
    }
}

int link::symbol_start(int symbol) const
{
    return fft_size() / 128 * (137 * symbol + (symbol + 6) / 7);
}

const float* link::pilot(uint64_t packet, int layer, int index) const
{
    return d_pilots[(packet % period() * layers() + layer) * d_pilot_symbols.size() + index];
}

int link::payload_bytes() const
{
    int total = 0;
    for (const auto& code : d_codes)
        total += code.payload_bytes();
    return total;
}

int link::sent_bits() const
{
    int total = 0;
    for (const auto& code : d_codes)
        total += code.sent_bits();
    return total;
}

int link::plane_offset(int layer, int index) const
{
    int planes = index ? index * bits_per_symbol(layer) : 0;
    for (int before = 0; before < layer; ++before)
        planes += d_spec.data_symbols * bits_per_symbol(before);
    return planes * half_row(subcarriers());
}

symbol_format link::format(uint64_t packet, int layer, int index) const
{
    return {subcarriers(), bits_per_symbol(layer),
            &d_scrambling[packet % period() * plane_floats() + plane_offset(layer, index)]};
}

} // namespace gr::blindrx::waveform
