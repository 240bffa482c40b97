"""Payloads, CRCs, frames and demodulators as users bring them, and signals that only look alike."""

import binascii
import csv
import zlib
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from gnuradio import blindrx
from gnuradio.blindrx.cli import blindrx as group
from gnuradio.blindrx.experiments import polar_links, polar_trials
from gnuradio.blindrx.experiments.polar_impostors import impostor
from gnuradio.blindrx.experiments.polar_links import LINKS, PAYLOADS, noisy, send
from gnuradio.blindrx.experiments.polar_streams import codewords, random_bits
from gnuradio.blindrx.recognition import plain, readings
from gnuradio.blindrx.recognition.crcs import common_divisor
from gnuradio.blindrx.recognition.rate_matched import punctured_or_shortened
from gnuradio.blindrx.recognition.recognize import recognize_symbols
from gnuradio.blindrx.recognition.symbols import Symbols
from gnuradio.blindrx.recognition.window import SearchSpace, Window
from gnuradio.blindrx.recognition.word_score import WordScorer
from routing_signals import arrays_in

design, recognize = blindrx.PolarCode.design, blindrx.recognize_polar
CODE = design(128, 64, "5g", "crc16")
INPUTS = Path(__file__).parents[3] / "shared" / "inputs"
CASES = INPUTS / "soft_bits" / "cases.csv"
needs_inputs = pytest.mark.skipif(not CASES.exists(), reason="no inputs beside the checkout")


def share_decoded(decoded, payloads):
    rows = {row.tobytes() for row in decoded}
    return np.mean([row.tobytes() in rows for row in payloads])


def heard(code, bits, rng, es_n0_db=5):
    return noisy(2.0 * code.encode(bits) - 1, es_n0_db, rng).ravel()


@pytest.mark.parametrize(
    ("payload", "link"),
    [("random", link) for link in LINKS] + [(payload, "stream") for payload in list(PAYLOADS)[1:]],
)
def test_each_kind_gives_its_payloads(rng, payload, link):
    code = CODE.replace(crc_mask=0xFFFF)
    capture = send(rng, payload, link, code, snr_db=4)
    found = recognize(capture.soft, max_length=512, **capture.options)
    assert found.detected, found
    assert found.framed.code == code
    decoded = found.decode(capture.soft)
    assert share_decoded(decoded.bits[decoded.ok], capture.payloads) > 0.85
    assert share_decoded(capture.payloads, decoded.bits[decoded.ok]) == 1


@pytest.mark.parametrize("reading", readings.READINGS)
def test_a_crc_settles_each_turn_of_qpsk(rng, reading):
    code = CODE.replace(systematic=True)
    bits = random_bits(rng, 40, code.payload_bits)
    symbols = readings.read(heard(code, bits, rng), reading).view(np.complex64)
    found = recognize(symbols, length=128)
    assert not found.choices
    assert np.array_equal(found.decode(symbols).bits, bits)


def test_without_a_crc_the_verdict_names_what_stays_open(rng):
    soft = heard(design(128, 64), random_bits(rng, 60, 64), rng).view(np.complex64)
    verdict = str(recognize(soft, length=128))
    assert all(each in verdict for each in ("found", "any turn", "inverted", "systematic"))


def test_a_leading_zero_that_the_crc_cannot_see_is_named(rng):
    code = design(128, 67, "5g", "crc16")
    bits = random_bits(rng, 100, code.payload_bits) * (np.arange(code.payload_bits) >= 5)
    found = recognize(heard(code, bits, rng), length=128)
    assert found.verdict == "too little evidence"
    assert "leading zeros" in found.reason


def test_a_crc_shows_a_constant_bit_of_a_design_that_the_catalogue_lacks(rng):
    code = design(1024, 448, "ga", "crc16")
    bits = random_bits(rng, 40, code.payload_bits)
    bits[:, np.searchsorted(code.info_positions, 625)] = 0
    assert recognize(heard(code, bits, rng).reshape(40, -1)).framed.code == code


def test_a_constant_field_that_may_lie_elsewhere_is_named_and_decoded(rng):
    code = design(512, 272, "ga", "crc16")
    bits = random_bits(rng, 60, code.payload_bits)
    bits[:, 8:24] = 0
    soft = heard(code, bits, rng).reshape(60, -1)
    found = recognize(soft)
    assert "may lie at other positions" in str(found)
    assert found.position_confidence.min() < 0.99
    assert np.array_equal(found.decode(soft).bits, bits)


@pytest.mark.parametrize("copies", [2, 3])
def test_words_that_come_twice_may_be_halves(rng, copies):
    bits = random_bits(rng, 40, CODE.payload_bits).repeat(copies, axis=0)
    found = recognize(heard(CODE, bits, rng), length=128)
    assert found.framed.code == CODE
    assert ("comes twice" in str(found)) == (copies == 2)


