"""The link's blocks lose nothing: at a stream's end, across gaps, on restarts, and with HARQ."""

import json
import time

import numpy as np
import pmt
import pytest
from flowgraph import Sink
from gnuradio import blindrx, blocks, gr

PAPER, LTE = blindrx.Link.load("paper"), blindrx.Link.load("lte-1.4mhz")


def tag(offset, key):
    return gr.tag_utils.python_to_tag((offset, pmt.intern(key), pmt.PMT_T, pmt.PMT_F))


def tags_of(sink):
    return [(each.offset, str(each.key), pmt.to_python(each.value)) for each in sink.tags()]


def through(link, source, *, parallel=False):
    """The transmitter, a channel and the receiver: whole, or stage by stage with two branches."""
    top, sink = gr.top_block(), Sink()
    sender = blindrx.transmitter(link, 0.7)
    air = blindrx.fading_channel(blindrx.Channel(link, "awgn"), 30)
    front = blindrx.burst_sync(link) if parallel else blindrx.receiver(link)
    top.connect(source, sender)
    for port in range(link.layers):
        top.connect((sender, port), (air, port))
    for port in range(2):
        top.connect((air, port), (front, port))
    if not parallel:
        top.connect(front, sink)
        top.connect((front, 1), blocks.null_sink(link.report_size))
        return top, sink
    demodulator, estimator = blindrx.scfdma_demodulator(link), blindrx.channel_estimator(link)
    switch, merge = blindrx.branch_switch(link), blindrx.packet_merge(link)
    top.connect((front, 1), (demodulator, 1))
    top.connect(front, demodulator, estimator, switch, merge, blindrx.packet_payloads(link), sink)
    top.connect(estimator, blindrx.packet_router(link, model="max-min"), (switch, 1))
    for port in 1, 2:
        top.connect((switch, port), blindrx.iterative_receiver(link), (merge, port))
    return top, sink


@pytest.mark.parametrize("link", [PAPER, LTE])
@pytest.mark.parametrize("spare", [0, 1, 17])
def test_the_last_packet_is_padded_and_every_run_delivers_all(rng, link, spare):
    data = rng.bytes(20 * link.payload_bytes + spare)
    source = blocks.vector_source_b(list(data))
    top, sink = through(link, source)
    for _ in range(3):
        top.run()
        assert sink.received == data + bytes(-spare % link.payload_bytes)
        source.rewind()
        sink.received = b""


