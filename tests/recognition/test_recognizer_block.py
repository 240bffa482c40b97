import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pmt
import pytest
from flowgraph import run_to_end
from gnuradio import blindrx, blocks, gr
from gnuradio.blindrx.experiments import polar_links
from gnuradio.blindrx.experiments.polar_streams import over_awgn, random_bits
from gnuradio.blindrx.recognition.streaming import Change, StreamingRecognizer
from gnuradio.blindrx.recognition.tracker import Words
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


def changes(stream, size=8191, **options):
    stream_search = StreamingRecognizer(**{"max_length": 256, **options})
    events = []
    for at in range(0, len(stream), size):
        settled = stream_search.settled
        fed = stream_search.feed(stream[at : at + size])
        new = [each for each in fed if isinstance(each, Change)]
        assert all(each.start >= settled for each in new)
        events += new
    events += [each for each in stream_search.finish() if isinstance(each, Change)]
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
    found = changes(np.r_[send(old, 300, rng)[1], send(new, 300, rng)[1]], hold=128)
    assert [code for _, code in found] == [old, new]
    # A word of the smaller code is one of the larger too, so the boundary is not always sharp.
    assert abs(found[1][0] - 300 * 128) <= (8 * 128 if abs(before - after) == 1 else 0)


def words_of(bits, code):
    return [row.tobytes() for row in bits.reshape(-1, code.payload_bits)]


@pytest.mark.parametrize("link", ["symbol slips", "sign slips", "QPSK slips", "frames", "packets"])
def test_the_blocks_and_numpy_agree(rng, link):
    code = design(128, 64, "5g", "crc16")
    capture = polar_links.send(rng, link=link, code=code, snr_db=5)
    soft = capture.soft.astype(np.complex64).view("f4") if link == "QPSK slips" else capture.soft
    sent = set(words_of(capture.payloads, code))
    decoded = blindrx.recognize_polar(soft).decode(soft, list_size=1)
    streamed = [word for word in words_of(receive(soft), code) if word in sent]
    assert len(streamed) >= len(sent) - 6
    assert len(set(streamed) ^ (set(words_of(decoded.bits, code)) & sent)) <= 1


def test_a_slip_costs_at_most_one_word(rng):
    code = design(128, 64)
    bits, soft = send(code, 400, rng)
    sent, got = words_of(bits, code), words_of(receive(np.delete(soft, 200 * 128 + 60)), code)
    assert got[:200] + got[-199:] == sent[:200] + sent[-199:]
    assert len(got) in (399, 400)


def test_hard_bits_are_decoded(rng):
    bits, soft = send(design(64, 32), 100, rng, 9)
    assert np.array_equal(receive((soft > 0).astype("f4")), bits)


def test_erased_bits_stay_out_of_decoding(rng):
    bits, soft = send(design(128, 64, "5g"), 100, rng, 7)
    soft.reshape(100, -1)[:, :12] = 40 * rng.standard_normal((100, 12))
    assert np.array_equal(receive(soft, length=128, erased=range(12)), bits)


def test_a_shortened_code_with_a_crc_of_any_kind(rng):
    code = design(104, 64, "5g", "0x18005").replace(crc_mask=0xBEEF)
    bits, soft = send(code, 60, rng)
    assert np.array_equal(receive(-soft, sent_bits=104), bits)


def test_nr_words_that_begin_in_silence_are_all_decoded(rng):
    code = blindrx.nr_polar_code("uci", 48, 144, c_init=9)
    bits, soft = send(code, 60, rng)
    silence = np.float32(5) * rng.standard_normal(3001, np.float32)
    assert np.array_equal(receive(np.r_[silence, soft], length=128), bits)


def test_a_saved_code_needs_three_words(rng, tmp_path):
    code = design(128, 64, "5g", "crc16")
    blindrx.recognize_polar(send(code, 60, rng)[1]).save(tmp_path / "code.toml")
    bits, soft = send(code, 3, rng)
    stream = np.r_[noise(1001, rng), -soft, noise(777, rng)]
    assert np.array_equal(receive(stream, code_file=tmp_path / "code.toml"), bits)


def test_a_lower_rate_is_noticed_within_a_word_or_two(rng):
    old, new = design(128, 64, "5g"), design(128, 40, "5g")
    found = changes(np.r_[send(old, 100, rng)[1], send(new, 100, rng)[1]], size=128)
    assert [code for _, code in found] == [old, new]
    assert 100 * 128 <= found[1][0] <= 102 * 128


def test_an_idle_link_a_fade_and_bad_values_keep_the_code(rng):
    code = design(64, 32)
    idle = over_awgn(np.zeros(64 * 300), 5, rng)
    stream = np.r_[send(code, 100, rng)[1], idle, send(code, 300, rng, -1)[1]]
    stream[[900, 30_000]] = np.nan, np.inf
    assert changes(stream, window=1 << 13) == [(0, code)]


