"""How often the default recogniser is right, unsure or wrong."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.random import Generator

from ..phy.polar import Bits, PolarCode
from ..recognition import readings
from ..recognition.completion import SHIFTED_FIELD
from ..recognition.recognize import recognize_polar
from ..recognition.result import Recognition
from ..recognition.soft import antipodal
from ..recognition.word_score import without_crc
from .polar_impostors import IMPOSTORS, impostor
from .polar_links import (
    LINKS,
    PAYLOADS,
    Capture,
    draw_code,
    draw_nr,
    draw_rate_matched,
    send,
    send_anyhow,
)
from .polar_streams import OTHER_SOURCES, codewords, over_awgn
from .workers import Workers

# A code is "found" or "wrong". Without that verdict, the best guess may still have been "guessed".
OUTCOMES = ("found", "guessed", "declined", "wrong")


@dataclass(frozen=True)
class Case:
    """`knows` is "length", "nothing", or "threshold" for the paper's rule."""

    length: int
    info_bits: int
    words: int
    es_n0_db: float
    construction: str = "ga"
    design_snr_db: float = 2.0
    knows: str = "length"

    def __str__(self) -> str:
        design = f" at {self.design_snr_db:g} dB" * (self.construction in ("ga", "bec"))
        code = f"({self.length}, {self.info_bits}) {self.construction}{design}"
        rule = ", the paper's rule" * (self.knows == "threshold")
        return f"{code}, {self.words} words, {self.es_n0_db:g} dB{rule}"

    def code(self, rng: Generator) -> PolarCode:
        if self.construction == "arbitrary":
            return PolarCode(self.length, rng.permutation(self.length)[: self.info_bits])
        size = self.length, self.info_bits
        return PolarCode.design(*size, self.construction, design_snr_db=self.design_snr_db)

    def __call__(self, rng: Generator) -> str:
        code, blind = self.code(rng), self.knows == "nothing"
        llrs = over_awgn(codewords(code, self.words + blind, rng), self.es_n0_db, rng)
        if not blind:
            method = "threshold" if self.knows == "threshold" else "search"
            return outcome(recognize_polar(llrs, method), code, 0)
        offset = int(rng.integers(self.length))
        stream = llrs.ravel()[self.length - offset :] * 10 ** rng.uniform(-2, 2)
        return outcome(recognize_polar(stream), code, offset)


def outcome(found: Recognition, code: PolarCode | None, offset: int | None = None) -> str:
    right = code is not None and found.best_guess == code and offset in (None, found.offset)
    if found.detected:
        return "found" if right else "wrong"
    return "guessed" if right else "declined"


def other_source(name: str, rng: Generator) -> str:
    bits = OTHER_SOURCES[name](int(2 ** rng.uniform(10, 15)), rng)
    soft = over_awgn(bits, rng.uniform(-2, 10), rng)
    return outcome(recognize_polar(soft > 0 if rng.random() < 0.2 else soft), None)


def judged(capture: Capture, found: Recognition) -> str:
    """Right is the codebook that was sent. A CRC that was sent must be found too, and the payloads
    must then be right. The verdict may leave open the payloads, or the place of constant bits."""
    code, guess = capture.code, found.best_guess
    shifted = any(SHIFTED_FIELD in each for each in found.choices)
    right = bool(code and guess and _holds(guess, code, capture.payloads if shifted else None))
    if right and found.detected and code and capture.payloads is not None:
        decoded, sent = found.decode(capture.soft), {row.tobytes() for row in capture.payloads}
        known = [row.tobytes() in sent for row in decoded.bits[decoded.ok]]
        right = decoded.bits.shape[1] == code.payload_bits
        right &= (
            len(found.choices) > shifted or not code.crc or bool(known and np.mean(known) > 0.9)
        )
    if found.detected:
        return "found" if right else "wrong"
    return "guessed" if right else "declined"


def _holds(guess: PolarCode, sent: PolarCode, payloads: Bits | None) -> bool:
    """Whether `guess` is as large as `sent`, and has its words: those of `payloads`, or all."""
    if (sent.sent_bits, sent.info_bits) != (guess.sent_bits, guess.info_bits):
        return False
    rng = np.random.default_rng(0)
    words = codewords(without_crc(sent), 32, rng) if payloads is None else sent.encode(payloads)
    turned = (readings.read(antipodal(words), each) for each in readings.READINGS)
    return any(np.array_equal(guess.encode(guess.decode(each)), each > 0) for each in turned)


