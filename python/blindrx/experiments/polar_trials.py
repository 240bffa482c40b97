"""How often the default recogniser is right, unsure or wrong."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from ..phy.constructions import reliability_order
from ..phy.polar import PolarCode
from ..recognition.recognize import recognize_polar
from ..recognition.result import Recognition
from .polar_streams import DISGUISES, OTHER_SOURCES, codewords, over_awgn, shortened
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


def disguised(name: str, rng: Generator) -> str:
    length, construction = int(rng.choice([64, 128, 256, 512])), str(rng.choice(["ga", "5g", "pw"]))
    code = PolarCode.design(length, int(length * rng.uniform(0.1, 0.7)), construction)
    if name == "shortening":
        rate = code.info_bits / length
        code = shortened(code, reliability_order(length, construction, rate=rate), rng)
    bits = DISGUISES[name](codewords(code, int(rng.integers(50, 200)), rng), rng).ravel()
    soft = over_awgn(bits[rng.integers(length) :], rng.uniform(0, 8), rng)
    return outcome(recognize_polar(soft), code)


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

Trial = Callable[[Generator], str]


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
    "disguises": ({name: partial(disguised, name) for name in DISGUISES}, 100),
}


def generator(name: str, seed: int, trial: int) -> Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode()), trial])


def study(name: str, trials: int | None, seed: int, pool: Workers) -> Iterator[dict[str, Any]]:
    cases, usual = STUDIES[name]
    for case, trial in cases.items():
        generators = (generator(case, seed, each) for each in range(trials or usual))
        counts = Counter(pool.map(trial, generators))
        record = {"study": name, "case": case, "seed": seed, "trials": counts.total()}
        yield record | {each: counts[each] for each in OUTCOMES}