@settings(max_examples=5)
@given(st.integers(200, 40_000))
def test_the_outcome_does_not_depend_on_work_sizes(size):
    rng = np.random.default_rng(5)
    old, new = design(32, 16), design(64, 20)
    stream = np.r_[np.zeros(999), send(old, 300, rng)[1], send(new, 200, rng)[1]]
    assert changes(stream, size, max_length=64, hold=128) == [(999, old), (999 + 9600, new)]


@pytest.mark.parametrize(("options", "waiting"), [({}, 0), ({"hold": 128}, 128)])
def test_how_many_words_wait(rng, options, waiting):
    stream_search, soft = (
        StreamingRecognizer(length=64, **options),
        send(design(64, 32), 301, rng, 7)[1],
    )
    events = [each for piece in np.array_split(soft, 100) for each in stream_search.feed(piece)]
    assert sum(len(each) for each in events if isinstance(each, Words)) == 301 - waiting


def test_a_live_packet_waits_for_no_other(rng):
    code = design(128, 64, "5g", "crc16")
    sync = np.unpackbits(np.uint8([0x6B, 0xC4, 0xD1]))
    stream_search = StreamingRecognizer(sync=sync, length=128)
    for index in range(90):
        packet = np.r_[
            noise(rng.integers(300), rng), over_awgn(np.array(sync), 5, rng), send(code, 1, rng)[1]
        ]
        words = [each for each in stream_search.feed(packet) if isinstance(each, Words)]
        assert index < 70 or words[-1].starts[-1] == stream_search.examined - 128


def test_memory_is_bounded(rng):
    stream_search, soft = StreamingRecognizer(length=64), send(design(64, 32), 2048, rng)[1]
    assert sum(isinstance(each, Change) for each in stream_search.feed(soft)) == 1
    tracemalloc.start()
    for _ in range(60):
        assert all(isinstance(each, Words) for each in stream_search.feed(soft))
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


class Gate(gr.sync_block):
    """A source that gives its samples only up to `limit`, as a live one would."""

    def __init__(self, samples):
        super().__init__("gate", None, [np.float32])
        self.samples, self.given, self.limit = samples, 0, 0

    def work(self, _, outputs):
        if self.given == len(self.samples):
            return -1
        piece = self.samples[self.given : self.limit][: len(outputs[0])]
        outputs[0][: len(piece)] = piece
        self.given += len(piece)
        time.sleep(0 if len(piece) else 0.002)
        return len(piece)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.parametrize(("told", "cut"), [(True, 60), (False, 60), (False, 3)])
def test_lock_and_unlock_in_the_middle_of_a_word_lose_nothing(rng, told, cut):
    """With a cut of 3, the code is not yet known at the lock."""
    code = design(128, 64, "5g", "crc16")
    bits, soft = send(code, 120, rng, 6)
    top, gate, sink = gr.top_block(), Gate(soft), blocks.vector_sink_b()
    decoder, recognizer = blindrx.polar_decoder(code if told else None), blindrx.polar_recognizer()
    top.connect(gate, decoder, sink)
    top.connect(gate, recognizer)
    if not told:
        top.msg_connect(recognizer, "code", decoder, "code")
    top.start()
    for words in cut, 90:
        gate.limit = words * 128 + 37
        wait_until(lambda: recognizer._stream.examined == gate.limit)
        # No word of a live stream waits for later ones.
        wait_until(lambda words=words: words == 3 or len(sink.data()) == words * code.payload_bits)
        top.lock()
        top.unlock()
    gate.limit = len(soft)
    top.wait()
    assert np.array_equal(sink.data(), bits)


def test_words_stay_aligned_when_unlock_drops_samples_that_the_recogniser_had_not_read(rng):
    code = design(128, 64, "5g", "crc16")
    bits, soft = send(code, 501, rng, 7)
    top, sink = gr.top_block(), blocks.vector_sink_b()
    source, decoder = blocks.vector_source_f(soft, repeat=True), blindrx.polar_decoder()
    recognizer = blindrx.polar_recognizer(length=128)
    top.connect(source, decoder, sink)
    top.connect(source, recognizer)
    top.msg_connect(recognizer, "code", decoder, "code")
    top.start()
    for _ in range(3):
        goal = decoder.words() + 12_000
        wait_until(lambda goal=goal: decoder.words() > goal)
        top.lock()
        top.unlock()
    top.stop()
    top.wait()
    assert decoder.failed_words() <= 6
    assert words_of(np.uint8(sink.data()[:48]), code)[0] == words_of(bits, code)[0]


@pytest.mark.parametrize("told", [False, True])
def test_a_second_run_gives_the_same_bits(rng, told):
    code = design(64, 32)
    bits, soft = send(code, 100, rng, 7)
    top, source, sink = (
        gr.top_block(),
        blocks.vector_source_f(np.r_[soft, 1, 1]),
        blocks.vector_sink_b(),
    )
    decoder, recognizer = blindrx.polar_decoder(code if told else None), blindrx.polar_recognizer()
    top.connect(source, decoder, sink)
    if not told:
        top.connect(source, recognizer)
        top.msg_connect(recognizer, "code", decoder, "code")
    for _ in range(3):
        run_to_end(top)
        assert np.array_equal(sink.data(), bits)
        source.rewind()
        sink.reset()
