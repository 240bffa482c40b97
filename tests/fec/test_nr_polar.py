from pathlib import Path

import numpy as np
import pmt
import pytest
from flowgraph import run_to_end
from gnuradio import blindrx, blocks, gr
from gnuradio.blindrx import nr_polar_code
from hypothesis import given, settings
from hypothesis import strategies as st
from polar_model import payloads, transform

SIONNA = Path(__file__).parents[3] / "shared" / "inputs" / "nr_polar"


def test_chains_equal_srsrans(vectors):
    stored = vectors("nr_polar.npz")
    for i, channel in enumerate(stored["channel"]):
        sizes = [stored[name][i] for name in ("payload_bits", "sent_bits", "rnti")]
        for c_init, name in (None, "sent"), (stored["c_init"][i], "scrambled"):
            code, words = nr_polar_code(channel, *sizes, c_init), stored[f"c{i}_{name}"]
            assert (code.encode(stored[f"c{i}_payload"]) == words).all(), code
            decoded, crc_ok = code.decode_checked(2.0 * words - 1, 8)
            assert (decoded == stored[f"c{i}_payload"]).all()
            assert crc_ok.all()


@pytest.mark.skipif(not SIONNA.exists(), reason="Sionna's vectors are not beside the checkout")
@pytest.mark.parametrize("name", ["E45_k30_K41", "E127_k29_K40", "E1023_k400_K411"])
def test_uplink_equals_sionnas(name):
    bits, words = (np.load(SIONNA / f"{name}_{part}.npy") for part in "uc")
    assert (nr_polar_code("uci", bits.shape[1], words.shape[1]).encode(bits) == words).all()


@settings(max_examples=80)
@given(
    st.tuples(st.just("dci"), st.integers(12, 140))
    | st.tuples(st.just("uci"), st.integers(12, 25) | st.integers(12, 1706)),
    st.integers(0, 40) | st.integers(0, 3000),
    st.sampled_from([1, 4, 32]),
)
def test_every_size_is_decoded(kind, spare_bits, list_size):
    channel, size = kind
    code = nr_polar_code(channel, size, size + 24 + spare_bits, c_init=size)
    bits = payloads(code, 12, np.random.default_rng(size))
    decoded, crc_ok = code.decode_checked(2.0 * code.encode(bits) - 1, list_size)
    assert (decoded == bits).all()
    assert crc_ok.all()


@pytest.mark.parametrize(("size", "sent"), [(361, 1089), (1013, 1060), (1706, 4000)])
def test_segments_are_words_of_half_the_size(rng, size, sent):
    code = nr_polar_code("uci", size, sent)
    bits = payloads(code, 3, rng)
    halves = np.pad(bits, ((0, 0), (size % 2, 0))).reshape(3, 2, -1)
    half = blindrx.phy.nr_polar.NrFormat(True, halves.shape[-1], sent // 2)
    words = code.encode(bits)
    if half.segments == 1:
        expected = half.code().encode(halves).reshape(3, -1)
        assert (words == np.pad(expected, ((0, 0), (0, sent % 2)))).all()
    soft = 2.0 * words - 1
    soft[1, : sent // 2], soft[2, sent // 2 :] = rng.normal(size=sent // 2), 0
    assert code.decode_checked(soft)[1].tolist() == [True, False, False]


def test_parity_check_bits_follow_the_shift_register(rng):
    code = nr_polar_code("uci", 19, 256)
    for u in transform(code.rate_matching.recover(code.encode(payloads(code, 20, rng))) > 0):
        register = np.zeros(5, bool)
        for position, bit in enumerate(u):
            register = np.roll(register, -1)
            assert position not in code.parity_positions or bit == register[0]
            register[0] ^= bit and position in code.info_positions


def test_another_rnti_fails_the_crc(rng):
    ours, theirs = (nr_polar_code("dci", 41, 216, rnti) for rnti in (0x4601, 0x4602))
    soft = 2.0 * theirs.encode(payloads(theirs, 20, rng)) - 1
    assert not ours.decode_checked(soft, 8)[1].any()


def test_a_bch_starts_whole_words_into_its_scrambler():
    sequence = blindrx.kernels.gold_sequence(17, 4 * 864)
    code = nr_polar_code("bch", c_init=17, block_index=3)
    assert code.encode(np.zeros(32)).tolist() == sequence[3 * 864 :]


@pytest.mark.parametrize(
    ("channel", "size", "sent", "es_n0_db"),
    [("bch", 32, 864, -12.1), ("dci", 39, 108, -0.8), ("uci", 250, 1000, -5.3)],
)
def test_error_rate_is_a_tenth_where_a_float_list_of_8_has_it(rng, channel, size, sent, es_n0_db):
    code = nr_polar_code(channel, size, sent)
    bits = payloads(code, 2000, rng)

    def errors(snr_db):
        soft = rng.normal(2.0 * code.encode(bits) - 1, (2 * 10 ** (snr_db / 10)) ** -0.5)
        return (code.decode(soft, 8) != bits).any(axis=1).mean()

    # The reference values are good to 0.3 dB.
    assert errors(es_n0_db + 0.3) < 0.1 < errors(es_n0_db - 0.3)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (("pdsch",), "choose from"),
        (("bch", 24), "payload_bits of a BCH must be 32,"),
        (("dci", 141), "12 to 140"),
        (("uci", 11), "12 to 1706"),
        (("dci", 100, 108), "sent_bits must be 124 to 8192"),
        (("uci", 20, 64, 5), "rnti"),
        (("dci", 39, 108, 0, -1), "c_init"),
        (("bch", 32, 864, 0, 1, 8), "block_index"),
    ],
)
def test_bad_sizes_are_named(args, cause):
    with pytest.raises(ValueError, match=cause):
        nr_polar_code(*args)


@pytest.mark.parametrize("sizes", [("dci", 41, 216, 5, 77), ("uci", 15, 70), ("uci", 361, 1089)])
@pytest.mark.parametrize("by_message", [False, True])
def test_the_blocks_carry_every_step_of_a_chain(rng, sizes, by_message):
    code, top, sink = nr_polar_code(*sizes), gr.top_block(), blocks.vector_sink_b()
    bits = payloads(code, 30, rng).ravel()
    decoder = blindrx.polar_decoder(None if by_message else code, 8)
    if by_message:
        decoder._post(pmt.intern("code"), code.message())
    to_soft = blocks.char_to_float(), blocks.add_const_ff(-0.5)
    top.connect(blocks.vector_source_b(bits), blindrx.polar_encoder(code), *to_soft, decoder, sink)
    run_to_end(top)
    assert sink.data() == bits.tolist()
    assert (decoder.words(), decoder.failed_words()) == (30, 0)
