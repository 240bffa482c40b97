// Prints, for each chain of blocks, whether it delivered what was sent, and then some refusals.
#include <gnuradio/blindrx/blocks.h>
#include <gnuradio/blindrx/uplink.h>
#include <gnuradio/blocks/add_const_ff.h>
#include <gnuradio/blocks/char_to_float.h>
#include <gnuradio/blocks/message_debug.h>
#include <gnuradio/blocks/vector_sink.h>
#include <gnuradio/blocks/vector_source.h>
#include <gnuradio/top_block.h>

#include <iostream>

using namespace gr::blindrx;
using namespace gr::blocks;

namespace
{

bool round_trip(const gr::block_sptr& encoder, const gr::block_sptr& decoder)
{
    std::vector<uint8_t> bits(400);
    for (size_t i = 0; i < bits.size(); ++i)
        bits[i] = i * i % 7 < 3;
    const auto top = gr::make_top_block("codec");
    const auto sink = vector_sink_b::make();
    const std::vector<gr::block_sptr> chain{
        vector_source_b::make(bits), encoder, char_to_float::make(),
        add_const_ff::make(-0.5),    decoder, sink};
    for (size_t i = 1; i < chain.size(); ++i)
        top->connect(chain[i - 1], 0, chain[i], 0);
    top->run();
    return sink->data() == bits;
}

/// Subframes 3 and 11 share a HARQ process, and carry different blocks.
bool cell_delivers(const phy::lte::cell& cell)
{
    std::vector<phy::lte::grant> grants;
    std::vector<gr_complex> samples;
    for (uint8_t subframe = 3; subframe < 13; ++subframe) {
        grants.push_back({.subframe = subframe, .tbs = 256, .rnti = 61, .prb_count = 4});
        const auto own = transmit_pusch(cell, grants.back(), std::vector<uint8_t>(32, subframe));
        samples.insert(samples.end(), own.begin(), own.end());
    }
    const auto top = gr::make_top_block("cell");
    const auto sync = make_burst_sync(cell, grants), demodulator = make_scfdma_demodulator(cell),
               receiver = make_pusch_receiver(cell, grants);
    const auto store = message_debug::make();
    top->connect(vector_source_c::make(samples), 0, sync, 0);
    top->connect(sync, 0, demodulator, 0);
    top->connect(demodulator, 0, receiver, 0);
    top->connect(sync, 1, receiver, 1);
    top->msg_connect(receiver, "pdus", store, "store");
    top->run();
    bool is_right = store->num_messages() == grants.size();
    for (size_t i = 0; is_right && i < grants.size(); ++i)
        is_right = pmt::u8vector_elements(pmt::cdr(store->get_message(i))) ==
                   std::vector<uint8_t>(32, grants[i].subframe);
    return is_right;
}

void refuse(const phy::lte::cell& cell, const std::vector<phy::lte::grant>& grants)
{
    try {
        uplink_receiver(cell, grants);
    } catch (const std::invalid_argument& error) {
        std::cout << error.what() << '\n';
    }
}

} // namespace

int main()
{
    const auto polar = std::make_shared<const fec::polar_code>(8, std::vector{3, 5, 6, 7});
    std::cout << round_trip(make_turbo_encoder(40), make_turbo_decoder(40))
              << round_trip(make_polar_encoder(polar), make_polar_decoder(polar))
              << cell_delivers({.cell_id = 7}) << '\n';
    refuse({.bandwidth_prb = 25}, {});
    refuse({}, {{.tbs = 100}});
    refuse({}, {{.tbs = 96, .prb_count = 7}});
    refuse({}, {{.tbs = 96, .prb_count = 2}, {.tbs = 96, .prb_count = 3}});
}
