"""The contracts of the blocks between payloads and reports."""

import numpy as np
import pmt
import pytest
from flowgraph import run_to_end
from gnuradio import blindrx, blocks, gr
from hypothesis import given, settings
from hypothesis import strategies as st

PAPER = blindrx.Link.load("paper")
TWO_USERS = blindrx.Link.load(
    "lte-1.4mhz", first_subframe=8, user=[{"mcs": 9}, {"mcs": 12, "dci_cyclic_shift": 1}]
)
LINKS = [PAPER, TWO_USERS, blindrx.Link.load("paper-polar")]


def tag(offset, key, value):
    return gr.python_to_tag((offset, pmt.intern(key), value, pmt.PMT_F))


def tags_of(sink, key):
    return [(t.offset, pmt.to_python(t.value)) for t in sink.tags() if str(t.key) == key]


def received(link, count, snr_db, first_packet=0, profile="eva"):
    payloads = link.random_payloads(count, np.random.default_rng(count))
    return payloads, blindrx.Channel(link, profile).apply(
        link.transmit(payloads, first_packet), snr_db
    )


def front_end(top, link, iq, tags=(), extra=0):
    demodulator = blindrx.scfdma_demodulator(link, iq.shape[1])
    for antenna in range(iq.shape[1]):
        samples = np.append(iq[:, antenna], np.ones(extra))
        top.connect(blocks.vector_source_c(samples, tags=tags), (demodulator, antenna))
    estimator = blindrx.channel_estimator(link, iq.shape[1])
    top.connect(demodulator, estimator)
    return estimator


def report_sink(top, link, source):
    sink = blocks.vector_sink_b(link.report_size)
    top.connect(source, sink)
    return sink


@settings(max_examples=12)
@given(st.sampled_from(LINKS), st.sampled_from([0, 1, 2, 45]), st.integers(1, 3000))
def test_the_chain_equals_numpy_at_any_work_size(link, count, work_size):
    payloads, iq = received(link, count, 10)
    by_user = payloads.reshape(count, link.users, link.payload_bytes)
    data = np.hstack([by_user[:, user, :size] for user, size in enumerate(link.user_bytes)])

    top = gr.top_block()
    chain = [
        blindrx.packet_encoder(link),
        blindrx.scfdma_modulator(link),
        blindrx.fading_channel(blindrx.Channel(link), 10, link.packet_samples),
        blindrx.scfdma_demodulator(link),
    ]
    top.connect(blocks.vector_source_b(data.ravel()), chain[0])
    for port in range(2):
        top.connect(*((block, port) for block in chain))
    receiver = blindrx.iterative_receiver(link)
    top.connect(chain[-1], blindrx.channel_estimator(link), receiver)
    sink = report_sink(top, link, receiver)
    run_to_end(top, work_size)

    assert np.array_equal(link.reports(sink.data()), blindrx.Receiver(link).decode(iq).reports)


def test_a_wide_link_is_decoded_by_several_threads_at_once():
    link = blindrx.Link.load("lte-20mhz-2users")
    _, iq = received(link, 12, 12)
    top, receiver = gr.top_block(), blindrx.iterative_receiver(link, 2, "cascade")
    top.connect(front_end(top, link, iq), receiver)
    sink = report_sink(top, link, receiver)
    run_to_end(top)
    expected = blindrx.Receiver(link).decode(iq)
    assert expected.passes.max() > 2
    assert (link.reports(sink.data()) == expected.reports).all()


def test_tags_travel_once_with_their_packet_and_numbers_set_the_subframe():
    link = TWO_USERS
    (payloads, early), (_, late) = received(link, 2, 30), received(link, 2, 30, first_packet=17)
    tags = [
        tag(link.packet_samples + 100, "note", pmt.from_long(5)),
        tag(2 * link.packet_samples, "packet_number", pmt.from_uint64(17)),
        tag(3 * link.packet_samples, "packet_number", pmt.intern("not a number")),
    ]
    top = gr.top_block()
    receiver = blindrx.iterative_receiver(link)
    top.connect(front_end(top, link, np.concatenate([early, late]), tags, extra=700), receiver)
    sink = report_sink(top, link, receiver)
    run_to_end(top)

    reports = link.reports(sink.data())
    assert reports["packet"][:, 0].tolist() == [0, 1, 17, 18]
    assert np.array_equal(reports["payload"], np.concatenate([payloads, payloads]))
    assert tags_of(sink, "note") == [(1, 5)]