@pytest.mark.parametrize(
    ("kind", "trial", "reason"),
    [
        ("constant field payload", 42, "comes twice"),
        ("constant field payload", 53, "first positions of a standard set"),
        ("linear and LDPC", 8, "so few checks"),
    ],
)
def test_lookalikes_of_the_mix_are_declined_for_their_cause(kind, trial, reason):
    capture = polar_trials.KINDS[kind](polar_trials.generator(kind, 301, trial))
    found = recognize_symbols(Symbols(capture.soft), thorough_windows=0, max_length=512)
    assert not found.detected
    assert reason in found.reason


def test_the_halves_of_idle_words_are_joined():
    kind = "any payload on any link"
    capture = polar_trials.KINDS[kind](polar_trials.generator(kind, 304, 293))
    assert recognize(capture.soft).framed.code == capture.code


def test_text_shows_its_set_without_a_crc(rng):
    code = design(128, 48, "5g")
    assert recognize(send(rng, "text", code=code, snr_db=5).soft, max_length=128).code == code


def test_a_constant_field_of_a_design_that_the_catalogue_lacks_is_named():
    kind = "constant field payload"
    capture = polar_trials.KINDS[kind](polar_trials.generator(kind, 301, 12))
    found = recognize(capture.soft, length=512)
    assert "may lie at other positions" in str(found)
    assert polar_trials.judged(capture, found) == "found"


