"""The router in flowgraphs, and the traps of Python blocks and of Torch."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pmt
import pytest
import torch
from flowgraph import run_to_end
from gnuradio import blindrx, blocks, gr
from hypothesis import given, settings
from hypothesis import strategies as st
from routing_signals import R34, TWO_USERS, mixed


def sources(iq, tags=()):
    return [blocks.vector_source_c(iq[:, antenna].ravel(), tags=tags) for antenna in range(2)]


def through(receiver, link, iq, work_size=100_000_000, tags=()):
    top, sink = gr.top_block(), blocks.vector_sink_b(link.report_size)
    for antenna, source in enumerate(sources(iq, tags)):
        top.connect(source, (receiver, antenna))
    top.connect(receiver, sink)
    run_to_end(top, work_size)
    return link.reports(sink.data()), sink.tags()


@settings(max_examples=12)
@given(
    st.sampled_from([(R34, "pilot"), (R34, "blind"), (R34, "paper"), (TWO_USERS, "blind")]),
    st.sampled_from([0, 1, 12]),
    st.sampled_from([1, 5, 100_000]),
)
def test_branch_equals_numpy_at_any_work_size(case, count, work_size):
    link, model = case
    iq = mixed(link, (8, 14), 12)[:count]
    note = gr.python_to_tag((3, pmt.intern("note"), pmt.PMT_T, pmt.PMT_F))
    receiver = blindrx.packet_receiver(link, 2, "branch:0,1,8", model)
    reports, tags = through(receiver, link, iq, work_size, [note] * bool(count))

    assert np.array_equal(
        reports, blindrx.Receiver(link, "branch:0,1,8", model=model).decode(iq).reports
    )
    assert sorted(str(tag.key) for tag in tags) == ["branch"] * count + ["note"] * bool(count)


def test_the_router_feeds_parallel_receivers():
    iq, top = mixed(R34, (8,), 600), gr.top_block()
    demodulator, estimator = blindrx.scfdma_demodulator(R34), blindrx.channel_estimator(R34)
    switch, merge = blindrx.branch_switch(R34, 2, [1, 8]), blindrx.packet_merge(R34)
    router, sink = (
        blindrx.packet_router(R34, 2, "blind", "branch:1,8"),
        blocks.vector_sink_b(R34.report_size),
    )
    for antenna, source in enumerate(sources(iq)):
        top.connect(source, (demodulator, antenna))
        top.connect(source, (router, 1 + antenna))
    top.connect(demodulator, estimator, switch, merge, sink)
    top.connect(estimator, router, (switch, 1))
    for port, k in enumerate([1, 8], 1):
        top.connect((switch, port), blindrx.iterative_receiver(R34, 2, f"fixed:{k}"), (merge, port))
    run_to_end(top)
    expected = blindrx.Receiver(R34, "branch:1,8", model="blind").decode(iq)
    assert np.array_equal(R34.reports(sink.data()), expected.reports)


def test_the_ports_stay_when_the_pilot_model_stands_in():
    with pytest.warns(UserWarning, match="pilot model"):
        router = blindrx.packet_router(blindrx.Link.load("paper", payload_bytes=40), 2, "blind")
    assert router.input_signature().min_streams() == 3


@pytest.mark.parametrize("work_size", [1, 100_000])
@pytest.mark.parametrize("limits", [{"budget": 1.5}, {"loss": 0.02}])
def test_adaptive_accounts_for_every_packet(limits, work_size):
    iq = mixed(R34, (8,), 600)
    reports, _ = through(blindrx.packet_receiver(R34, 2, "adaptive", **limits), R34, iq, work_size)
    cascade = blindrx.Receiver(R34).decode(iq)
    assert reports["packet"].ravel().tolist() == list(range(600))
    shed = reports["status"][:, 0] == blindrx.Status.SHED
    assert np.array_equal(reports[~shed], cascade.reports[~shed])
    assert reports["passes"].mean() <= limits.get("budget", 2.5)
    assert np.mean(shed & cascade.crc_ok) < limits.get("loss", 0.13) * 1.5


class Watched(torch.nn.Module):
    """Gives up on every packet. It notes Torch's threads, and fails from a given call on."""

    def __init__(self, good_calls):
        super().__init__()
        self.good_calls, self.threads = good_calls, []

    def forward(self, features):
        self.threads.append(torch.get_num_threads())
        if len(self.threads) > self.good_calls:
            raise RuntimeError("out of luck")
        return torch.full((len(features), 9), -20.0)