@pytest.mark.parametrize("work_size", [1, 7, 10_000])
@pytest.mark.parametrize("wanted", [[], [8], [0] * 1500, [0, 1, 5, 8, None, 99, 0] * 40])
def test_parallel_branches_keep_the_order(wanted, work_size):
    branches = [0, 1, 8]
    payloads, iq = received(PAPER, len(wanted), 20, profile="awgn")
    tags = [
        tag(i * PAPER.packet_samples, "branch", pmt.from_long(k))
        for i, k in enumerate(wanted)
        if k is not None
    ]
    top = gr.top_block()
    switch, merge = blindrx.branch_switch(PAPER, 2, branches), blindrx.packet_merge(PAPER, 3)
    top.connect(front_end(top, PAPER, iq, tags), switch, merge)
    for port, k in enumerate(branches, 1):
        top.connect(
            (switch, port), blindrx.iterative_receiver(PAPER, 2, f"fixed:{k}"), (merge, port)
        )
    sink = report_sink(top, PAPER, merge)
    run_to_end(top, work_size)

    reports = PAPER.reports(sink.data())[:, 0]
    assert np.array_equal(reports["payload"], payloads)
    assert reports["passes"].tolist() == [{0: 1, 1: 2}.get(k, 9) for k in wanted]
    assert tags_of(sink, "branch") == [(i, k) for i, k in enumerate(wanted) if k is not None]


def test_one_receiver_follows_branch_tags():
    wanted = [0, 3, 8, 1]
    tags = [tag(i * PAPER.packet_samples, "branch", pmt.from_long(k)) for i, k in enumerate(wanted)]
    top = gr.top_block()
    receiver = blindrx.iterative_receiver(PAPER, 2, "branch")
    top.connect(front_end(top, PAPER, received(PAPER, 5, 20)[1], tags), receiver)
    sink = report_sink(top, PAPER, receiver)
    run_to_end(top)
    assert PAPER.reports(sink.data())["passes"].ravel().tolist() == [1, 4, 9, 2, 9]


@pytest.mark.parametrize("link", LINKS)
def test_the_loop_unrolled_from_separate_blocks(link):
    payloads, iq = received(link, 300, 10)
    top = gr.top_block()
    packets = front_end(top, link, iq)
    equalizers = [blindrx.soft_pic_equalizer(link) for _ in range(2)]
    decoders = [blindrx.packet_decoder(link) for _ in range(2)]
    for equalizer, decoder in zip(equalizers, decoders, strict=True):
        top.connect(packets, equalizer, decoder)
    top.connect((decoders[0], 1), (equalizers[1], 1))
    symbols = blocks.vector_sink_c()
    top.connect((equalizers[0], 1), symbols)
    sinks = [report_sink(top, link, decoder) for decoder in decoders]
    run_to_end(top)

    first, second = (link.reports(sink.data()) for sink in sinks)
    linear = blindrx.Receiver(link, "fixed:0").decode(iq)
    assert np.array_equal(first["status"], linear.reports["status"])
    assert np.array_equal(symbols.data(), blindrx.equalize(link, iq)[1].ravel())
    delivered = second["status"] == blindrx.Status.DELIVERED
    assert (~delivered).sum() < 0.7 * (~linear.crc_ok).sum()
    assert np.array_equal(
        second["payload"][delivered], payloads.reshape(second["payload"].shape)[delivered]
    )


@settings(max_examples=8)
@given(st.integers(1, 5000))
def test_a_stream_fades_continuously_at_any_work_size(work_size):
    channel = blindrx.Channel(PAPER, "etu", antennas=1, doppler_hz=300)
    sent = np.hstack(PAPER.transmit(PAPER.random_payloads(9, np.random.default_rng(1))))
    top, block, sink = gr.top_block(), blindrx.fading_channel(channel, 20), blocks.vector_sink_c()
    for layer in range(2):
        top.connect(blocks.vector_source_c(sent[layer]), (block, layer))
    top.connect(block, sink)
    run_to_end(top, work_size)
    late = np.pad(sent, [(0, 0), (block.delay(), 0)])
    np.testing.assert_allclose(
        sink.data(), channel.apply(late[None], 20)[0, 0, : sent.shape[1]], atol=1e-5
    )


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: blindrx.scfdma_demodulator(PAPER, 5), "antennas"),
        (lambda: blindrx.iterative_receiver(PAPER, 2, "fixed:9"), "policy"),
        (lambda: blindrx.packet_decoder(PAPER, 0), "turbo_iterations"),
        (lambda: blindrx.branch_switch(PAPER, 2, [8, 0]), "branches"),
        (lambda: blindrx.packet_merge(PAPER, 0), "branches"),
        (lambda: blindrx.fading_channel(blindrx.Channel(PAPER), np.nan), "snr_db"),
    ],
)
def test_bad_parameters_are_named(make, named):
    with pytest.raises(ValueError, match=named):
        make()
