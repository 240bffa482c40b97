#include <gnuradio/blindrx/require.h>
#include <gnuradio/blindrx/waveform/encoder.h>
#include <gnuradio/blindrx/waveform/interleaving.h>

namespace gr::blindrx::waveform
{

encoder::encoder(link::sptr link)
    : d_link(std::move(link)), d_planes(d_link->plane_floats()), d_row(1, d_link->subcarriers())
{
}

void encoder::encode(uint64_t packet, int transmission, std::span<const uint8_t> payload,
                     std::span<sample* const> layers)
{
    const auto& link = *d_link;
    require(transmission >= 0 && transmission < link.transmissions(), "transmission must be 0 to ",
            link.transmissions() - 1, ", one for each rv of the link");
    for (int user = 0; user < link.users(); ++user) {
        const auto& code = link.code(user);
        d_block_bytes.resize(code.block_bytes());
        d_coded.resize(code.coded_bits());
        code.segment(payload.first(code.payload_bytes()), d_block_bytes);
        payload = payload.subspan(code.payload_bytes());
        for (const auto& block : code.blocks()) {
            code.encode(block, d_block_bytes, d_coded);
            block_interleaver(link, user, block, transmission)
                .place_bits(&d_coded[block.first_coded], d_planes.data());
        }
    }
    for (int layer = 0; layer < link.layers(); ++layer)
        for (int index = 0; index < link.spec().data_symbols; ++index) {
            map_soft(link.format(packet, layer, index), &d_planes[link.plane_offset(layer, index)],
                     d_row[0]);
            from_row(d_row[0], link.subcarriers(), layers[layer] + index * link.subcarriers());
        }
}

} // namespace gr::blindrx::waveform
