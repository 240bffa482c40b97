from pathlib import Path

import numpy as np
import pytest
from gnuradio import blindrx
from gnuradio.blindrx import kernels, nr_polar_code, recognize_polar
from gnuradio.blindrx.experiments.polar_links import LINKS
from gnuradio.blindrx.phy.nr_polar import PAYLOAD_BITS, NrFormat, nr_series
from gnuradio.blindrx.recognition.nr import nr_codes
from gnuradio.blindrx.recognition.nr_periods import StreamSearch
from gnuradio.blindrx.recognition.scramblers import common_scramblers
from gnuradio.blindrx.recognition.window import SearchSpace, Window
from polar_model import payloads

SIONNA = Path(__file__).parents[3] / "shared" / "inputs" / "nr_polar"


def sent(code, bits, es_n0_db, rng):
    return rng.normal(2.0 * code.encode(bits) - 1, (2 * 10 ** (es_n0_db / 10)) ** -0.5)


def assert_found(soft, code, bits, **known):
    found = recognize_polar(soft, **known)
    assert found.detected, found
    assert found.framed.code == code, found
    delivered = {row.tobytes() for row in found.decode(soft).bits}
    assert np.mean([row.tobytes() in delivered for row in bits]) > 0.7
    return found


@pytest.mark.parametrize("size", [21, 108, 545, 1087, 1088, 2303])
def test_the_series_hold_each_format_once(size):
    listed = [(each, series.most) for series in nr_series(size) for each in series.formats()]
    every = [
        NrFormat(name == "uci", a, size) for name in ("dci", "uci") for a in PAYLOAD_BITS[name]
    ]
    sizes = [(each.uplink, each.payload_bits) for each in every if each.possible]
    assert [(each.uplink, each.payload_bits) for each, _ in listed] == sizes
    assert all(each.rate_matching() == top.rate_matching() for each, top in listed[::7])


@pytest.mark.parametrize("sizes", [(False, 41, 216), (True, 300, 384), (True, 14, 700)])
def test_light_checks_hold_and_their_scan_equals_the_products(rng, target, sizes):
    top = NrFormat(*sizes)
    code, size, bits = top.code(), top.sent_bits, top.used_bits
    shape = top.length, *top.segment_matching(), top.usable_positions()
    checks = kernels.light_checks(*shape, bits, 1.0, 20, False, 300)
    words = code.encode(payloads(code, 21, rng))
    assert len(checks.taps) > 10
    assert not any((words[:, taps].sum(axis=1) % 2).any() for taps in checks.taps)

    signs = 1 - 2 * np.float32(words).ravel()
    evidence = kernels.offset_scan(signs, signs, size).scan(checks, size, False)
    starts = np.arange(20 * size).reshape(20, size)
    sums = [np.prod([signs[starts + tap] for tap in taps], axis=0).sum(0) for taps in checks.taps]
    energy = np.maximum(np.mean(np.square(sums), axis=0) / 20, 1)
    assert evidence == pytest.approx(
        len(sums) * (energy - 1 - np.log(energy)) / 2, rel=0.01, abs=0.1
    )


@pytest.mark.parametrize(
    ("sizes", "options", "es_n0_db"),
    [
        (("bch",), {}, -11.9),
        (("bch",), {"c_init": 301, "block_index": 5}, -6.4),
        (("dci", 39, 108), {"rnti": 0x4601}, -0.8),
        (("dci", 60, 432), {"rnti": 7, "c_init": 2**31 - 5}, -3.1),
        (("uci", 300, 384), {"c_init": 99}, 3.3),
        (("uci", 14, 96), {}, -4),
        (("uci", 401, 1201), {"c_init": 12345}, 1),
    ],
)
def test_aligned_words_are_named_where_they_can_be_decoded(rng, sizes, options, es_n0_db):
    code = nr_polar_code(*sizes, **options)
    bits = payloads(code, 100, rng)
    found = assert_found(sent(code, bits, es_n0_db, rng), code, bits)
    assert sizes[0].upper() in str(found)
    assert str(options.get("c_init", "")) in str(found)


