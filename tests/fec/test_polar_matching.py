import pickle
import zlib

import numpy as np
import pytest
from gnuradio import blindrx
from gnuradio.blindrx import PolarCode, RateMatching
from gnuradio.blindrx.phy.rate_matching import SCHEMES
from hypothesis import given, settings
from hypothesis import strategies as st
from polar_model import over_awgn, payloads, transform


@pytest.mark.parametrize(
    ("sent", "scheme", "bit_reversed", "sources", "shortened"),
    [
        (5, "puncture", False, [3, 4, 5, 6, 7], []),
        (5, "shorten", False, [0, 1, 2, 3, 4], [5, 6, 7]),
        (5, "puncture-reversed", False, [1, 3, 5, 6, 7], []),
        (5, "shorten-reversed", False, [0, 1, 2, 4, 6], [3, 5, 7]),
        (5, "puncture-reversed", True, [6, 1, 5, 3, 7], []),
        (10, "repeat", False, [0, 1, 2, 3, 4, 5, 6, 7, 0, 1], []),
    ],
)
def test_the_usual_schemes(sent, scheme, bit_reversed, sources, shortened):
    matching = RateMatching.plain(8, sent, scheme, bit_reversed)
    assert matching.sources.tolist() == sources
    assert matching.shortened.tolist() == shortened


def test_recovery_adds_repeats_and_fills_gaps():
    matching = RateMatching(4, [2, -1, 1, 2], [3])
    assert matching.recover([1, 20, 300, 4000]).tolist() == [0, 300, 4001, -np.inf]
    assert matching.match([1, 2, 3, 0]).tolist() == [3, 0, 2, 3]
    assert str(matching) == "1 punctured, 1 shortened, 1 repeated, 1 unused"


def test_bit_reversal_is_a_rate_matching():
    reversal = RateMatching.plain(8, bit_reversed=True)
    assert PolarCode(8, [6, 7], rate_matching=reversal) == PolarCode(8, [6, 7], bit_reversed=True)