def test_an_exception_in_the_network_neither_hangs_nor_loses_a_packet(capfd):
    iq, router = mixed(R34, (8,), 600), blindrx.Router(R34, Watched(good_calls=1))
    reports, _ = through(blindrx.packet_receiver(R34, 2, "adaptive", router, loss=0.001), R34, iq)
    assert np.array_equal(reports, blindrx.Receiver(R34).decode(iq).reports)
    assert "".join(capfd.readouterr()).count("out of luck") == 1


def test_packets_that_decode_at_once_cost_no_call_to_the_network(rng):
    iq = blindrx.Channel(R34, "awgn").apply(R34.transmit(R34.random_payloads(50, rng)), 20)
    router = blindrx.Router(R34, Watched(np.inf))
    router.network.threads.clear()
    reports, _ = through(blindrx.packet_receiver(R34, 2, "adaptive", router, loss=0.1), R34, iq)
    assert np.all(reports["status"] == blindrx.Status.DELIVERED)
    assert not router.network.threads


def test_a_live_receiver_asks_no_network_while_packets_come_one_by_one():
    iq, router = mixed(R34, (8,), 600)[:25], blindrx.Router(R34, Watched(np.inf))
    router.network.threads.clear()
    reports, _ = through(blindrx.packet_receiver(R34, 2, "adaptive", router, live=True), R34, iq)
    assert np.array_equal(reports, blindrx.Receiver(R34).decode(iq).reports)
    assert not router.network.threads


def test_a_live_receiver_with_a_backlog_of_good_packets_delivers_them(rng):
    iq = blindrx.Channel(R34, "awgn").apply(R34.transmit(R34.random_payloads(8000, rng)), 20)
    reports, _ = through(blindrx.packet_receiver(R34, 2, "adaptive", live=True), R34, iq)
    assert np.all(reports["status"] == blindrx.Status.DELIVERED)


def test_retransmissions_that_look_hopeless_are_still_combined(rng):
    link = blindrx.Link.load("lte-frc-a3-2")
    payloads, channel = link.random_payloads(8, rng), blindrx.Channel(link, "awgn")
    turns = [channel.apply(link.transmit(payloads, 0, turn), -7, 0, turn) for turn in range(4)]
    ours, cascade = (
        through(blindrx.packet_receiver(link, 2, *policy), link, np.concatenate(turns))[0]
        for policy in (("adaptive", "pilot", None, 0.01), ())
    )
    assert np.all(ours["status"][:8] == blindrx.Status.SHED)
    for reports in ours, cascade:
        first = (reports["status"] == blindrx.Status.DELIVERED) & ~reports["repeat"].astype(bool)
        assert sorted(reports["payload"][first].tolist()) == sorted(payloads.tolist())


def test_torch_gets_one_thread_and_the_callers_setting_stays():
    iq, network, before = mixed(R34, (8,), 600), Watched(np.inf), torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        router = blindrx.Router(R34, network)
        router.predict(iq)
        blindrx.Receiver(R34, "branch", model=router).decode(iq[:5])
        through(blindrx.packet_receiver(R34, 2, "branch", router), R34, iq[:5])
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)
    assert len(network.threads) >= 4
    assert set(network.threads) == {1}


def python(*args):
    done = subprocess.run([sys.executable, *args], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


SCRIPT = """
import gc, sys, time
from gnuradio import blindrx, blocks, gr
import numpy as np

link = blindrx.Link.load("paper")
payloads = link.random_payloads(300, np.random.default_rng(1))
iq = blindrx.Channel(link).apply(link.transmit(payloads), 8)

def flowgraph(repeat, *args, **options):
    top, receiver = gr.top_block(), blindrx.packet_receiver(link, 2, *args, **options)
    for antenna in range(2):
        top.connect(blocks.vector_source_c(iq[:, antenna].ravel(), repeat), (receiver, antenna))
    sink = blocks.vector_sink_b(link.report_size)
    top.connect(receiver, sink)
    return top, sink

for policy in "cascade", "fixed:1", "adaptive":
    blindrx.Receiver(link, policy).decode(iq)
top, sink = flowgraph(False, "adaptive", loss=0.01)
gc.collect()
top.run()
print(len(link.reports(sink.data())), "torch" in sys.modules)

top, sink = flowgraph(True, "branch", "blind")
top.start()
while sink.nitems_read(0) < 1000:
    time.sleep(0.01)
"""


def test_a_script_may_drop_the_block_and_exit_while_it_runs_and_only_torch_networks_import_torch():
    assert python("-c", SCRIPT) == "300 False\n"


def test_a_short_soak_accounts_for_every_packet_in_flat_memory():
    soak = Path(__file__).parents[2] / "tools" / "soak.py"
    counts = json.loads(python(soak, "--packets", "60000"))
    assert counts["found"] > 0.95 * counts["sent"]
    assert counts["delivered"] > max(20 * counts["failed"], 0.25 * counts["found"])
