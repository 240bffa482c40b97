"""The simulations of Tu et al.: their rule with ideal and with realistic feedback, in pairs."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..phy.polar import PolarCode
from ..recognition import threshold as rule
from ..recognition.arrays import transform
from ..recognition.bounds import BASES, error_bounds
from ..recognition.density import synthetic_channels
from ..recognition.soft import soft_bits
from .polar_streams import over_awgn, random_bits
from .workers import Workers

STATISTICS = ("P_seq", "P_seq~", "p00", "p11", "p10", "p01", "P_pos", "P_pos~", "P_FS")
# The length, the number of words and the range of Es/N0 of each figure.
FIGURES = {1: (64, 100, 0, 5.5), 2: (64, 500, 0, 4.5), 3: (256, 100, 3, 7), 4: (256, 500, 3, 6)}

_TASK_SAMPLES, _BATCH_SAMPLES = 1 << 22, 1 << 17
_FIGURE_ERRORS = 100

Record = dict[str, Any]


@dataclass(frozen=True)
class Point:
    """A GA code designed at 2 dB, as all of the paper's are."""

    length: int
    info_bits: int
    words: int
    es_n0_db: float
    seed: int = 0

    def mistakes(self, trials: range) -> NDArray[np.bool_]:
        """The wrong positions of the ideal and of the realistic procedure: (2, trials, length)."""
        code = PolarCode.design(self.length, self.info_bits)
        truth = np.isin(np.arange(self.length), code.info_positions)
        key = self.length, self.info_bits, self.words, round(100 * self.es_n0_db) % 100_000
        rng = np.random.default_rng([self.seed, trials.start, *key])
        batch, found = max(1, _BATCH_SAMPLES // (self.length * self.words)), []
        for done in range(0, len(trials), batch):
            count = min(batch, len(trials) - done)
            sent = random_bits(rng, self.length, count, self.words) * truth[:, None, None]
            codewords = np.ascontiguousarray(transform(sent.T).T)
            rows = soft_bits(over_awgn(codewords, self.es_n0_db, rng), 1.0)
            realistic = [rule.realistic(rows[:, trial]) for trial in range(count)]
            found.append(np.stack([rule.ideal(rows, sent, codewords).T, np.array(realistic)]))
        return np.concatenate(found, axis=1) != truth

    def simulate(self, trials: int, pool: Workers, enough_errors: int | None = None) -> Record:
        """The statistics of Table I. A tilde marks those of the realistic procedure."""
        step = max(1, _TASK_SAMPLES // (self.length * self.words))
        tasks = (range(at, min(at + step, trials)) for at in range(0, trials, step))
        counts = np.zeros(1 + len(STATISTICS), np.int64)
        with closing(pool.map(partial(_count, self), tasks)) as outcomes:
            for each in outcomes:
                counts += each
                if enough_errors and counts[1:3].min() >= enough_errors:
                    break
        done, both = int(counts[0]), int(counts[4])
        totals = [done] * 6 + [done * self.length] * 2 + [both]
        shares = [int(n) / of if of else None for n, of in zip(counts[1:], totals, strict=True)]
        return vars(self) | {"trials": done} | dict(zip(STATISTICS, shares, strict=True))


def _count(point: Point, trials: range) -> list[int]:
    wrong = point.mistakes(trials)
    ideal, real = wrong.any(axis=2)
    same_first = np.equal(*wrong.argmax(axis=2)) & ideal & real
    events = ideal, real, ~real & ~ideal, real & ideal, real & ~ideal, ~real & ideal
    return [len(trials), *(int(each.sum()) for each in (*events, *wrong, same_first))]


def published_table() -> dict[tuple[int, int], Record]:
    """Table I by dimension and Es/N0."""
    rows = np.loadtxt(Path(__file__).with_name("polar_table_1.txt")).tolist()
    return {(int(k), int(snr)): dict(zip(STATISTICS, rest, strict=True)) for k, snr, *rest in rows}


def table(trials: int, seed: int, pool: Workers) -> Iterator[Record]:
    for (info_bits, es_n0_db), published in published_table().items():
        point = Point(64, info_bits, 100, es_n0_db, seed)
        yield point.simulate(trials, pool) | {"published": published}


def figure_points(number: int, trials: int, seed: int, pool: Workers) -> Iterator[Record]:
    """Each point runs to 100 errors or to `trials`. A curve ends where it finds none."""
    length, words, lowest, highest = FIGURES[number]
    ended = set()
    for es_n0_db, quarters in product(np.arange(lowest, highest + 0.1, 0.5).tolist(), (1, 2, 3)):
        if quarters not in ended:
            point = Point(length, length * quarters // 4, words, es_n0_db, seed)
            record = point.simulate(trials, pool, _FIGURE_ERRORS)
            ended |= set() if record["P_seq"] else {quarters}
            yield record | {"figure": number} | sequence_bounds(length, words, es_n0_db)


def sequence_bounds(length: int, words: int, es_n0_db: float) -> dict[str, float]:
    channels = synthetic_channels(length, es_n0_db)
    record: dict[str, float] = {}
    for basis in BASES:
        bounds = error_bounds(channels, words, basis)
        record |= {f"{basis}_lower": bounds.lower, f"{basis}_upper": min(bounds.upper, 1.0)}
    return record
