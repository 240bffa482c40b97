import numpy as np
import pmt
import pytest
from flowgraph import run_to_end
from gnuradio import blindrx, blocks, fec, gr
from hypothesis import given, settings
from hypothesis import strategies as st
from polar_model import over_awgn, payloads

CODE = blindrx.PolarCode.design(64, 40, crc="crc8")
OTHER = blindrx.PolarCode.design(128, 30, bit_reversed=True, systematic=True)


def clean(code, bits):
    return (2.0 * code.encode(bits) - 1).ravel()


def tag(offset, key):
    return gr.python_to_tag({"offset": int(offset), "key": pmt.intern(key), "value": pmt.PMT_T})


def offsets(sink, key):
    return [each.offset for each in sink.tags() if str(each.key) == key]


def flow(block, soft, messages=(), tags=(), recogniser=None, max_items=100_000_000):
    """Runs `soft` through a decoder, with `messages` already waiting for it."""
    top, sink = gr.top_block(), blocks.vector_sink_b()
    source = blocks.vector_source_f(soft, tags=tags)
    top.connect(source, block, sink)
    for message in messages:
        block._post(pmt.intern("code"), message)
    if recogniser:
        top.connect(source, recogniser)
        top.msg_connect(recogniser, "code", block, "code")
    run_to_end(top, max_items)
    return sink


class SlowRecogniser(gr.sync_block):
    """Reads a little at a time, and sends each message once it has read up to its key."""

    def __init__(self, script, last=None, lag=0, step=500):
        super().__init__("slow recogniser", [np.float32], [])
        self.script, self.last, self.lag, self.step = dict(script), last, lag, step
        self.message_port_register_out(pmt.intern("code"))

    def send(self, message):
        self.message_port_pub(pmt.intern("code"), message)

    def start(self):
        self.send(pmt.to_pmt({"examined": 0}))
        return True

    def work(self, inputs, _):
        count = min(len(inputs[0]), self.step)
        read = self.nitems_read(0) + count
        for due in [index for index in self.script if index <= read]:
            self.send(self.script.pop(due))
        self.send(pmt.to_pmt({"examined": read, "settled": max(0, read - self.lag)}))
        return count

    def stop(self):
        if self.last:
            self.send(self.last)
        self.send(pmt.to_pmt({"finished": True}))
        return True