@pytest.mark.parametrize(
    ("sizes", "options", "es_n0_db"),
    [
        (("dci", 41, 216), {"rnti": 1}, -1.7),
        (("uci", 48, 144), {"c_init": 77}, 1.6),
        (("uci", 33, 101), {}, 1),
    ],
)
def test_a_stream_needs_nothing_known(rng, sizes, options, es_n0_db):
    code = nr_polar_code(*sizes, **options)
    bits = payloads(code, 100, rng)
    found = assert_found(sent(code, bits, es_n0_db, rng).ravel()[37:], code, bits)
    assert (found.sent_bits, found.offset) == (sizes[2], sizes[2] - 37)


@pytest.mark.parametrize("sizes", [("bch",), ("uci", 120, 576)])
@pytest.mark.parametrize("c_init", [None, 500])
def test_ten_words_suffice_though_only_a_counter_changes(rng, sizes, c_init):
    code = nr_polar_code(*sizes, c_init=c_init)
    bits = np.tile(payloads(code, 1, rng) | (np.arange(code.payload_bits) == 0), (11, 1))
    bits[:, -4:] = np.arange(11)[:, None] >> np.arange(4) & 1
    known = {"sent_bits": code.sent_bits} if c_init else {}
    assert_found(sent(code, bits, 10, rng).ravel()[100:], code, bits, **known)


@pytest.mark.parametrize("turn", [1, 1j, -1])
@pytest.mark.parametrize("mirrored", [False, True])
def test_qpsk_may_be_turned_and_mirrored(rng, turn, mirrored):
    code = nr_polar_code("uci", 48, 144, c_init=9)
    bits = payloads(code, 30, rng)
    symbols = turn * sent(code, bits, 6, rng).ravel().view(complex)[11:]
    assert_found(symbols.conj() if mirrored else symbols, code, bits)


@pytest.mark.parametrize(
    ("name", "seed", "start"),
    [("CCSDS", 0xFF, "ff480ec09a"), ("802.11", 0x07, "0ef2c90226"), ("DVB", 0x1FB, "03f6083430")],
)
def test_common_scramblers_are_named(rng, name, seed, start):
    (scrambler,) = (each for each in common_scramblers(160) if name in each.name)
    assert bytes(np.packbits(scrambler.bits(seed))).hex().startswith(start)
    code = nr_polar_code("uci", 60, 160).replace(scrambler=scrambler.bits(seed))
    bits = payloads(code, 30, rng)
    assert name in str(assert_found(sent(code, bits, 5, rng), code, bits))


@pytest.mark.parametrize("channel", ["dci", "uci"])
def test_an_unknown_scrambler_masks_the_payloads_and_says_so(rng, channel):
    code = nr_polar_code(channel, 41, 216).replace(scrambler=rng.integers(0, 2, 216))
    bits = payloads(code, 30, rng)
    soft = sent(code, bits, 5, rng)
    found = recognize_polar(soft)
    assert found.detected
    assert "masked" in str(found)
    assert len(np.unique(found.decode(soft).bits ^ bits, axis=0)) == 1


def test_a_field_of_leading_zeros_leaves_the_size_open(rng):
    code = nr_polar_code("uci", 33, 288)
    bits = payloads(code, 60, rng) * (np.arange(33) >= 8)
    found = recognize_polar(sent(code, bits, 0, rng))
    assert found.verdict == "too little evidence"
    assert "start with zeros" in found.reason


@pytest.mark.parametrize("share", [0.1, 0.15])
def test_a_first_bit_that_is_seldom_set_is_payload(rng, share):
    code = nr_polar_code("uci", 52, 276)
    bits = payloads(code, 100, rng)
    bits[:, 0] = np.arange(100) % round(1 / share) == 0
    assert_found(sent(code, bits, 2, rng), code, bits)