@pytest.mark.parametrize(("sent", "grid"), [(128, 128), (96, 32)])
def test_a_grid_tells_a_divisor_of_the_true_size(rng, sent, grid):
    code = design(sent, sent // 2, "5g", matching="shorten")
    window = Window(heard(code, random_bits(rng, 80, sent // 2), rng), SearchSpace([grid]))
    best = max(plain.in_stream(window), key=lambda each: each.score)
    assert best.size_step(window) > 1
    assert sent % best.size_step(window) == 0


def test_more_frames_of_a_counter_do_not_hide_the_code(rng):
    bits = random_bits(rng, 2000, 48)
    bits[:, :8] = np.unpackbits(np.arange(2000).astype(np.uint8)[:, None], axis=1)
    assert recognize(heard(CODE, bits, rng)).framed.code == CODE


CHECKSUMS = {
    "zlib, low byte first": lambda data: zlib.crc32(data).to_bytes(4, "little"),
    "zlib, high byte first": lambda data: zlib.crc32(data).to_bytes(4, "big"),
    "CCITT from ones": lambda data: binascii.crc_hqx(data, 0xFFFF).to_bytes(2, "big"),
    "any start, low byte first": lambda data: binascii.crc_hqx(data, 0x1D0F).to_bytes(2, "little"),
}


@pytest.mark.parametrize("bit_order", ["big", "little"])
@pytest.mark.parametrize("name", CHECKSUMS)
def test_crcs_of_other_programs(rng, name, bit_order):
    frames = [data + CHECKSUMS[name](data) for data in (rng.bytes(6) for _ in range(40))]
    bits = np.unpackbits(np.array(list(map(list, frames)), np.uint8), 1, bitorder=bit_order)
    soft = heard(design(128, bits.shape[1], "5g"), bits, rng, 6)
    decoded = recognize(soft, length=128).decode(soft)
    assert decoded.crc_ok.all()
    assert np.array_equal(decoded.bits, bits[:, :48])


@pytest.mark.parametrize("given", [None, "0x1ABCD"])
def test_a_polynomial_that_no_table_lists(rng, given):
    code = design(128, 64, "5g", "0x1abcd").replace(crc_mask=0x1234)
    soft = heard(code, random_bits(rng, 10 if given else 60, 48), rng, 6)
    assert recognize(soft, length=128, crc=given).framed.code == code


def test_a_crc_that_holds_in_half_of_the_words_refutes_the_fit(rng):
    bits = design(128, 64, "5g").decode(2.0 * codewords(CODE, 100, rng) - 1)
    bits[rng.random(100) < 0.5, 20] ^= 1
    found = recognize(heard(design(128, 64, "5g"), bits, rng).reshape(100, 128))
    assert found.verdict == "poor fit"
    assert "crc16 holds in only" in found.reason


@pytest.mark.parametrize("bit_reversed", [False, True])
@pytest.mark.parametrize("scheme", ["puncture", "shorten", "puncture-reversed", "shorten-reversed"])
def test_punctured_and_shortened_codes_of_unknown_size(rng, scheme, bit_reversed):
    code = design(101, 48, "ga", "crc16", matching=scheme, bit_reversed=bit_reversed)
    bits = random_bits(rng, 40, code.payload_bits)
    soft = -heard(code, bits, rng, 4)[30:]
    found = recognize(soft, max_length=128)
    assert (found.sent_bits, found.rate_matching, found.offset) == (101, code.rate_matching, 71)
    assert np.array_equal(found.decode(soft).bits, bits[1:])


def test_shortened_words_in_packets(rng):
    code = design(104, 48, "5g", "crc16", matching="shorten")
    capture = send(rng, link="packets, sync given", code=code, snr_db=5)
    decoded = recognize(capture.soft, sent_bits=104, **capture.options).decode(capture.soft)
    assert share_decoded(decoded.bits, capture.payloads) > 0.95


def test_words_longer_than_the_search_are_not_cut_up(rng):
    code = design(512, 200, "pw")
    assert recognize(heard(code, random_bits(rng, 40, 200), rng), max_length=128).code == code


def test_starts_and_an_erasure_mask_are_remembered(rng):
    bits = random_bits(rng, 60, 48)
    frames = np.c_[heard(CODE, bits, rng, 7).reshape(60, -1), rng.standard_normal((60, 40))]
    kept = np.arange(168) < 128 + rng.integers(40, size=(60, 1))
    soft, starts = frames[kept], np.r_[0, np.cumsum(kept.sum(axis=1))[:-1]]
    mask = rng.random(soft.size) < 0.05
    soft[mask] = 99
    assert np.array_equal(recognize(soft, starts=starts, erased=mask).decode(soft).bits, bits)


@pytest.mark.parametrize(
    ("name", "reason"),
    [("BCH", ""), ("CRC only", ""), ("spreading", ""), ("product", ""), ("16QAM", "16QAM")],
)
def test_an_impostor_is_declined(rng, name, reason):
    found = recognize(impostor(name, rng).soft[:6000], max_length=256)
    assert not found.detected
    assert reason in found.reason
    assert "random" not in found.reason


def test_chips_that_straddle_two_bits_are_no_word():
    capture = impostor("spreading", polar_trials.generator("spreading", 7, 8))
    found = recognize(capture.soft[:2000], max_length=16)
    assert not found.detected
    assert "spread" in found.reason


def test_sync_words_with_nothing_between_them(rng):
    soft = noisy(np.resize(2.0 * random_bits(rng, 24) - 1, 1200), 3, rng)
    sync = (soft.reshape(-1, 24).sum(axis=0) > 0).astype(int)
    assert not list(punctured_or_shortened(Window(soft, SearchSpace([64], sync=tuple(sync)))))


def test_interleaved_words_are_named(rng):
    words = codewords(design(64, 32, "5g"), 120, rng).reshape(-1, 2, 64).swapaxes(1, 2)
    found = recognize(noisy(2.0 * words.ravel() - 1, 5, rng), max_length=256)
    assert found.verdict == "poor fit"
    assert "(64, 32) code, but 2 are interleaved" in found.reason


def test_the_mix_calls_a_wrong_code_wrong(rng):
    capture = send(rng, code=CODE, snr_db=5)
    found = recognize(capture.soft, length=128)
    assert polar_trials.judged(capture, found) == "found"
    for other in None, design(128, 65, "5g", "crc16"), design(128, 64, "5g"):
        truth = polar_links.Capture(capture.soft, other, capture.payloads)
        assert polar_trials.judged(truth, found) == "wrong"


@pytest.mark.parametrize("scheme", ["shorten", "puncture-reversed", "repeat"])
def test_a_words_score_is_a_likelihood_ratio_at_any_scale(target, rng, scheme):
    code = design(40 if scheme == "repeat" else 27, 12, matching=scheme)
    scorer, noise = WordScorer(code), rng.standard_normal(200_000, np.float32)
    scores = scorer(noise, np.arange(199_000))
    assert 0.05 < np.exp(scores).mean() < 1.3
    assert np.allclose(scorer(1e9 * noise, np.arange(0, 500, 7)), scores[:500:7], atol=1e-2)
    perfect = scorer.of_words(np.float32(2.0 * codewords(code, 20, rng) - 1))
    assert np.allclose(perfect, (code.sent_bits - 12) * np.log(2) - 1, atol=0.05)


@needs_inputs
@pytest.mark.parametrize(
    "case",
    list(csv.DictReader(CASES.read_text().splitlines())) if CASES.exists() else [],
    ids=lambda case: case["file"],
)
def test_files_of_real_links(tmp_path, case):
    path, output = CASES.with_name(case["file"]), tmp_path / "out.npy"
    arguments = ["recognize", str(path), *case["options"].split(), "-o", str(output)]
    printed = CliRunner().invoke(group, arguments, catch_exceptions=False).output
    found = "polar code found: (" in printed
    assert found == {"decode": True, "none": False}.get(case["expect"], found), printed
    if found:
        payloads = arrays_in(CASES.with_name("payloads.npz"))[case["file"]]
        assert share_decoded(np.load(output), payloads) >= 0.9


@needs_inputs
def test_a_set_that_puncturing_shaped_is_not_rounded_to_a_standard_one():
    found = recognize(np.load(INPUTS / "nr_polar" / "E1023_k400_K411_mother.npy"))
    assert found.info_positions.size == 411 or not found.detected


@pytest.mark.parametrize("systematic", [False, True])
def test_the_papers_rule_still_decodes_under_a_crc(rng, systematic):
    code, bits = CODE.replace(systematic=systematic), random_bits(rng, 100, 48)
    llrs = -20 * heard(code, bits, rng, 7).reshape(100, 128)
    assert np.array_equal(recognize(llrs, "threshold").decode(llrs).bits, bits)


@pytest.mark.parametrize(("sent", "scheme"), [(48, "shorten"), (96, "shorten"), (192, "puncture")])
def test_three_equal_pieces_are_one_rate_matched_word(rng, sent, scheme):
    code = design(sent, 32 if sent == 48 else sent // 2, "5g", "crc16", matching=scheme)
    found = recognize(heard(code, random_bits(rng, 60, code.payload_bits), rng), max_length=256)
    assert found.detected, found
    assert found.framed.code == code


def test_three_interleaved_words_are_not_one_punctured_word(rng):
    words = codewords(design(32, 16, "5g"), 180, rng).reshape(-1, 3, 32).swapaxes(1, 2)
    found = recognize(noisy(2.0 * words.ravel() - 1, 5, rng), sent_bits=96)
    assert found.verdict == "poor fit"
    assert (found.sent_bits, found.info_positions.size) == (96, 48)


def test_the_crcs_of_interleaved_words_are_no_crc_of_their_own(rng):
    code = design(64, 32, "5g", "crc8")
    messages = code.replace(crc=None).decode(2.0 * codewords(code, 72, rng) - 1)
    assert common_divisor(messages) == 0x19B
    assert common_divisor(messages.reshape(-1, 3, 32).swapaxes(1, 2).reshape(24, -1)) is None


@pytest.mark.parametrize("scheme", ["puncture", "shorten"])
def test_half_of_a_rate_matched_packet_is_not_taken_for_the_word(rng, scheme):
    code = design(46, 24, "5g", matching=scheme)
    capture = LINKS["packets"](2.0 * codewords(code, 80, rng) - 1, 6, rng)
    assert recognize(capture.soft, max_length=64).code == code


@pytest.mark.parametrize("reading", [1, 6])
def test_an_odd_number_of_bits_on_turned_qpsk(rng, reading):
    code = design(101, 48, "5g", "crc16", matching="shorten")
    bits = random_bits(rng, 40, code.payload_bits)
    symbols = readings.read(heard(code, bits, rng), reading).view(np.complex64)
    assert np.array_equal(recognize(symbols, sent_bits=101).decode(symbols).bits, bits)


def test_idle_words_do_not_hide_a_punctured_code(rng):
    code = design(230, 96, "5g", "crc16", matching="puncture")
    bits = random_bits(rng, 90, code.payload_bits) * (rng.random((90, 1)) < 0.3)
    assert recognize(heard(code, bits, rng), sent_bits=230).framed.code == code


def test_readings_compose():
    soft, every = np.arange(1.0, 3), np.array(readings.READINGS)
    for second in readings.READINGS:
        for first, both in enumerate(readings.composed(every, second)):
            twice = readings.read(readings.read(soft, first), second)
            assert np.array_equal(readings.read(soft, both), twice)


def test_a_short_crc_with_an_unusual_mask_leaves_the_polarity_open(rng):
    plain = blindrx.PolarCode.design(128, 60, "5g", crc="crc8", systematic=True)
    zeros = np.zeros((1, plain.payload_bits), np.uint8)
    # The one mask under which inverted words pass the CRC that has none.
    masked = (plain.replace(crc_mask=mask) for mask in range(256))
    code = next(e for e in masked if np.array_equal(1 - e.encode(zeros), plain.encode(1 - zeros)))
    bits = rng.integers(0, 2, (200, code.payload_bits), np.uint8)
    found = blindrx.recognize_polar(rng.normal(2.0 * code.encode(bits) - 1, 0.5).ravel())
    assert found.detected
    assert any(choice.startswith("the soft bits may also be read") for choice in found.choices)
