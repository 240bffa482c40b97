"""5G NR's polar codes: the codec's speed, and how well and how fast they are recognised.

S is the Es/N0 at which a list of 8, told the code, loses one word in ten. D is the same for the sum
of two words. A trial is right if the code is found, scrambler and RNTI included, and `decode` gives
each payload that the true code's own decoder gives. NR_TRIALS sets the trials for each figure.
"""

import os
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from gnuradio import blindrx

from ..harness import Peers, Row, seconds

FORMATS = [
    ("bch", 32, 864),
    ("dci", 39, 108),
    ("dci", 41, 216),
    ("dci", 60, 432),
    ("uci", 48, 144),
    ("uci", 120, 576),
    ("uci", 300, 384),
    ("uci", 250, 1000),
]
TRIALS, WORDS = int(os.environ.get("NR_TRIALS", 5)), 100
Format = tuple[str, int, int]


def llrs(sent: Any, noise: Any, es_n0_db: float) -> Any:
    mean = 4 * 10 ** (es_n0_db / 10)
    return np.float32(mean * (2.0 * sent - 1) + np.sqrt(2 * mean) * noise)


def threshold(sizes: Format, summed: bool, words: int = 1000) -> float:
    """S, or if `summed` D."""
    code, rng = blindrx.nr_polar_code(*sizes).replace(crc_mask=0), np.random.default_rng(0)
    bits = rng.integers(0, 2, (1 + summed, words, code.payload_bits), np.uint8)
    sent = code.encode(bits)
    noise, low, high = rng.standard_normal(sent.shape, np.float32), -25.0, 15.0
    while high - low > 0.05:
        middle = (low + high) / 2
        soft = llrs(sent, noise, middle)
        if summed:
            soft = np.logaddexp(*soft) - np.logaddexp(0, soft.sum(axis=0))
        wrong = code.decode(soft, 8) != np.bitwise_xor.reduce(bits)
        low, high = (middle, high) if wrong.any(axis=-1).mean() > 0.1 else (low, middle)
    return (low + high) / 2


def trial(
    sizes: Format, es_n0_db: float, scrambled: bool, stream: bool, seed: int, **known: int
) -> tuple[bool, float]:
    """Whether the answer is right, and the CPU seconds that it took."""
    rng = np.random.default_rng(seed)
    rnti, c_init, block_index = rng.integers([2**16, 2**31, 8]).tolist()
    code = blindrx.nr_polar_code(
        *sizes,
        rnti * (sizes[0] == "dci"),
        c_init if scrambled else None,
        block_index * (sizes[0] == "bch"),
    )
    bits = rng.integers(0, 2, (WORDS + 1, code.payload_bits), np.uint8)
    soft = llrs(code.encode(bits), rng.standard_normal((WORDS + 1, code.sent_bits)), es_n0_db)
    given = soft.ravel()[rng.integers(1, code.sent_bits + 1) :] if stream else soft[1:]
    start = time.process_time()
    found = blindrx.recognize_polar(given, **known)
    spent = time.process_time() - start
    if not found.detected or found.framed.code != code:
        return False, spent
    own = code.decode(soft[1:], 8)
    delivered = {payload.tobytes() for payload in found.decode(given).bits}
    return all(row.tobytes() in delivered for row in own[(own == bits[1:]).all(axis=1)]), spent


def recognition(sizes: Format) -> Iterator[Row]:
    plain, summed = threshold(sizes, False), threshold(sizes, True)
    for name, es_n0_db, scrambled, stream, known in [
        ("aligned at S", plain, False, False, {}),
        ("stream at S + 3", plain + 3, False, True, {}),
        ("stream at S + 3, given E", plain + 3, False, True, {"sent_bits": sizes[2]}),
        ("Gold, aligned at D", summed, True, False, {}),
        ("Gold, stream at D + 2", summed + 2, True, True, {}),
    ]:
        run = partial(trial, sizes, es_n0_db, scrambled, stream, **known)
        right, spent = np.transpose([run(seed=seed) for seed in range(TRIALS)])
        note = f"{right.sum():.0f} of {TRIALS} right at {es_n0_db:.1f} dB"
        yield Row(f"{sizes} {name}", float(np.median(spent)), "s", note=note)


def codec(sizes: Format) -> Iterator[Row]:
    code, rng = blindrx.nr_polar_code(*sizes, c_init=1), np.random.default_rng(0)
    bits = rng.integers(0, 2, (1024, code.payload_bits), np.uint8)
    noise = rng.standard_normal((len(bits), code.sent_bits))
    soft = llrs(code.encode(bits), noise, threshold(sizes, False) + 1)
    for name, call in {
        "encode": partial(code.encode, bits),
        "SC": partial(code.decode, soft),
        "list of 8 at S + 1": partial(code.decode, soft, 8),
    }.items():
        yield Row(f"{sizes} {name}", seconds(call) / len(bits) * 1e6, "us a word")


def measure(_: Peers) -> Iterator[Row]:
    for sizes in FORMATS[0], FORMATS[2], FORMATS[-1]:
        yield from codec(sizes)
    for sizes in FORMATS:
        yield from recognition(sizes)
