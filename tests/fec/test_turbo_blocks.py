import time

import numpy as np
import pmt
import pytest
import turbo_model as model
from flowgraph import run_to_end
from gnuradio import blindrx, blocks, fec, gr
from hypothesis import given
from hypothesis import strategies as st


def tag(offset, key):
    return gr.python_to_tag((offset, pmt.intern(key), pmt.from_long(offset), pmt.PMT_F))


def tags_of(sink, key):
    found = [gr.tag_to_python(tag) for tag in sink.tags()]
    return sorted((tag.offset, tag.value) for tag in found if tag.key == key)


def source_of(items, tags=()):
    if items.dtype == np.float32:
        return blocks.vector_source_f(items.ravel(), tags=tags)
    return blocks.vector_source_b(items.view(np.uint8).ravel(), tags=tags)


def through(block, items, tags=(), max_items=100_000_000):
    top, sink = gr.top_block(), blocks.vector_sink_b()
    top.connect(source_of(items, tags), block, sink)
    run_to_end(top, max_items)
    return sink


class Gate(gr.sync_block):
    """Sends `items`, but none beyond `limit` until that is raised."""

    def __init__(self, items, limit):
        super().__init__("gate", [], [items.dtype])
        self.items, self.limit, self.sent = items, limit, 0

    def work(self, _, outputs):
        piece = self.items[self.sent : self.limit][: len(outputs[0])]
        outputs[0][: len(piece)] = piece
        self.sent += len(piece)
        return -1 if self.sent == len(self.items) and not len(piece) else len(piece)


def words(code, count, rng, eb_n0_db=1):
    bits = rng.integers(0, 2, (count, code.payload_size), np.uint8)
    return bits, model.awgn(code.encode(bits), eb_n0_db, rng)


@given(
    size=st.sampled_from([40, 272, 1056, 6144]),
    crc=st.sampled_from(["", "crc24b"]),
    count=st.integers(0, 9),
    max_items=st.sampled_from([1, 37, 1000, 50_000]),
    soft_type=st.sampled_from(["float", "int8"]),
)
def test_blocks_equal_numpy_at_any_work_size(size, crc, count, max_items, soft_type):
    code = blindrx.TurboCode(size, crc)
    max_items = max(max_items, size // 100)
    bits, soft = words(code, count, np.random.default_rng(count))
    soft = soft if soft_type == "float" else (4 * soft).astype(np.int8)
    coded = through(blindrx.turbo_encoder(size, crc), bits, max_items=max_items)
    assert np.array_equal(coded.data(), code.encode(bits).ravel())
    decoded = through(blindrx.turbo_decoder(size, 3, crc, soft_type), soft, max_items=max_items)
    assert np.array_equal(decoded.data(), code.decode(soft, 3).ravel())


def test_tags_move_to_the_first_item_of_their_word(rng):
    bits, soft = words(blindrx.TurboCode(40), 9000, rng)
    coded = through(blindrx.turbo_encoder(40), bits, [tag(i, "mark") for i in (0, 39, 40, 359_999)])
    assert tags_of(coded, "mark") == [(0, 0), (0, 39), (132, 40), (8999 * 132, 359_999)]
    marks = [tag(i, "mark") for i in (131, 132, 1_187_999)]
    decoded = through(blindrx.turbo_decoder(40), soft, marks)
    assert tags_of(decoded, "mark") == [(0, 131), (40, 132), (8999 * 40, 1_187_999)]


def test_each_word_is_tagged_with_its_crc_and_bad_signal_fails_alone(rng):
    _, soft = words(blindrx.TurboCode(104, "crc24a"), 5, rng, 6)
    soft[1], soft[3] = np.nan, 0
    decoded = through(blindrx.turbo_decoder(104, crc="crc24a"), soft)
    assert tags_of(decoded, "crc_ok") == [(80 * i, i % 2 == 0) for i in range(5)]


def test_a_cut_word_costs_only_itself_and_the_block_runs_again(rng):
    bits, soft = words(blindrx.TurboCode(512), 3, rng, 4)
    decoder = blindrx.turbo_decoder(512)
    for _ in range(2):
        assert np.array_equal(through(decoder, soft.ravel()[:-1]).data(), bits[:2].ravel())


def test_two_decoders_at_once(rng):
    top, cases = gr.top_block(), []
    for _ in range(2):
        bits, soft = words(blindrx.TurboCode(1056), 300, rng, 3)
        cases.append((bits, blocks.vector_sink_b()))
        top.connect(source_of(soft), blindrx.turbo_decoder(1056), cases[-1][1])
    run_to_end(top)
    assert all(np.array_equal(sink.data(), bits.ravel()) for bits, sink in cases)


@pytest.mark.parametrize(("threading", "copies"), [(None, 1), ("ordinary", 2), ("capillary", 2)])
@pytest.mark.parametrize(("size", "crc"), [(40, ""), (6144, "crc24b")])
def test_objects_work_in_gr_fec(size, crc, threading, copies, rng):
    code = blindrx.TurboCode(size, crc)
    bits, soft = words(code, 4, rng)
    encoders = [blindrx.turbo_fec_encoder(size, crc) for _ in range(copies)]
    coded = through(fec.extended_encoder(encoders, threading, "11"), bits)
    assert np.array_equal(coded.data(), code.encode(bits).ravel())
    decoders = [blindrx.turbo_fec_decoder(size, 4, crc) for _ in range(copies)]
    decoded = through(fec.extended_decoder(decoders, threading), soft)
    assert np.array_equal(decoded.data(), code.decode(soft, 4).ravel())


@pytest.mark.parametrize("name", ["turbo_encoder", "turbo_decoder", "polar_encoder"])
def test_a_lock_within_a_word_and_a_second_run_lose_nothing(name, rng):
    """GNU Radio empties every buffer when it unlocks."""
    polar = blindrx.PolarCode.design(100, 40)
    code = polar if name == "polar_encoder" else blindrx.TurboCode(40)
    bits, soft = words(blindrx.TurboCode(40), 30, rng, 8)
    items, expected = (soft, bits) if name == "turbo_decoder" else (bits, code.encode(bits))
    source, sink = Gate(items.ravel(), items.size // 2 + 7), blocks.vector_sink_b()
    top = gr.top_block()
    top.connect(source, getattr(blindrx, name)(polar if code is polar else 40), sink)
    top.start()
    while len(sink.data()) < expected.size // 2:
        time.sleep(0.001)
    top.lock()
    source.limit = items.size
    top.unlock()
    top.wait()
    assert np.array_equal(sink.data(), expected.ravel())
    source.sent = 0
    run_to_end(top)
    assert np.array_equal(sink.data(), np.tile(expected.ravel(), 2))


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("turbo_encoder", (41,), "block_size"),
        ("turbo_decoder", (40, 0), "iterations"),
        ("turbo_decoder", (40, 6, "crc5"), "crc"),
        ("turbo_decoder", (40, 6, "", "short"), "soft_type"),
        ("turbo_fec_encoder", (0,), "block_size"),
        ("turbo_fec_decoder", (40, 5000), "iterations"),
    ],
)
def test_bad_parameters_are_named(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(blindrx, name)(*arguments)
