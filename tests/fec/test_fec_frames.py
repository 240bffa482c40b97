"""Our objects in those of gr-fec's blocks that pass whole frames: PDUs and tagged packets."""

import time

import numpy as np
import pmt
import pytest
from flowgraph import run_to_end
from gnuradio import blindrx, blocks, fec, gr

CODES = [blindrx.TurboCode(size) for size in (40, 88, 480)] + [
    blindrx.PolarCode.design(256, 104),
    blindrx.PolarCode.design(101, 48),
]


def objects(code):
    if isinstance(code, blindrx.TurboCode):
        size = code.block_size
        return blindrx.turbo_fec_encoder(size), blindrx.turbo_fec_decoder(size), size
    return blindrx.polar_fec_encoder(code), blindrx.polar_fec_decoder(code), code.payload_bits


def posted(block, vectors):
    top, debug = gr.top_block(), blocks.message_debug()
    top.msg_connect(block, "out", debug, "store")
    for vector in vectors:
        block._post(pmt.intern("in"), pmt.cons(pmt.PMT_NIL, pmt.to_pmt(vector.ravel())))
    block._post(pmt.intern("system"), pmt.cons(pmt.intern("done"), pmt.from_long(1)))
    return top, debug


def answers(block, vectors):
    top, debug = posted(block, vectors)
    run_to_end(top)
    pdus = map(debug.get_message, range(debug.num_messages()))
    return [pmt.to_python(pmt.cdr(pdu)).tolist() for pdu in pdus]


def lists(frames):
    return [frame.ravel().tolist() for frame in frames]


def soft(frames):
    return [2 * np.float32(frame) - 1 for frame in frames]


@pytest.mark.parametrize("code", CODES, ids=repr)
def test_pdus_of_any_number_of_words_cross_whole(code, rng):
    encoder, decoder, size = objects(code)
    frames = [rng.integers(0, 2, (count, size), np.uint8) for count in (1, 3, 2, 23, 1)]
    coded = [code.encode(frame).ravel() for frame in frames]
    assert answers(fec.async_encoder(encoder), frames) == lists(coded)
    assert answers(fec.async_decoder(decoder), soft(coded)) == lists(frames)

    payloads, packed = list(map(np.packbits, frames)), list(map(np.packbits, coded))
    assert answers(fec.async_encoder(encoder, True, False, False), payloads) == lists(packed)
    for received in coded, map(np.unpackbits, packed):
        assert answers(fec.async_decoder(decoder, True, False), soft(received)) == lists(payloads)


@pytest.mark.parametrize("code", CODES, ids=repr)
def test_tagged_packets_of_several_words_cross_whole(code, rng):
    encoder, decoder, size = objects(code)
    bits = rng.integers(0, 2, (9, size), np.uint8)
    top, coded, decoded = gr.top_block(), blocks.vector_sink_b(), blocks.vector_sink_b()
    encode = fec.tagged_encoder(encoder, 1, 1, "size")
    source = blocks.vector_source_b(bits.ravel())
    top.connect(source, blocks.stream_to_tagged_stream(1, 1, 3 * size, "size"), encode, coded)
    to_soft = blocks.char_to_float(), blocks.add_const_ff(-0.5)
    top.connect(encode, *to_soft, fec.tagged_decoder(decoder, 4, 1, "size"), decoded)
    run_to_end(top)
    assert coded.data() == code.encode(bits).ravel().tolist()
    assert decoded.data() == bits.ravel().tolist()


def test_a_long_word_is_decoded_once_the_mtu_allows(rng):
    code = blindrx.PolarCode.design(32768, 16384, "pw")
    bits = rng.integers(0, 2, 16384, np.uint8)
    block = fec.async_decoder(objects(code)[1], mtu=2048)
    assert answers(block, soft([code.encode(bits)])) == lists([bits])


@pytest.mark.parametrize(
    ("length", "size", "packed", "frame", "cause"),
    [
        (32768, 16384, False, np.ones(32768, np.float32), "larger than max frame size"),
        (256, 128, False, np.ones(100 * 256, np.float32), "larger than max frame size"),
        (256, 128, False, np.ones(300, np.float32), "bad block multiple"),
        (256, 128, True, np.ones(200, np.float32), "whole words"),
        (256, 100, True, np.ones(256, np.float32), "not whole bytes"),
        (256, 128, True, np.ones(15, np.uint8), "whole words"),
        (256, 128, True, np.ones(17, np.uint8), "whole words"),
    ],
)
def test_a_frame_that_would_lose_bits_is_refused(length, size, packed, frame, cause, capfd):
    encoder, decoder, _ = objects(blindrx.PolarCode.design(length, size, "pw"))
    is_payload = frame.dtype == np.uint8
    block = fec.async_encoder(encoder, packed) if is_payload else fec.async_decoder(decoder, packed)
    top, debug = posted(block, [frame])
    top.start()
    log, deadline = "", time.monotonic() + 30
    while cause not in log and time.monotonic() < deadline:
        time.sleep(0.002)
        log += "".join(capfd.readouterr())
    top.stop()
    top.wait()
    assert cause in log
    assert debug.num_messages() == 0
