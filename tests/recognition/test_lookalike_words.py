"""Words that also fit a code of a slightly different size, set or length."""

import numpy as np
import pytest
from gnuradio import blindrx
from gnuradio.blindrx.experiments import polar_trials
from gnuradio.blindrx.experiments.polar_links import PAYLOADS, noisy, send
from gnuradio.blindrx.experiments.polar_streams import random_bits
from gnuradio.blindrx.recognition.goodness import goodness_of_fit
from gnuradio.blindrx.recognition.plain import after_syncs
from gnuradio.blindrx.recognition.rate_matched import punctured_or_shortened
from gnuradio.blindrx.recognition.window import SearchSpace, Window

design, recognize = blindrx.PolarCode.design, blindrx.recognize_polar
CODE = design(128, 64, "5g", "crc16")
PLAIN, MATCHED = "any payload on any link", "rate-matched, any payload and link"


@pytest.mark.parametrize(("scheme", "reverse"), [("puncture", False), ("puncture-reversed", True)])
def test_the_end_of_a_sync_word_does_not_fill_up_a_punctured_word(rng, scheme, reverse):
    code = design(124, 40, "pw", "crc24a", matching=scheme, bit_reversed=reverse)
    capture = send(rng, "repeated", "packets", code, 0)
    assert recognize(capture.soft, max_length=128).framed.code == code


def test_a_constant_first_bit_does_not_make_a_whole_word_punctured(rng):
    """This CRC has the factor x + 1, so the sum of u, which is sent first, is always 0."""
    capture = send(rng, link="packets", code=CODE, snr_db=6)
    window = Window(capture.soft, SearchSpace([128]))
    punctured = [each for each in punctured_or_shortened(window) if each.code.sent_bits == 127]
    fault = goodness_of_fit(window, max(punctured, key=lambda each: each.score))
    assert fault.log_odds > 0
    assert "before each" in fault.reason
    assert recognize(capture.soft).framed.code == CODE


@pytest.mark.parametrize("payload", ["text", "constant field"])
def test_a_long_sync_word_does_not_favour_the_halves_of_a_word(rng, payload):
    code = design(256, 112, "ga", "crc16")
    bits = PAYLOADS[payload](random_bits(rng, 120, code.payload_bits), rng)
    frames = np.c_[np.tile(random_bits(rng, 128), (120, 1)), code.encode(bits)]
    parts = [np.r_[2.0 * frame - 1, np.zeros(rng.integers(200))] for frame in frames]
    found = recognize(noisy(np.concatenate(parts), 4, rng))
    assert (found.length, found.framed.code.crc) == (256, "crc16")


def test_sync_words_without_a_word_refute_a_set_that_lacks_a_position():
    capture = polar_trials.KINDS[PLAIN](polar_trials.generator(PLAIN, 7000, 1011))
    window = Window(capture.soft, SearchSpace([16, 32, 64, 128]))
    best = max(after_syncs(window), key=lambda each: each.score)
    assert (best.code.info_bits, capture.code.info_bits) == (23, 24)
    assert "of the 275 sync words" in goodness_of_fit(window, best).reason


def test_the_halves_of_walsh_words_depend_on_each_other(rng):
    walsh = design(64, 7, "rm").encode(random_bits(rng, 400, 7) * (np.arange(7) < 6))
    found = recognize(noisy(2.0 * walsh.ravel() - 1, 6, rng), length=32)
    assert found.verdict == "poor fit"
    assert "in pairs" in found.reason


@pytest.mark.parametrize(
    ("kind", "seed", "trial", "outcome"),
    [
        pytest.param(PLAIN, 4001, 20003, "found", id="CRC of a late burst"),
        pytest.param(PLAIN, 301, 347, "found", id="halves in packets"),
        pytest.param("repeated payload", 5000, 28, "found", id="offset of repeated words"),
        pytest.param(PLAIN, 4003, 20046, "found", id="offset of idle words"),
        pytest.param("idle payload", 6000, 0, "found", id="idle word as a marker"),
        pytest.param("text payload", 9001, 29, "found", id="first bit of text"),
        pytest.param("symbol slips", 9001, 31, "found", id="slip behind constant bits"),
        pytest.param(PLAIN, 9001, 35, "found", id="clean sync word"),
        pytest.param(PLAIN, 8001, 10063, "declined", id="halves among idle words"),
        pytest.param(PLAIN, 8002, 6, "found", id="top bit of a counter"),
        pytest.param("product", 9000, 3, "declined", id="generator as a CRC"),
        pytest.param(PLAIN, 9100, 84, "guessed", id="set between two designs"),
        pytest.param("CRC only", 9100, 56, "declined", id="two checks and a CRC"),
        pytest.param("counter payload", 9100, 122, "found", id="a stray frozen value"),
        pytest.param(MATCHED, 9100, 120, "declined", id="a constant last bit"),
        pytest.param("5G NR, any payload and link", 9200, 74, "declined", id="text in NR"),
        pytest.param(PLAIN, 4003, 20031, "declined", id="leading zeros"),
        pytest.param(MATCHED, 4001, 55, "declined", id="slip as a bit"),
        pytest.param(MATCHED, 4003, 10, "declined", id="turn as a bit"),
        pytest.param(MATCHED, 4003, 38, "declined", id="two copies"),
    ],
)
def test_draws_of_the_mix_whose_words_fit_another_code_too(kind, seed, trial, outcome):
    assert polar_trials.mixed(kind, polar_trials.generator(kind, seed, trial))[0] == outcome