@settings(max_examples=15)
@given(st.sampled_from([8, 64, 512]), st.integers(1, 90), st.integers(1, 3000), st.integers(0, 7))
def test_blocks_equal_numpy_for_any_work_size(length, count, max_items, spare):
    rng = np.random.default_rng(count)
    code = blindrx.PolarCode.design(length, length // 2 + 1)
    bits = payloads(code, count, rng)
    soft = over_awgn(code, bits, 1, rng)
    sink = flow(blindrx.polar_decoder(code), [*soft.ravel(), *[1] * spare], max_items=max_items)
    assert sink.data() == code.decode(soft).ravel().tolist()

    top, sink = gr.top_block(), blocks.vector_sink_b()
    top.connect(blocks.vector_source_b(bits.ravel()), blindrx.polar_encoder(code), sink)
    run_to_end(top, max(max_items, length))
    assert sink.data() == code.encode(bits).ravel().tolist()


def test_longest_code_in_int8_through_two_decoders_at_once(rng):
    code = blindrx.PolarCode.design(32768, 30000, "pw", crc="crc24c")
    bits = payloads(code, 3, rng).ravel()
    top, sinks = gr.top_block(), [blocks.vector_sink_b(), blocks.vector_sink_b()]
    soft = clean(code, bits.reshape(3, -1)).astype(np.int8).view(np.uint8)
    source = blocks.vector_source_b(soft)
    for list_size, sink in zip((1, 4), sinks, strict=True):
        top.connect(source, blindrx.polar_decoder(code, list_size, False, "int8"), sink)
    run_to_end(top)
    assert sinks[0].data() == sinks[1].data() == bits.tolist()


def test_tags_and_counts(rng):
    soft = clean(CODE, payloads(CODE, 4, rng))
    soft[128:192] = np.nan
    decoder = blindrx.polar_decoder()
    sink = flow(decoder, soft, [CODE.message()], [tag(0, "mark"), tag(127, "mark")])
    verdicts = {t.offset: pmt.to_bool(t.value) for t in sink.tags() if str(t.key) == "crc_ok"}
    assert verdicts == {0: True, 32: True, 64: False, 96: True}
    assert offsets(sink, "mark") == [0, 32]
    assert offsets(sink, "polar_code") == [0]
    assert (decoder.words(), decoder.failed_words(), decoder.dropped_items()) == (4, 1, 0)


@pytest.mark.parametrize("inverted", [False, True])
def test_message_gives_code_offset_period_and_polarity(rng, inverted):
    values = rng.integers(0, 2, 98)
    code = blindrx.PolarCode(128, OTHER.info_positions, True, values, True, "crc6")
    bits = payloads(code, 20, rng)
    stream = rng.normal(size=(20, 141))
    stream[:, 9:137] = clean(code, bits).reshape(20, -1) * (-1 if inverted else 1)
    message = code.message(offset=9 + 141 * 1000, period=141, inverted=inverted)
    assert flow(blindrx.polar_decoder(), stream.ravel(), [message]).data() == bits.ravel().tolist()


@pytest.mark.parametrize("offset", [5, 200, 1_100_000])
def test_first_word_is_the_one_at_offset(rng, offset):
    bits = payloads(CODE, 3, rng)
    stream = np.concatenate([np.ones(offset), clean(CODE, bits)])
    assert flow(blindrx.polar_decoder(CODE, offset=offset), stream).data() == list(bits.ravel())


def test_period_longer_than_the_buffer(rng):
    bits, stream = payloads(CODE, 2, rng), np.zeros(1_200_064, np.float32)
    stream[:64], stream[-64:] = clean(CODE, bits).reshape(2, -1)
    assert flow(blindrx.polar_decoder(CODE, period=1_200_000), stream).data() == list(bits.ravel())


def test_word_tags_and_a_word_cut_short(rng):
    bits, stream = payloads(CODE, 3, rng), rng.normal(size=400)
    for start, word in zip((7, 150, 214), clean(CODE, bits).reshape(3, -1), strict=True):
        stream[start : start + 64] = word
    tags = [tag(start, "sync") for start in (7, 100, 150, 214, 390)]
    sink = flow(blindrx.polar_decoder(CODE, word_tag="sync"), stream, tags=tags)
    assert sink.data() == bits.ravel().tolist()


@pytest.mark.parametrize("when", ["early", "in stop"])
def test_nothing_is_lost_to_a_slow_recogniser_on_a_finite_stream(rng, when):
    bits = payloads(CODE, 300, rng)
    message = CODE.message(offset=5)
    slow = SlowRecogniser({9000: message}) if when == "early" else SlowRecogniser({}, message)
    sink = flow(blindrx.polar_decoder(), [0] * 5 + [*clean(CODE, bits)], recogniser=slow)
    assert sink.data() == bits.ravel().tolist()


def test_code_changes_exactly_at_its_start(rng):
    first, second = payloads(CODE, 100, rng), payloads(OTHER, 50, rng)
    stream = np.concatenate([clean(CODE, first), np.ones(1000), clean(OTHER, second)])
    script = {
        2000: CODE.message(),
        8000: pmt.to_pmt({"length": 0, "start": 6400}),
        10_000: OTHER.message(offset=7400, start=7400),
    }
    decoder = blindrx.polar_decoder()
    sink = flow(decoder, stream, recogniser=SlowRecogniser(script, lag=3000))
    assert sink.data() == [*first.ravel(), *second.ravel()]
    assert offsets(sink, "polar_code") == [0, first.size]
    assert decoder.dropped_items() == 1000


def test_backlog_is_bounded_and_never_stalls_the_recogniser(rng):
    bits = payloads(CODE, 25_000, rng)
    decoder = blindrx.polar_decoder(backlog=6400)
    slow = SlowRecogniser({}, CODE.message(), step=50_000)
    kept = flow(decoder, clean(CODE, bits), recogniser=slow).data()
    # At least the backlog, and at most the smallest input buffer, which has 2^20 items and a page.
    assert 100 <= decoder.words() <= (2**20 + 4096) // 64
    assert kept == bits[-decoder.words() :].ravel().tolist()
    assert decoder.dropped_items() // 64 + decoder.words() in (24_999, 25_000)


@pytest.mark.parametrize("paced", [False, True])
def test_ends_and_counts_when_no_code_ever_comes(paced):
    decoder = blindrx.polar_decoder()
    assert not flow(decoder, np.ones(5000), recogniser=SlowRecogniser({}) if paced else None).data()
    assert decoder.dropped_items() == 5000


def test_malformed_messages_leave_the_code_in_place(rng):
    bad = [
        pmt.intern("text"),
        pmt.PMT_NIL,
        pmt.cons(pmt.make_dict(), pmt.make_u8vector(3, 0)),
        pmt.to_pmt({"length": 64}),
        pmt.to_pmt({"examined": "many"}),
        OTHER.message(length=2**40),
        OTHER.message(length=100),
        OTHER.message(period=127),
        OTHER.message(offset=-1),
        OTHER.message(crc="crc7"),
        OTHER.message(inverted="yes"),
        OTHER.message(info_positions=np.float32([1, 2])),
        OTHER.message(info_positions=np.int32([5, 128])),
        OTHER.message(frozen_values=np.uint8([1])),
    ]
    bits = payloads(CODE, 8, rng)
    assert flow(blindrx.polar_decoder(CODE), clean(CODE, bits), bad).data() == list(bits.ravel())


@pytest.mark.parametrize(
    "options",
    [{"list_size": 33}, {"soft_type": "short"}, {"backlog": 2**27}, {"period": 63}, {"code": 64}],
)
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        blindrx.polar_decoder(**{"code": CODE, **options})


def test_objects_work_in_gr_fec_blocks(rng):
    bits = payloads(CODE, 50, rng).ravel()
    top, coded, decoded = gr.top_block(), blocks.vector_sink_b(), blocks.vector_sink_b()
    encoder = fec.extended_encoder(blindrx.polar_fec_encoder(CODE), None, "11")
    decoder = fec.extended_decoder(blindrx.polar_fec_decoder(CODE, list_size=8), None, None, "11")
    to_soft = blocks.char_to_float(), blocks.add_const_ff(-0.5)
    top.connect(blocks.vector_source_b(bits), encoder, *to_soft, decoder, decoded)
    top.connect(encoder, coded)
    run_to_end(top)
    assert coded.data() == CODE.encode(bits.reshape(50, -1)).ravel().tolist()
    assert decoded.data() == bits.tolist()