class Gate(gr.sync_block):
    """Lets `data` through as far as `limit`, and ends when that is past its end."""

    def __init__(self, data):
        super().__init__("gate", None, [np.uint8])
        self.data, self.limit, self.sent = np.frombuffer(data, np.uint8), 0, 0

    def work(self, _, outputs):
        if self.sent == len(self.data) < self.limit:
            return -1
        part = self.data[self.sent : self.limit][: len(outputs[0])]
        outputs[0][: len(part)] = part
        self.sent += len(part)
        time.sleep(0.001)
        return len(part)


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize("link", [PAPER, LTE])
def test_unlocking_loses_nothing_between_our_blocks(rng, link, parallel):
    data = rng.bytes(400 * link.payload_bytes)
    gate = Gate(data)
    top, sink = through(link, gate, parallel=parallel)
    top.start()
    for limit in range(1001, len(data), len(data) // 6):
        gate.limit = limit
        while gate.sent < limit:
            time.sleep(0.001)
        top.lock()
        top.unlock()
    gate.limit = len(data) + 1
    top.wait()
    assert sink.received == data


def test_gaps_are_marked_and_foreign_tags_pass(rng):
    payloads = LTE.random_payloads(12, rng)
    sent, size = LTE.transmit(payloads), LTE.payload_bytes
    sent[3] = 0
    sent[7, :, 560:1360] = rng.normal(size=800)
    tags = [tag(1920, "first"), tag(3 * 1920 + 9, "absent"), tag(7 * 1920 + 500, "failed")]
    top, receiver, sink = gr.top_block(), blindrx.receiver(LTE, 1), blocks.vector_sink_b()
    top.connect(blocks.vector_source_c(sent.ravel(), tags=tags), receiver, sink)
    top.connect((receiver, 1), blocks.null_sink(LTE.report_size))
    top.run()
    assert bytes(sink.data()) == np.delete(payloads, [3, 7], 0).tobytes()
    assert sorted(each for each in tags_of(sink) if each[1] != "packet_number") == [
        (size, "first", True),
        (3 * size, "absent", True),
        (3 * size, "lost_bytes", size),
        (6 * size, "failed", True),
        (6 * size, "lost_bytes", size),
    ]


def harq_stream(link, turns, snr_db, rng):
    """Eight processes that each send `turns`, a list of transmissions, and their blocks."""
    parts, blocks_sent = [], []
    for index, turn in enumerate(turns):
        if turn == 0 or not blocks_sent:
            blocks_sent.append(link.random_payloads(8, rng))
        sent = link.transmit(blocks_sent[-1], 8 * (index - turn) + 80, turn)
        parts.append(blindrx.Channel(link, "awgn", link.layers).apply(sent, snr_db, 8 * index))
    return np.hstack(np.concatenate(parts)), np.concatenate(blocks_sent)


ONE = blindrx.Link.load(LTE, user=[{"mcs": 10, "rv": [0, 2, 3, 1]}])
TWO = blindrx.Link.load(
    LTE, user=[{"mcs": 10, "rv": [0, 2, 3], "dci_cyclic_shift": n} for n in (0, 1)]
)


@pytest.mark.parametrize(
    ("link", "turns", "snr_db"),
    [
        (ONE, [0, 1, 2, 3, 0, 1, 2, 3], -1),
        (ONE, [0, 1, 0, 1, 2, 0, 1], 2),
        (ONE, [0, 1, 2, 0, 0], 20),
        (ONE, [1, 2, 3, 0, 1], 2),
        (TWO, [0, 1, 2, 0, 1], 2),
        (blindrx.Link.load("paper", rv=[0, 2]), [0, 1, 0, 1], 1.5),
    ],
)
def test_a_flowgraph_combines_retransmissions_and_delivers_each_block_once(
    rng, link, turns, snr_db
):
    iq, payloads = harq_stream(link, turns, snr_db, rng)
    top, receiver, sink = (
        gr.top_block(),
        blindrx.packet_receiver(link, len(iq)),
        blocks.vector_sink_b(),
    )
    for port, row in enumerate(iq):
        top.connect(blocks.vector_source_c(row), (receiver, port))
    top.connect(receiver, blindrx.packet_payloads(link), sink)
    top.run()
    got = np.array(sink.data(), np.uint8).reshape(-1, link.payload_bytes)
    assert sorted(map(bytes, got)) == sorted(map(bytes, payloads.reshape(got.shape)))


def test_rx_combines_retransmissions(cli, rng, tmp_path):
    iq, payloads = harq_stream(ONE, [0, 1, 2], 1, rng)
    iq.tofile(tmp_path / "harq.cf32")
    (tmp_path / "link.toml").write_text(
        'frame = "lte"\nbandwidth_prb = 6\n[[user]]\nmcs = 10\nrv = [0, 2, 3, 1]\n'
    )
    records = [
        *map(
            json.loads, cli("rx", "harq.cf32", "--link", "link.toml", "--json").stdout.splitlines()
        )
    ]
    assert [(each["crc_ok"], each["rv"], each["repeat"]) for each in records] == [
        outcome
        for outcome in [(False, 0, False), (True, 2, False), (True, 3, True)]
        for _ in range(8)
    ]
    assert [each["payload"] for each in records[8:]] == 2 * [bytes(each).hex() for each in payloads]