@settings(max_examples=60)
@given(
    st.integers(40, 700),
    st.sampled_from(SCHEMES),
    st.sampled_from(["ga", "bec", "5g", "rm"]),
    st.tuples(*[st.booleans()] * 5),
    st.sampled_from([1, 8]),
)
def test_any_chain_follows_its_definition_and_is_undone(sent, scheme, name, choices, list_size):
    rng = np.random.default_rng(sent)
    bit_reversed, systematic, frozen, interleaved, scrambled = choices
    size = int(rng.integers(17, sent // 2 + 1))
    code = PolarCode.design(sent, size, name, "0x18005", matching=scheme, bit_reversed=bit_reversed)
    code = code.replace(
        systematic=systematic,
        frozen_values=rng.integers(0, 2, code.length - size) * frozen,
        crc_mask=0xBEEF,
        interleaver=rng.permutation(size) if interleaved else None,
        scrambler=rng.integers(0, 2, sent) if scrambled else None,
    )
    bits = payloads(code, 70, rng)
    words = code.encode(bits)

    crcs = PolarCode(1024, range(size), systematic=True, crc="0x18005").encode(bits)[:, :size]
    crcs[:, -16:] ^= np.unpackbits(np.uint8([0xBE, 0xEF]))
    mother = PolarCode(code.length, code.info_positions, False, code.frozen_values, systematic)
    coded = mother.encode(crcs[:, code.interleaver] if interleaved else crcs)
    assert (words == code.rate_matching.match(coded) ^ (code.scrambler if scrambled else 0)).all()

    copy = pickle.loads(pickle.dumps(code))
    assert copy == code
    assert copy != code.replace(crc_mask=0)
    for soft in 2.0 * words - 1, 2.0 * words[0] - 1, (2 * words - 1).astype(np.int8):
        decoded, crc_ok = copy.decode_checked(soft, list_size)
        assert (decoded == (bits if soft.ndim == 2 else bits[0])).all()
        assert crc_ok.all()
    assert not copy.decode_checked(np.zeros(sent), list_size)[1]


def test_a_polynomial_equals_its_name(rng):
    named, given = (PolarCode.design(64, 40, crc=crc) for crc in ("crc16", "0x11021"))
    bits = payloads(named, 5, rng)
    assert (named.encode(bits) == given.encode(bits)).all()


@pytest.mark.parametrize("list_size", [1, 8])
def test_zlibs_crc_is_a_mask_a_reflection_and_an_order(list_size):
    text = b"123456789"
    of_zeros = int(f"{zlib.crc32(bytes(len(text))):032b}"[::-1], 2)
    code = PolarCode.design(128, 104, crc="crc32", systematic=True).replace(
        crc_mask=of_zeros, crc_reflected=True, interleaver=np.r_[0:72, 103:71:-1]
    )
    bits = np.unpackbits(np.frombuffer(text, np.uint8))
    word = code.encode(bits)
    assert bytes(np.packbits(word[code.info_positions])) == text + zlib.crc32(text).to_bytes(
        4, "big"
    )
    decoded, crc_ok = code.decode_checked(2.0 * word - 1, list_size, adaptive=False)
    assert (decoded == bits).all()
    assert crc_ok


@pytest.mark.parametrize("scheme", SCHEMES[:4])
def test_unusable_positions_are_exactly_those_that_are_lost(scheme):
    matching = RateMatching.plain(32, 21, scheme)
    usable = np.setdiff1d(np.arange(32), matching.unusable)
    generator = transform(np.eye(32, dtype=np.uint8))[usable]
    assert len(usable) == 21
    assert not generator[:, matching.shortened].any()
    code = PolarCode(32, usable, rate_matching=matching)
    assert (code.decode(2.0 * matching.match(generator) - 1) == np.eye(21)).all()


@pytest.mark.parametrize("size", [100, 280])
@pytest.mark.parametrize("name", ["ga", "5g"])
def test_error_rate_lies_between_those_of_the_neighbouring_powers_of_two(rng, size, name):
    def errors(length):
        code = PolarCode.design(length, size * length // 400, name, design_snr_db=3)
        bits = payloads(code, 10_000, rng)
        return (code.decode(over_awgn(code, bits, 2.5 + size / 400, rng)) != bits).any(axis=1).sum()

    assert 0.8 * errors(512) < errors(400) < 1.2 * errors(256)


def test_a_short_crc_does_not_let_sc_overrule_the_list(rng):
    code = PolarCode.design(128, 70, "5g", crc="crc6")
    soft = over_awgn(code, payloads(code, 4000, rng), 1.5, rng)
    by_sc, passed = code.decode_checked(soft)
    by_list = code.decode(soft, 8, adaptive=False)
    assert (by_sc != by_list)[passed].any()
    assert (code.decode(soft, 8) == by_list).all()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: RateMatching(8, [8]), "out of range"),
        (lambda: RateMatching(8, [-1]), "at least one"),
        (lambda: RateMatching(8, [7], [7]), "both"),
        (lambda: RateMatching.plain(8, 9), "cannot make 9"),
        (lambda: RateMatching.plain(8, 7, "cut"), "choose from"),
        (lambda: PolarCode(8, [7], rate_matching=RateMatching.plain(8, 7)), "cannot be shortened"),
        (lambda: PolarCode(8, [7], rate_matching=RateMatching.plain(16)), "of 8 coded bits"),
        (lambda: PolarCode(8, [7], True, rate_matching=RateMatching.plain(8)), "bit_reversed"),
        (lambda: PolarCode(8, [7], scrambler=[1]), "each of the 8 sent"),
        (lambda: PolarCode(8, [7], crc_mask=1), "wider"),
        (lambda: PolarCode(8, [6, 7], interleaver=[1, 1]), "permutation"),
        (lambda: PolarCode(8, [6, 7], parity_positions=[7]), "frozen positions"),
        (lambda: PolarCode(8, [6, 7], filler_bits=2), "filler_bits"),
        (lambda: PolarCode(64, range(40), crc="0x1020"), "constant term"),
        (lambda: PolarCode(64, range(40), crc="0x3FFFFFFFF"), "width"),
        (lambda: blindrx.PolarCode.design(100.5, 8), "length"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
