import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from flowgraph import run_to_end
from gnuradio import blindrx, blocks, fec, gr
from gnuradio.blindrx import PolarCode
from hypothesis import given, settings
from hypothesis import strategies as st
from polar_model import bit_reversal, list_decode, over_awgn, payloads, sc_codewords, transform


@st.composite
def codes(draw, longest=11):
    """Any code, with a designed or an arbitrary set, and a generator for its test."""
    length = 2 ** draw(st.integers(3, longest))
    size = draw(st.integers(1, length))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    designed = PolarCode.design(length, size).info_positions
    return rng, PolarCode(
        length,
        designed if draw(st.booleans()) else rng.permutation(length)[:size],
        bit_reversed=draw(st.booleans()),
        frozen_values=rng.integers(0, 2, length - size) if draw(st.booleans()) else None,
        systematic=draw(st.booleans()),
        crc=draw(st.sampled_from([None, "crc11", "crc32"])) if size > 32 else None,
    )


@settings(max_examples=100)
@given(codes(longest=15), st.sampled_from([1, 2, 8, 13]))
def test_encoder_follows_the_definition_and_decoder_undoes_it(drawn, list_size):
    rng, code = drawn
    bits = payloads(code, 7, rng)
    words = code.encode(bits)
    x = words[:, bit_reversal(code.length)] if code.bit_reversed else words
    u = transform(x)
    info = (x if code.systematic else u)[:, code.info_positions]
    assert (u[:, code.frozen_positions] == code.frozen_values).all()
    assert (info[:, : code.payload_bits] == bits).all()
    assert not code.crc or not any(map(blindrx.kernels.crc.named(code.crc).of_bits, info))
    decoded, crc_ok = code.decode_checked(2.0 * words - 1, list_size, adaptive=False)
    assert (decoded == bits).all()
    assert crc_ok.all()


