import subprocess
import sys
import tracemalloc

import numpy as np
import pmt
import pytest
from flowgraph import run_to_end
from gnuradio import blindrx, blocks, gr
from gnuradio.blindrx.experiments.polar_streams import over_awgn, random_bits
from gnuradio.blindrx.recognition.watch import Change, Watch
from hypothesis import given, settings
from hypothesis import strategies as st

design = blindrx.PolarCode.design


def send(code, count, rng, es_n0_db=5):
    bits = random_bits(rng, count, code.payload_bits)
    return bits.ravel(), over_awgn(code.encode(bits), es_n0_db, rng).ravel()


def noise(size, rng):
    return over_awgn(random_bits(rng, size), 5, rng)


def messages(store):
    return [store.get_message(i) for i in range(store.num_messages())]


def receive(stream, tags=(), max_items=10**8, **options):
    top, sink = gr.top_block(), blocks.vector_sink_b()
    source = blocks.vector_source_f(stream, tags=tags)
    recognizer, decoder = blindrx.polar_recognizer(**options), blindrx.polar_decoder()
    top.connect(source, recognizer)
    top.connect(source, decoder, sink)
    top.msg_connect(recognizer, "code", decoder, "code")
    run_to_end(top, max_items)
    return np.array(sink.data(), np.uint8)


def changes(stream, size=8191, eager=True, **options):
    watch = Watch(**{"max_length": 256, **options})
    events = []
    for at in range(0, len(stream), size):
        settled = watch.settled
        fed = watch.feed(stream[at : at + size], eager=eager)
        new = [each for each in fed if isinstance(each, Change)]
        assert all(each.start >= settled for each in new)
        events += new
    events += [each for each in watch.finish() if isinstance(each, Change)]
    return [(each.start, each.code) for each in events]


@pytest.mark.parametrize("max_items", [100, 10**8])
@pytest.mark.parametrize("count", [24, 500])
def test_the_decoder_needs_no_setting_and_loses_no_word(rng, count, max_items):
    bits, soft = send(design(128, 64), count, rng)
    assert np.array_equal(receive(np.r_[noise(37, rng), soft], max_items=max_items), bits)


def test_a_crc_settles_polarity_and_form(rng):
    bits, soft = send(design(128, 70, "5g", "crc11", systematic=True), 100, rng)
    assert np.array_equal(receive(-soft), bits)


def test_every_word_of_three_codes_and_none_of_the_noise_between(rng):
    codes = design(64, 32), design(256, 100, "5g", bit_reversed=True), design(128, 96, "pw")
    bits, soft = zip(*(send(code, 200, rng, 7) for code in codes), strict=True)
    stream = np.r_[noise(5000, rng), soft[0], soft[1], noise(3001, rng), soft[2], noise(4000, rng)]
    assert np.array_equal(receive(stream, max_length=256), np.concatenate(bits))


def test_words_at_tags(rng):
    bits, soft = send(design(64, 30), 150, rng, 7)
    pieces = [np.r_[word, noise(rng.integers(40), rng)] for word in soft.reshape(150, -1)]
    starts = np.cumsum([0, *map(len, pieces[:-1])])
    key = pmt.intern("word")
    tags = [gr.tag_utils.python_to_tag((int(at), key, pmt.PMT_T, pmt.PMT_F)) for at in starts]
    assert np.array_equal(receive(np.concatenate(pieces), tags, word_tag="word"), bits)


def test_the_three_ports(rng):
    code = design(64, 32, "5g")
    hard = code.encode(random_bits(rng, 400, 32)).ravel()[10:]
    top, recognizer = gr.top_block(), blindrx.polar_recognizer(soft_type="int8")
    stores = {port: blocks.message_debug() for port in ("code", "report", "evidence")}
    top.connect(blocks.vector_source_b(hard), recognizer)
    for port, store in stores.items():
        top.msg_connect(recognizer, port, store, "store")
    run_to_end(top)
    (message,) = map(pmt.to_python, messages(stores["code"]))
    assert (message["length"], message["offset"], message["start"]) == (64, 54, 0)
    assert np.array_equal(message["info_positions"], code.info_positions)
    assert pmt.to_python(messages(stores["report"])[-1])["verdict"] == "polar code found"
    evidence = np.array(pmt.f32vector_elements(pmt.cdr(messages(stores["evidence"])[-1])))
    assert np.array_equal(np.flatnonzero(evidence < 0), code.info_positions)
    assert recognizer.code == code