def test_two_segments_are_two_words_unless_a_filler_joins_them(rng):
    code = nr_polar_code("uci", 361, 1088)
    bits = payloads(code, 16, rng)
    assert_found(sent(code, bits, 6, rng).ravel()[5:], code, bits)
    half = nr_polar_code("uci", 181, 544)
    bits = payloads(half, 32, rng)
    assert "segments" in str(assert_found(sent(half, bits, 6, rng).ravel()[5:], half, bits))


@pytest.mark.skipif(not SIONNA.exists(), reason="Sionna's vectors are not beside the checkout")
@pytest.mark.parametrize("name", ["E45_k30_K41", "E127_k29_K40", "E1023_k400_K411"])
def test_sionnas_words(name):
    bits, words = (np.uint8(np.load(SIONNA / f"{name}_{part}.npy")) for part in "uc")
    assert_found(words, nr_polar_code("uci", bits.shape[1], words.shape[1]), bits)


@pytest.mark.parametrize("kind", ["random", "sparse changes", "plain code", "no crc"])
def test_other_words_give_no_hypothesis_of_nr(rng, kind):
    nr, plain = nr_polar_code("uci", 48, 128), blindrx.PolarCode.design(128, 64, "5g", "crc24c")
    bare = nr.replace(crc=None)
    words = {
        "random": rng.integers(0, 2, (60, 128)),
        "sparse changes": rng.integers(0, 2, 128) ^ (rng.random((60, 128)) < 0.08),
        "plain code": plain.encode(payloads(plain, 60, rng)),
        "no crc": bare.encode(payloads(bare, 60, rng)),
    }[kind]
    soft = np.float32(rng.normal(2.0 * words - 1, 0.3)).ravel()
    assert not list(nr_codes(Window(soft, SearchSpace([32, 64, 128, 256], sent_bits=128))))


@pytest.mark.parametrize(
    ("sizes", "options", "link"),
    [
        (("dci", 41, 216), {"rnti": 5}, "frames"),
        (("uci", 48, 144), {"c_init": 5}, "packets"),
        (("dci", 20, 300), {"c_init": 77}, "packets, sync given"),
    ],
)
def test_words_behind_sync_words_need_no_size(rng, sizes, options, link):
    code = nr_polar_code(*sizes, **options)
    bits = payloads(code, 60, rng)
    capture = LINKS[link](2.0 * code.encode(bits) - 1, 4, rng)
    found = recognize_polar(capture.soft, **capture.options)
    assert found.detected, found
    assert found.framed.code.rate_matching == code.rate_matching
    delivered = {row.tobytes() for row in found.decode(capture.soft).bits}
    assert sum(row.tobytes() in delivered for row in bits) >= 55


@pytest.mark.parametrize("c_init", [None, 31])
def test_idle_words_give_no_false_periods(rng, c_init):
    code = nr_polar_code("uci", 148, 264, c_init=c_init)
    bits = payloads(code, 200, rng) * (rng.random((200, 1)) < 0.4)
    soft = np.float32(sent(code, bits, 6, rng).ravel()[9:])
    stream = StreamSearch(Window(soft, SearchSpace([256, 512])), 500)
    assert next(stream.periods(usual=True)) == 264
    assert recognize_polar(soft).framed.code.rate_matching == code.rate_matching


def test_a_marker_too_short_to_show_is_not_taken_for_repeated_bits(rng):
    code = nr_polar_code("bch")
    words = np.c_[np.tile(rng.integers(0, 2, 16), (40, 1)), code.encode(payloads(code, 40, rng))]
    soft = np.float32(rng.normal(2.0 * words - 1, 1.1)).ravel()
    found = list(nr_codes(Window(soft, SearchSpace([512, 1024]))))
    assert [(each.code.sent_bits, each.placement.framing.period) for each in found] == [(864, 880)]
