import numpy as np
import pmt
import pytest
from gnuradio import blindrx, blocks, gr
from gnuradio.blindrx.radio.datagrams import Datagram, Fragmenter, Reassembler
from gnuradio.blindrx.radio.pdus import to_datagram, to_pdu
from hypothesis import given
from hypothesis import strategies as st
from radio.air import load, wait_for

PORT = pmt.intern("pdus")


def pdu(content, metadata=pmt.PMT_NIL):
    return pmt.cons(metadata, pmt.init_u8vector(len(content), list(content)))


def payloads(sizes, contents):
    """(packets, users, bytes), as reports hold them."""
    fragmenter = Fragmenter(sizes)
    for content in contents:
        fragmenter.add(Datagram(content))
    users = np.split(fragmenter.take(1, 10**9), np.cumsum(sizes[:-1], dtype=int), axis=1)
    assert not fragmenter.waiting_bytes
    return np.stack([np.pad(each, ((0, 0), (0, max(sizes) - each.shape[1]))) for each in users], 1)


def contents(reassembler, batch, delivered=True):
    found = reassembler.add(batch, np.broadcast_to(delivered, batch.shape[:2]))
    return [datagram.content for *_, datagram in found]


@given(
    sizes=st.lists(st.integers(5, 90) | st.just(25_000), min_size=1, max_size=2),
    sent=st.lists(st.binary(max_size=200) | st.sampled_from([bytes(17_000), b""]), max_size=9),
    cuts=st.integers(1, 5),
)
def test_any_datagrams_cross_any_link(sizes, sent, cuts):
    reassembler = Reassembler(sizes, 17_000)
    batches = np.array_split(payloads(sizes, sent), cuts)
    assert [each for batch in batches for each in contents(reassembler, batch)] == sent
    assert not reassembler.dropped


def test_the_format_is_fixed():
    # Version 6, packet 0; a whole datagram of 8 bytes; number 0; SplitMix64's first output.
    (payload,) = payloads([10], [b"hi"])[:1, 0]
    body = int.from_bytes(payload[2:], "little") ^ 0xE220A8397B1DCDAF
    assert bytes(payload[:2]) + body.to_bytes(8, "little")[:6] == b"\xc0\0\x80\x06\0\0hi"


@pytest.mark.parametrize("loss", [0.02, 0.3])
def test_lost_packets_cost_only_their_datagrams_and_each_is_counted(rng, loss):
    """Equal lengths and contents let the head of one fit the tail of another."""
    sent = [n.to_bytes(2, "big") + bytes(int(rng.choice([0, 112, 300]))) for n in range(2000)]
    batch, reassembler = payloads([64], sent), Reassembler([64], 999)
    delivered = rng.random((len(batch), 1)) > loss
    delivered[:9] = delivered[-9:] = True
    got = contents(reassembler, batch, delivered)
    assert got == [each for each in sent if each in set(got)]
    assert len(got) + reassembler.dropped == len(sent)
    assert len(sent) * (1 - loss) ** 4 < len(got) < len(sent) * (1 - loss)


def test_foreign_payloads_and_too_long_a_datagram_give_nothing(rng):
    assert not contents(Reassembler([64], 999), rng.integers(0, 256, (50_000, 1, 64), np.uint8))
    reassembler = Reassembler([64], 500)
    assert contents(reassembler, payloads([64], [bytes(501), bytes(500)])) == [bytes(500)]
    assert reassembler.dropped == 1


@pytest.mark.parametrize(
    "serialised",
    [
        b"",
        b"\x07\x06\x08\xff\xff\xff\xff",
        b"\x07\x06\x0a\x0b\xff\xff\xff\xff\x01\0",
        b"\x07" * 100_000 + b"\x06" * 100_001,
        b"\x07\x00\x06",
        b"\x07\x09\x00\x00\x0a\0\0\0\0\0\x01\0",
    ],
    ids=range(6),
)
def test_malformed_metadata_are_refused(serialised):
    with pytest.raises(ValueError, match=r"metadata|not a pair"):
        to_pdu(Datagram(serialised, is_serialised=True), {"key": pmt.PMT_T})


def test_metadata_and_the_vector_keep_their_types():
    values = {"name": "é", "time": (2**40, 0.5), "list": [1, None, 2j], "gains": np.ones(3, "f4")}
    metadata = pmt.dict_add(pmt.to_pmt(values), pmt.intern("count"), pmt.from_uint64(3))
    for vector in pmt.init_c32vector(2, [1j, 2]), pmt.init_u8vector(0, []):
        sent = pmt.cons(metadata, vector)
        assert pmt.serialize_str(to_pdu(to_datagram(sent), {})) == pmt.serialize_str(sent)


@pytest.mark.parametrize("name", ["paper", "paper-1layer", "lte-1.4mhz", "lte-5mhz-2users"])
def test_each_lone_pdu_arrives_before_the_next_is_sent(name, rng):
    link, top, store = load(name), gr.top_block(), blocks.message_debug()
    framer, deframer = blindrx.datagram_framer(link), blindrx.datagram_deframer(link)
    transmitter, receiver = blindrx.transmitter(link, link.layers**-0.5), blindrx.receiver(link)
    channel = blindrx.fading_channel(blindrx.Channel(link, "awgn"), 30)
    top.connect(framer, transmitter)
    for layer in range(link.layers):
        top.connect((transmitter, layer), (channel, layer))
    for antenna in range(2):
        top.connect((channel, antenna), (receiver, antenna))
    top.connect((receiver, 1), deframer)
    top.msg_connect(deframer, "pdus", store, "store")
    top.start()
    try:
        for number, content in enumerate([b"a", b"", bytes(3000), rng.bytes(20_000), b"z"]):
            framer.to_basic_block()._post(PORT, pdu(content, pmt.to_pmt({"number": number})))
            wait_for(lambda number=number: store.num_messages() > number)
            metadata, vector = pmt.to_python(store.get_message(number))
            assert (metadata["number"], bytes(vector)) == (number, content)
            assert 20 < metadata["rx_snr_db"] < 40
    finally:
        top.stop()
        top.wait()
    assert (framer.accepted, deframer.delivered, deframer.dropped) == (5, 5, 0)


def test_the_queue_is_bounded_counts_drops_and_outlasts_locks_and_runs():
    link, top = load("paper"), gr.top_block()
    framer, sink = blindrx.datagram_framer(link, queue_bytes=1000), blocks.vector_sink_b()
    top.connect(framer, sink)
    with pytest.warns(UserWarning, match="faster than the link"):
        [framer.enqueue(pdu(bytes([n]) * 294)) for n in range(10)]
    with pytest.warns(UserWarning, match="not a pair"):
        framer.enqueue(pmt.intern("no PDU"))
    assert (framer.accepted, framer.dropped) == (3, 8)

    def received():
        batch = np.uint8(sink.data()).reshape(-1, 1, 64)
        return [content[0] for content in contents(Reassembler([64], 9999), batch)]

    expected = [0, 1, 2]
    for _ in range(2):
        top.start()
        wait_for(lambda: received() == expected)
        top.lock()
        top.unlock()
        expected.append(77)
        framer.to_basic_block()._post(PORT, pdu(bytes([77]) * 5000))
        wait_for(lambda: received() == expected)
        top.stop()
        top.wait()