# The kinds of capture in the mix, each as likely as the others.
KINDS: dict[str, Callable[[Generator], Capture]] = {
    **{name: partial(send, link=name) for name in LINKS},
    **{f"{name} payload": partial(send, payload=name) for name in list(PAYLOADS)[1:]},
    "any payload on any link": lambda rng: send_anyhow(rng, draw_code(rng)),
    "punctured": lambda rng: send(rng, code=draw_rate_matched(rng, "puncture")),
    "shortened": lambda rng: send(rng, code=draw_rate_matched(rng, "shorten")),
    "rate-matched, any payload and link": lambda rng: send_anyhow(rng, draw_rate_matched(rng)),
    "5G NR": lambda rng: send(rng, code=draw_nr(rng)),
    "5G NR, any payload and link": lambda rng: send_anyhow(rng, draw_nr(rng)),
    **{name: partial(impostor, name) for name in IMPOSTORS},
}


def mixed(kind: str, rng: Generator) -> tuple[str, float]:
    """The outcome, and the confidence that was claimed."""
    capture = KINDS[kind](rng)
    found = recognize_polar(capture.soft, **capture.options)
    return judged(capture, found), found.confidence


_DESIGNED = (
    Case(64, 16, 100, -7),
    Case(64, 32, 100, -3),
    Case(64, 48, 100, 0),
    Case(256, 128, 100, -2.5),
    Case(256, 128, 20, 0),
    Case(1024, 512, 100, -2),
)
_OTHER_DESIGNS = (
    Case(32, 12, 100, -3, "5g"),
    Case(128, 64, 100, -2, "rm"),
    Case(128, 100, 100, 1, "5g"),
    Case(128, 43, 100, -4, "ga", 5.3),
    Case(256, 85, 100, -4, "bec", 0),
    Case(256, 171, 100, 0, "pw"),
    Case(512, 56, 100, -8, "5g"),
    Case(512, 448, 100, 2.5, "ga", 4),
)
_ARBITRARY = (Case(64, 32, 100, 4.5, "arbitrary"), Case(256, 128, 100, 6, "arbitrary"))

Trial = Callable[[Generator], str | tuple[str, float]]


def _shifted(cases: tuple[Case, ...], *gains_db: float, **changes: Any) -> dict[str, Trial]:
    moved = (replace(c, es_n0_db=c.es_n0_db + gain, **changes) for c in cases for gain in gains_db)
    return {str(case): case for case in moved}


# The trials of each study, and how many of each to run by default.
STUDIES: dict[str, tuple[dict[str, Trial], int]] = {
    "known": (_shifted(_DESIGNED, -1, 0), 500),
    "margin": (_shifted(_DESIGNED, 3), 3000),
    "designs": (_shifted(_OTHER_DESIGNS, 0), 200),
    "blind": (_shifted(_DESIGNED, 0, 1, knows="nothing"), 100),
    "arbitrary": (_shifted(_ARBITRARY, 0) | _shifted(_ARBITRARY, 0, knows="threshold"), 300),
    "others": ({name: partial(other_source, name) for name in OTHER_SOURCES}, 200),
    "mix": ({name: partial(mixed, name) for name in KINDS}, 100),
}


def generator(name: str, seed: int, trial: int) -> Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode()), trial])


def study(name: str, trials: int | None, seed: int, pool: Workers) -> Iterator[dict[str, Any]]:
    cases, usual = STUDIES[name]
    for case, trial in cases.items():
        generators = (generator(case, seed, each) for each in range(trials or usual))
        results = [
            each if isinstance(each, tuple) else (each, 0.0) for each in pool.map(trial, generators)
        ]
        counts = Counter(each[0] for each in results)
        record = {"study": name, "case": case, "seed": seed, "trials": counts.total()}
        draws = {"draws": results} if name == "mix" else {}
        yield record | {each: counts[each] for each in OUTCOMES} | draws


def calibration(records: list[dict[str, Any]]) -> Iterator[tuple[str, int, float, int]]:
    """For each band of confidence: the best guesses in it, and how many should be and are wrong."""
    draws = [draw for record in records for draw in record["draws"]]
    for low, high in pairwise((0, 0.5, 0.9, 0.99, 0.999, 0.9999, 1)):
        own = [(outcome, claim) for outcome, claim in draws if low < claim <= high]
        wrong = sum(outcome in ("wrong", "declined") for outcome, _ in own)
        yield f"{low} to {high}", len(own), sum(1 - claim for _, claim in own), wrong
