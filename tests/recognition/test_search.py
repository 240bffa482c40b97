"""The default recogniser."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gnuradio import blindrx
from gnuradio.blindrx.blindrx_python import kernels
from gnuradio.blindrx.experiments.polar_streams import (
    OTHER_SOURCES,
    codewords,
    over_awgn,
    random_bits,
)
from gnuradio.blindrx.experiments.polar_trials import Case
from gnuradio.blindrx.phy.nr_polar import SUB_BLOCK_ORDER
from gnuradio.blindrx.recognition import priors
from gnuradio.blindrx.recognition.recognize import recognize_symbols
from gnuradio.blindrx.recognition.symbols import Symbols
from gnuradio.blindrx.recognition.window import WINDOW_SAMPLES, SearchSpace, search_windows
from hypothesis import given, settings
from hypothesis import strategies as st

PolarCode, recognize = blindrx.PolarCode, blindrx.recognize_polar
CODE = PolarCode.design(128, 64, "5g")


def received(code, rng, es_n0_db=3, count=100):
    return over_awgn(codewords(code, count, rng), es_n0_db, rng)


def outcomes(trial, count, rng):
    return Counter(trial(rng) for _ in range(count))


def test_evidence_is_a_likelihood_ratio_whatever_the_scale(target):
    """Over all signs, exp(evidence) has mean 1. The false-alarm rate rests on this."""
    sizes = np.linspace(0.2, 0.95, 8, dtype=np.float32)
    signs = 1 - 2 * np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype("f4")
    info_set = np.array([0, 0, 0, 1, 0, 1, 0, 1], bool)
    ratios = [
        np.exp(kernels.score_info_sets(word[:, None], 0.9, info_set)) for word in signs * sizes
    ]
    assert np.mean(ratios) == pytest.approx(1, abs=1e-3)


def test_a_full_list_finds_the_best_of_all_patterns(target, rng):
    rows = np.tanh(rng.standard_normal((4, 21), dtype=np.float32))
    every = np.unpackbits(np.arange(16, dtype=np.uint8)[:, None], axis=1)[:, 4:]
    prior = priors.of_length(4).ordered
    scores = kernels.score_info_sets(rows, 0.9, every) - [prior.cost(each) for each in every]
    assert np.array_equal(
        kernels.search_info_sets(rows, 0.9, prior, 16)[0][0], every[scores.argmax()]
    )
    assert sum(np.exp(-prior.cost(each)) for each in every) == pytest.approx(1, abs=1e-5)


@settings(max_examples=20)
@given(
    st.integers(0, 2**32), st.integers(4, 8), st.floats(0.15, 0.85), st.booleans(), st.booleans()
)
def test_nothing_known(seed, stages, rate, bit_reversed, scrambled):
    rng, length = np.random.default_rng(seed), 2**stages
    info_bits, construction = (
        max(3, round(rate * length)),
        rng.choice(["ga", "5g", "bec", "rm", "pw"]),
    )
    values = random_bits(rng, length - info_bits) * scrambled
    code = PolarCode.design(
        length, info_bits, construction, bit_reversed=bit_reversed, frozen_values=values
    )
    bits, cut = codewords(code, 150, rng), rng.integers(length)
    found = recognize(over_awgn(bits, 5, rng).ravel()[cut:] * 10 ** rng.uniform(-20, 20))
    assert found.detected, found
    assert (found.length, found.offset) == (length, -cut % length)
    assert found.info_positions.size == info_bits
    assert construction in found.constructions or found.bit_reversed != bit_reversed
    assert np.array_equal(found.code.encode(found.code.decode(2.0 * bits - 1)), bits)
    assert found.snr_db == pytest.approx(5, abs=1.2)


@pytest.mark.parametrize(
    ("case", "trials", "least", "most"),
    [
        (Case(64, 32, 100, -3), 100, 97, 100),
        (Case(64, 32, 100, -7), 30, 0, 10),
        (Case(256, 128, 20, 0), 50, 48, 50),
        (Case(1024, 512, 100, -2, knows="nothing"), 2, 2, 2),
        (Case(64, 32, 100, 5.5, "arbitrary"), 30, 29, 30),
    ],
    ids=str,
)
def test_error_rates(rng, case, trials, least, most):
    counts = outcomes(case, trials, rng)
    assert least <= counts["found"] <= most
    assert counts["wrong"] <= 1


@pytest.mark.parametrize(
    "quantize",
    [
        lambda x: x > 0,
        lambda x: (x > 0) * 1.0,
        np.sign,
        lambda x: np.clip(x * 40, -127, 127).astype("i1"),
    ],
)
def test_hard_and_clipped_bits(target, rng, quantize):
    assert recognize(quantize(received(CODE, rng, 2)).ravel()[9:], max_length=256).code == CODE


@pytest.mark.parametrize("source", OTHER_SOURCES)
def test_other_signals_give_no_code_and_hide_none(rng, source):
    soft = over_awgn(OTHER_SOURCES[source](4096, rng), 5, rng)
    assert recognize(soft).verdict == "no polar code found"
    soft[1024:] = received(CODE, rng, 5, 24).ravel()
    assert recognize(soft).code == CODE


@pytest.mark.parametrize("size", [24, 128])
def test_markers_are_found_unaided(rng, size):
    frames = np.hstack([np.tile(random_bits(rng, size), (100, 1)), codewords(CODE, 100, rng)])
    found = recognize(over_awgn(frames, 3, rng).ravel())
    assert (found.code, found.offset, found.period) == (CODE, size, 128 + size)


def test_words_with_their_blocks_interleaved_are_not_taken_for_plain_ones(rng):
    code = PolarCode.design(512, 56, "5g")
    soft = received(code, rng)
    assert recognize(soft).code == code
    found = recognize(soft.reshape(100, 32, -1)[:, SUB_BLOCK_ORDER].reshape(100, -1))
    assert found.verdict in ("poor fit", "too little evidence")
    assert found.length == 512


def test_two_searches_at_once(rng):
    codes = [CODE, PolarCode.design(128, 40)] * 2
    streams = [received(code, rng).ravel()[7:] for code in codes]
    with ThreadPoolExecutor(2) as threads:
        assert [found.code for found in threads.map(recognize, streams)] == codes


def test_what_the_user_knows(rng):
    frames = np.hstack([received(CODE, rng), over_awgn(random_bits(rng, 100, 22), 3, rng)])
    stream = frames.ravel()[50:]
    assert recognize(stream, period=150).offset == 100
    assert recognize(stream, length=128, period=150, offset=100).code == CODE
    assert recognize(stream, starts=np.arange(100, stream.size, 150)).code == CODE


def test_erased_positions_stay_out_of_recognition_and_decoding(rng):
    bits = random_bits(rng, 100, 64)
    soft = over_awgn(CODE.encode(bits), 6, rng)
    soft[:, :12] = 50 * rng.standard_normal((100, 12))
    found = recognize(soft, erased=range(12))
    assert found.code == CODE
    assert np.array_equal(found.decode(soft).bits, bits)


@pytest.mark.parametrize("count", [100, 10_000])
def test_stray_words_are_listed(rng, count):
    soft, strays = received(CODE, rng, 8, count), [3, count - 30]
    soft[strays] = over_awgn(random_bits(rng, 2, 128), 8, rng)
    assert recognize(soft).stray_words.tolist() == strays


def test_a_burst_deep_in_bits_that_look_the_same_is_found(rng):
    code = PolarCode.design(64, 32)
    stream = over_awgn(random_bits(rng, 6_000_000), 3, rng)
    stream[5_100_001:][:6400] = received(code, rng).ravel()
    found = recognize_symbols(Symbols(stream), max_length=64, thorough_windows=0)
    assert (found.code, found.offset) == (code, 5_100_001)


def test_the_end_of_an_even_stream_is_searched_next_and_then_its_middle(rng):
    size = WINDOW_SAMPLES
    source = Symbols(over_awgn(random_bits(rng, 9 * size), 3, rng))
    origins = [each.origin // size for each in search_windows(source, SearchSpace([64]))]
    assert origins[:3] == [0, 8, 4]
    assert sorted(origins) == list(range(9))


def test_a_code_too_weak_to_raise_any_block_stands_out_over_a_window(rng):
    soft = rng.standard_normal(5 * WINDOW_SAMPLES, np.float32)
    soft[2 * WINDOW_SAMPLES :][:WINDOW_SAMPLES] += rng.choice([-0.5, 0.5], WINDOW_SAMPLES)
    windows = list(search_windows(Symbols(soft), SearchSpace([64])))
    assert [each.origin for each in windows if each.stands_out] == [0, 2 * WINDOW_SAMPLES]


def test_a_burst_shorter_than_the_longest_length(rng):
    code = PolarCode.design(32, 12)
    burst = received(code, rng, 6, 80).ravel()
    found = recognize(np.r_[over_awgn(random_bits(rng, 6400), 6, rng), burst])
    assert found.code == code
    assert found.stretch == pytest.approx((6400, 6400 + burst.size), abs=64)


@pytest.mark.parametrize("crc", ["crc16", None])
def test_a_constant_header_is_payload(rng, crc):
    code = PolarCode.design(256, 128, crc=crc)
    bits = random_bits(rng, 100, code.payload_bits)
    bits[:, :24] = bits[0, :24]
    soft = over_awgn(code.encode(bits), 4, rng)
    found = recognize(soft)
    # Without a CRC, any standard set that holds the varying bits would do.
    assert np.isin(code.info_positions[0 if crc else 24 :], found.info_positions).all()
    assert found.info_positions.size == 128
    assert found.detected if crc else "never change" in str(found) or found.code == code


@pytest.mark.parametrize("systematic", [False, True])
@pytest.mark.parametrize("polarity", [1, -1])
@pytest.mark.parametrize("crc", ["crc6", "crc11", "crc24c"])
def test_a_crc_settles_the_reading(rng, crc, polarity, systematic):
    code = PolarCode.design(128, 64, "5g", crc, systematic=systematic)
    bits = random_bits(rng, 60, code.payload_bits)
    soft = polarity * over_awgn(code.encode(bits), 4, rng)
    payloads = recognize(soft).decode(soft)
    assert (payloads.code, payloads.inverted) == (code, polarity < 0)
    assert np.array_equal(payloads.bits, bits)


def test_without_a_crc_the_bits_are_unverified(rng):
    soft = received(CODE, rng)
    assert "unverified" in str(recognize(soft).decode(soft))


def test_no_evidence_is_no_code(rng):
    repeated = over_awgn(np.tile(codewords(CODE, 1, rng), (100, 1)), 5, rng)
    for soft in np.zeros(5000), np.ones(5000), repeated, repeated.ravel(), received(CODE, rng, -15):
        found = recognize(soft)
        assert (found.detected, found.code) == (False, None)
        with pytest.raises(ValueError, match="no code to decode with"):
            found.decode(soft)


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from([0, 1, -1, 0.3, 1e-30, -1e30]), min_size=1, max_size=40),
    st.integers(16, 700),
    st.sampled_from([{}, {"length": 8}, {"period": 8}, {"offset": 0}, {"erased": [0, 1, 2, 3]}]),
)
# Garbage of other tests may be collected during this one.
@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
def test_periodic_input_is_no_code(values, size, known):
    found = recognize(np.resize(values, size), **known)
    assert not found.detected
    assert found.reason


@pytest.mark.parametrize(
    ("soft", "options", "cause"),
    [
        ([], {}, "empty"),
        ([1.0, -1.0], {}, "too short"),
        (np.ones(100), {"length": 64}, "too short"),
        ([1.0] * 99 + [np.inf], {}, "non-finite.*sample 99"),
        (np.ones(99), {"iq": "i"}, "input is real"),
        (np.ones(999), {"sync": "1ACFFC1X"}, "hexadecimal"),
        (np.ones(999), {"sync": "F"}, "8 to 256 bits"),
        (np.ones(999), {"crc": "0x1020"}, "polynomial"),
        (np.ones(999), {"sent_bits": 5}, "sent_bits"),
        (["1"] * 99, {}, "numbers"),
        (np.ones((9, 9, 9)), {}, "shape"),
        (np.arange(99, dtype=np.uint8), {}, "unsigned"),
        (np.ones(999), {"length": 100}, "power of two"),
        (np.ones(999), {"length": 64, "period": 60}, "period"),
        (np.ones(999), {"offset": -1}, "offset"),
        (np.ones(999), {"length": 64, "erased": [64]}, "out of range"),
        (np.ones(999), {"starts": [64, 0]}, "rise"),
        (np.ones(999), {"method": "guess"}, "unknown method"),
        (np.ones(999), {"method": "threshold"}, "needs the length"),
        (np.ones((9, 8), bool), {"method": "threshold"}, "true LLRs"),
    ],
)
def test_bad_input_names_the_cause(soft, options, cause):
    with pytest.raises(ValueError, match=cause):
        recognize(soft, **options)


@pytest.mark.parametrize(
    "case", [Case(64, 16, 100, -7, knows="nothing"), Case(64, 48, 100, 0, knows="nothing")], ids=str
)
def test_a_stream_too_noisy_to_track_is_found_from_its_first_word(rng, case):
    assert outcomes(case, 10, rng)["found"] >= 9
