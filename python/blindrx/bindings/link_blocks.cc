// The blocks between payloads and reports.
#include "bindings.h"

#include "blocks/branch_switch.h"
#include "blocks/channel_estimator.h"
#include "blocks/fading_channel.h"
#include "blocks/iterative_receiver.h"
#include "blocks/packet_decoder.h"
#include "blocks/packet_encoder.h"
#include "blocks/packet_merge.h"
#include "blocks/scfdma_demodulator.h"
#include "blocks/scfdma_modulator.h"
#include "blocks/soft_pic_equalizer.h"

namespace
{

using namespace gr::blindrx;
using link_ptr = std::shared_ptr<phy::link>;

template <class Block>
using block_class = py::class_<Block, gr::block, gr::basic_block, std::shared_ptr<Block>>;

template <class Block, class... Arguments>
auto constructor()
{
    return py::init([](const Arguments&... arguments) {
        return gnuradio::make_block_sptr<Block>(arguments...);
    });
}

/// Python gives a link and a number of antennas where C++ takes their layout.
template <class Block, class... Arguments>
auto layout_constructor()
{
    return py::init([](const link_ptr& link, int antennas, const Arguments&... arguments) {
        return gnuradio::make_block_sptr<Block>(phy::packet_layout(link, antennas), arguments...);
    });
}

auto make_receiver(const link_ptr& link, int antennas, const std::string& policy,
                   int turbo_iterations, std::optional<double> budget, std::optional<double> loss,
                   bool live, const receiver::success_estimator& success)
{
    return gnuradio::make_block_sptr<iterative_receiver>(
        phy::packet_layout(link, antennas), receiver::policy(policy, {budget, loss, live}),
        turbo_iterations, success);
}

} // namespace

void bind_link_blocks(py::module& blocks)
{
    const auto link = "link"_a.none(false);
    const auto antennas = "antennas"_a = 2, turbo_iterations = "turbo_iterations"_a = 4;

    block_class<packet_encoder>(blocks, "packet_encoder", "Payload bytes to constellation symbols.")
        .def(constructor<packet_encoder, link_ptr>(), link);
    block_class<scfdma_modulator>(blocks, "scfdma_modulator", "Constellation symbols to samples.")
        .def(constructor<scfdma_modulator, link_ptr>(), link);
    block_class<fading_channel>(blocks, "fading_channel", "A Channel in a flowgraph.")
        .def(constructor<fading_channel, channel::fading_spec, float, int>(), "channel"_a,
             "snr_db"_a, "packet_samples"_a = 0)
        .def("set_snr_db", &fading_channel::set_snr_db, "snr_db"_a)
        .def("delay", &fading_channel::delay);
    block_class<scfdma_demodulator>(blocks, "scfdma_demodulator",
                                    "Aligned samples to packet items.")
        .def(layout_constructor<scfdma_demodulator>(), link, antennas)
        .def(py::init([](const phy::lte::schedule& grants, int count) {
                 return gnuradio::make_block_sptr<scfdma_demodulator>(grants.carrier(), count);
             }),
             link, antennas);
    block_class<channel_estimator>(blocks, "channel_estimator",
                                   "Channel and noise from the pilots.")
        .def(layout_constructor<channel_estimator>(), link, antennas);
    block_class<soft_pic_equalizer>(blocks, "soft_pic_equalizer", "One equaliser pass.")
        .def(layout_constructor<soft_pic_equalizer>(), link, antennas);
    block_class<packet_decoder>(blocks, "packet_decoder", "One decoder pass.")
        .def(constructor<packet_decoder, link_ptr, int>(), link, turbo_iterations);
    block_class<iterative_receiver>(blocks, "iterative_receiver", "The equaliser-decoder loop.")
        .def(py::init(&make_receiver), link, antennas, "policy"_a = "cascade", turbo_iterations,
             "budget"_a = py::none(), "loss"_a = py::none(), "live"_a = false,
             "give_up"_a = receiver::success_estimator());
    block_class<branch_switch>(blocks, "branch_switch", "Fans packets out by their branch tag.")
        .def(layout_constructor<branch_switch, std::vector<int>>(), link, antennas,
             "branches"_a = std::vector{0, receiver::last_branch});
    block_class<packet_merge>(blocks, "packet_merge", "Puts the branches' reports back in order.")
        .def(constructor<packet_merge, link_ptr, int>(), link, "branches"_a = 2);
}