@pytest.mark.parametrize(("before", "after"), [(64, 65), (65, 64), (64, 40), (40, 64)])
def test_a_change_between_nested_codes(rng, before, after):
    old, new = design(128, before, "5g"), design(128, after, "5g")
    found = changes(np.r_[send(old, 300, rng)[1], send(new, 300, rng)[1]])
    assert [code for _, code in found] == [old, new]
    # A word of the smaller code is one of the larger too, so the boundary is not always sharp.
    assert abs(found[1][0] - 300 * 128) <= (8 * 128 if abs(before - after) == 1 else 0)


def test_a_slip_costs_at_most_one_word(rng):
    code = design(128, 64)
    stream = np.delete(send(code, 400, rng)[1], 200 * 128 + 60)
    assert changes(stream) in ([(0, code), (128 * word - 1, code)] for word in (200, 201))


def test_an_idle_link_a_fade_and_bad_values_keep_the_code(rng):
    code = design(64, 32)
    idle = over_awgn(np.zeros(64 * 300), 5, rng)
    stream = np.r_[send(code, 100, rng)[1], idle, send(code, 300, rng, -1)[1]]
    stream[[900, 30_000]] = np.nan, np.inf
    assert changes(stream, window=1 << 13) == [(0, code)]


@settings(max_examples=5)
@given(st.integers(50, 40_000), st.booleans())
def test_the_outcome_does_not_depend_on_work_sizes(size, eager):
    rng = np.random.default_rng(5)
    old, new = design(32, 16), design(64, 20)
    stream = np.r_[np.zeros(999), send(old, 300, rng)[1], send(new, 200, rng)[1]]
    assert changes(stream, size, eager, max_length=64) == [(999, old), (999 + 9600, new)]


@pytest.mark.parametrize(("hold", "waiting"), [(0, range(1)), (128, range(128, 144))])
def test_how_many_words_wait(rng, hold, waiting):
    watch = Watch(length=64, hold=hold)
    list(watch.feed(send(design(64, 32), 301, rng)[1]))
    assert (watch.examined - watch.released) // 64 in waiting


def test_memory_is_bounded(rng):
    watch, soft = Watch(length=64), send(design(64, 32), 2048, rng)[1]
    assert sum(isinstance(each, Change) for each in watch.feed(soft)) == 1
    tracemalloc.start()
    for _ in range(60):
        assert not list(watch.feed(soft))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60 * soft.nbytes / 2


@pytest.mark.parametrize("stream", [[], [1.0], np.zeros(5000), np.full(5000, np.nan)])
def test_a_stream_with_nothing_in_it_ends(stream):
    assert not receive(stream).size


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"length": 100}, "length"),
        ({"length": 64, "period": 60}, "period"),
        ({"window": 10}, "window"),
        ({"soft_type": "complex"}, "soft_type"),
        ({"period": 80, "word_tag": "word"}, "not both"),
        ({"length": 64, "erased": [64]}, "out of range"),
    ],
)
def test_bad_settings_raise_in_the_constructor(options, cause):
    with pytest.raises(ValueError, match=cause):
        blindrx.polar_recognizer(**options)


def test_the_flowgraph_may_hold_the_only_reference():
    script = """
import gc
from gnuradio import blindrx, blocks, gr
top = gr.top_block()
top.connect(blocks.vector_source_f([1, -1] * 500), blindrx.polar_recognizer())
gc.collect()
top.run()
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == 0