@pytest.mark.parametrize("list_size", [1, 2, 5, 8, 16, 32])
@pytest.mark.parametrize("designed", [True, False])
def test_decoder_equals_bit_by_bit_min_sum(rng, list_size, designed):
    size = 18
    positions = (
        PolarCode.design(32, size).info_positions if designed else rng.permutation(32)[:size]
    )
    code, compared = PolarCode(32, positions), 0
    # Small enough that the decoder neither scales nor saturates.
    for soft in np.round(rng.normal(size=(12 + 80 // list_size, 32)) * 9).astype(np.int8):
        u = list_decode(soft.astype(int), set(positions), list_size)
        if u is not None:
            assert (code.decode(soft, list_size) == u[code.info_positions]).all()
            compared += 1
    assert compared >= 12


@settings(max_examples=60)
@given(codes(), st.sampled_from([1, 1, 3, 8, 16, 32]), st.booleans(), st.booleans())
def test_bits_depend_on_neither_batch_nor_target(drawn, list_size, adaptive, as_int8):
    rng, code = drawn
    soft = over_awgn(code, payloads(code, 80 if list_size == 1 else 9, rng), rng.uniform(0, 5), rng)
    soft[::7, rng.random(code.length) < 0.3] = 0
    if as_int8:
        gains = rng.choice([0.5, 3, 60], (len(soft), 1))
        soft = np.clip(soft * gains, -128, 127).astype(np.int8)
    alone = np.array([code.decode(word, list_size, adaptive) for word in soft])
    for name in reversed(blindrx.vector_targets()):
        blindrx.use_vector_target(name)
        fresh = pickle.loads(pickle.dumps(code))
        assert (fresh.decode(soft, list_size, adaptive) == alone).all()
        assert (fresh.decode(soft[0], list_size, adaptive) == alone[0]).all()
        assert (fresh.encode(alone) == code.encode(alone)).all()


@pytest.mark.parametrize("list_size", [1, 8])
def test_scale_and_type_of_soft_bits_do_not_matter(rng, list_size):
    code = PolarCode.design(256, 128, "5g")
    bits = payloads(code, 2000, rng)
    soft = over_awgn(code, bits, 2, rng)
    hard = np.sign(over_awgn(code, bits, 4, rng))

    def errors(values):
        return (code.decode(values, list_size) != bits).any(axis=1).sum()

    known = np.where(np.arange(256) == 9, (2.0 * code.encode(bits) - 1) * 1e30, soft)
    bytes_ = [np.clip(np.round(soft * scale), -128, 127).astype(np.int8) for scale in (3, 16)]
    for values in (soft * 1e-30, soft * 1e30, soft.astype(np.float16), known, *bytes_):
        assert errors(values) == pytest.approx(errors(soft), rel=0.15)
    for values in (hard.astype(np.int8), (127 * hard).astype(np.int8), hard.astype(int)):
        assert errors(values) == pytest.approx(errors(hard), rel=0.15)


@pytest.mark.parametrize("list_size", [1, 8])
def test_nan_is_an_erasure_and_infinity_a_known_bit(rng, target, list_size):
    code = PolarCode.design(256, 100, crc="crc16")
    bits = payloads(code, 10, rng)
    soft = 2.0 * code.encode(bits) - 1
    soft[rng.random(soft.shape) < 0.2] *= np.inf
    soft[1] *= np.inf
    soft[rng.random(soft.shape) < 0.15] = np.nan
    soft[7], soft[8], soft[9, 3:] = 0, np.nan, 0
    decoded, crc_ok = code.decode_checked(soft, list_size)
    assert (decoded[:7] == bits[:7]).all()
    assert crc_ok.tolist() == [True] * 7 + [False] * 3


@pytest.mark.parametrize("list_size", [1, 8])
def test_punctured_and_shortened_bits_cost_what_they_should(rng, list_size):
    """A code of length 128 as the last half of a punctured one, or the first of a shortened one."""
    short = PolarCode.design(128, 64)
    bits = payloads(short, 4000, rng)
    soft = over_awgn(short, bits, 2, rng)

    def errors(code, values):
        return (code.decode(values, list_size) != bits).any(axis=1).sum()

    punctured = errors(PolarCode(256, short.info_positions + 128), np.hstack([0 * soft, soft]))
    known = np.full_like(soft, -np.inf)
    shortened = errors(PolarCode(256, short.info_positions), np.hstack([soft, known]))
    assert [punctured, shortened] == pytest.approx([errors(short, soft)] * 2, rel=0.1)


def test_crc_verdict_matches_the_errors(rng):
    code = PolarCode.design(128, 80, "5g", crc="crc24c")
    bits = payloads(code, 300, rng)
    for options in ({}, {"list_size": 8}, {"list_size": 8, "adaptive": False}):
        decoded, crc_ok = code.decode_checked(over_awgn(code, bits, 2, rng), **options)
        assert 0.2 < crc_ok.mean() < 0.9
        assert (decoded[crc_ok] == bits[crc_ok]).all()
        assert (decoded[~crc_ok] != bits[~crc_ok]).any(axis=1).mean() > 0.9


@pytest.mark.parametrize(
    ("length", "size", "crc", "list_size", "adaptive", "eb_n0_db", "count", "published"),
    [
        (1024, 512, None, 1, True, 2.5, 20_000, 1.5e-2),
        (256, 128, None, 1, True, 3, 20_000, 1.6e-2),
        (1024, 512, "crc16", 8, False, 2, 40_000, 1.9e-3),
        (1024, 512, "crc16", 8, True, 2, 40_000, 1.9e-3),
        (256, 128, "crc16", 8, False, 2, 10_000, 4.7e-2),
        (256, 128, "crc16", 8, True, 2, 10_000, 4.5e-2),
    ],
)
def test_frame_error_rate_is_aff3cts(
    rng, length, size, crc, list_size, adaptive, eb_n0_db, count, published
):
    code = PolarCode.design(length, size, "5g", crc)
    wrong = 0
    for _ in range(count // 2000):
        bits = payloads(code, 2000, rng)
        decoded = code.decode(over_awgn(code, bits, eb_n0_db, rng), list_size, adaptive)
        wrong += (decoded != bits).any(axis=1).sum()
    assert 0.7 * published < wrong / count < 1.25 * published


@pytest.mark.parametrize(("length", "size", "eb_n0_db"), [(2048, 16, 1), (32768, 16384, 1.15)])
def test_bytes_lose_little_to_floats_at_extreme_sizes(rng, length, size, eb_n0_db):
    code = PolarCode.design(length, size, design_snr_db=eb_n0_db)
    bits = payloads(code, 2**22 // length, rng)
    soft = over_awgn(code, bits, eb_n0_db, rng)
    x = sc_codewords(soft, np.isin(np.arange(length), code.info_positions))
    exact = (x != code.encode(bits)).any(axis=1).mean()
    assert 0.05 < exact < 0.7
    assert (code.decode(soft) != bits).any(axis=1).mean() == pytest.approx(exact, rel=0.25)


@pytest.mark.parametrize("length", [64, 256, 1024])
def test_stored_gr_fec_codewords(vectors, length):
    stored = vectors("grfec_polar.npz")
    positions = np.setdiff1d(np.arange(length), stored[f"N{length}_frozen_pos"])
    bits = stored[f"N{length}_info"]
    for name, options in {
        "zero_frozen": {},
        "with_frozen_values": {"frozen_values": stored[f"N{length}_frozen_values"]},
        "systematic": {"systematic": True},
    }.items():
        code, words = PolarCode(length, positions, True, **options), stored[f"N{length}_cw_{name}"]
        assert (code.encode(bits) == words).all()
        assert (code.decode(2.0 * words - 1) == bits).all()


@pytest.mark.parametrize("systematic", [False, True])
def test_codewords_go_both_ways_with_gr_fec(rng, systematic):
    values = np.zeros(56, int) if systematic else rng.integers(0, 2, 56)
    code = PolarCode.design(128, 72, bit_reversed=True, frozen_values=values, systematic=systematic)
    args = 128, 72, code.frozen_positions.tolist()
    if systematic:
        encoder = fec.polar_encoder_systematic.make(*args)
        decoder = fec.polar_decoder_sc_systematic.make(*args)
    else:
        encoder = fec.polar_encoder.make(*args, values.tolist(), False)
        decoder = fec.polar_decoder_sc.make(*args, values.tolist())
    bits = payloads(code, 20, rng)
    top, words, decoded = gr.top_block(), blocks.vector_sink_b(), blocks.vector_sink_b()
    top.connect(blocks.vector_source_b(bits.ravel()), fec.encoder(encoder, 1, 1), words)
    soft = blocks.vector_source_f(over_awgn(code, bits, 7, rng).ravel())
    top.connect(soft, fec.decoder(decoder, 4, 1), decoded)
    run_to_end(top)
    assert (code.decode(2.0 * np.reshape(words.data(), (20, 128)) - 1) == bits).all()
    assert decoded.data() == bits.ravel().tolist()


def test_shapes_strides_and_three_threads_at_once(rng):
    code = PolarCode.design(512, 200, crc="crc11")
    soft = over_awgn(code, payloads(code, 600, rng), 1, rng)
    expected = code.decode(soft, 4)
    assert code.decode(soft.reshape(2, 300, 512)).shape == (2, 300, 189)
    assert code.decode_checked(soft.reshape(2, 300, 512))[1].shape == (2, 300)
    assert code.decode_checked(soft[0])[1].shape == ()
    assert code.decode(soft[:0]).shape == (0, 189)
    assert code.encode(expected[0].tolist()).shape == (512,)
    assert (code.decode(np.asfortranarray(soft)[::-2], 4) == expected[::-2]).all()
    with ThreadPoolExecutor(3) as pool:
        assert (np.array(list(pool.map(code.decode, [soft] * 6, [4] * 6))) == expected).all()


SMALL = PolarCode(8, [7, 3, 6, 5])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: PolarCode(8, [3, 7, 3]), "duplicate: 3"),
        (lambda: PolarCode(8, [3, 8]), "holds 8, which is out of range"),
        (lambda: PolarCode(8, [-1]), "out of range"),
        (lambda: PolarCode(8, [2**32 + 7]), "out of range"),
        (lambda: PolarCode(8, []), "empty"),
        (lambda: PolarCode(8, [6.5, 7]), "integers"),
        (lambda: PolarCode(8, ["7"]), "integers"),
        (lambda: PolarCode(8, [False] * 7 + [True]), "mask"),
        (lambda: PolarCode(12, [7]), "power of two"),
        (lambda: PolarCode(2**16, [7]), "32768"),
        (lambda: PolarCode(8, [7], frozen_values=[1]), "each of the 7 frozen"),
        (lambda: PolarCode(8, [7], frozen_values=[2] * 7), "0 or 1"),
        (lambda: PolarCode(8, [7], crc="crc7"), "unknown crc"),
        (lambda: PolarCode(8, [6, 7], crc="crc6"), "no payload"),
        (lambda: PolarCode.design(8, 9), "info_bits"),
        (lambda: SMALL.encode([0, 1, 2, 1]), "0 or 1"),
        (lambda: SMALL.encode(np.uint8([0, 1, 2, 1])), "0 or 1"),
        (lambda: SMALL.encode([0] * 8), r"\(\.\.\., 4\)"),
        (lambda: SMALL.decode(np.ones(16)), r"\(\.\.\., 8\)"),
        (lambda: SMALL.decode(np.ones(8, np.uint8)), "hard bits"),
        (lambda: SMALL.decode(np.ones(8, complex)), "complex"),
        (lambda: SMALL.decode(np.ones(8), list_size=33), "list_size"),
        (lambda: SMALL.decode(np.ones(8), list_size=2.5), "list_size"),
        (lambda: SMALL.decode_checked(1.0), r"\(\.\.\., 8\)"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
