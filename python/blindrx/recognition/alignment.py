"""The search for length, offset and bit order.

Decoding every offset of every length in full would take far too long. But the first positions of a
code are frozen, and while nothing has to be decided, the recursion combines samples at fixed
distances, so that all offsets share it. It leads to the first few subtrees that are strong enough
to show a code. Every offset is screened on those, and only the best are decoded in full.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..blindrx_python import kernels
from ..phy.constructions import LENGTHS
from ..phy.rate_matching import bit_reversal
from . import priors
from .soft import Floats
from .window import SearchSpace

# The prior chance that a word is a codeword. A search takes it to be low, so that it also finds a
# code that fills only part of the stream.
SEARCH_INLIER_PROB, FIT_INLIER_PROB = 0.6, 0.999
FEWEST_SCREENED_WORDS = 6

_PROBE_POSITIONS = 16
# Sums of squared soft bits: the least over all words that is worth a probe, and the least in one
# word at which a subtree may well hold information.
_TELLING, _INFORMATIVE = 30.0, 3.0
_SCREEN_SAMPLES, _SCREEN_WORDS = 1 << 17, 1024
# Offsets that the screen passes on, and that a length passes on to the next.
_SCREENED, _CARRIED = 4, 8
# Nats that the best of all offsets in random bits reaches about once in a thousand searches.
_SIGNIFICANT = 15.0
# An offset that is out by a power of two, or a piece of a word, keeps up to this share of the
# evidence. One with less than the second share of the best is not near the truth.
_CLOSE, _FAR = 0.7, 0.3
# Nats a sample at which a code is plain to see.
STRONG_EVIDENCE = 0.05


@dataclass(frozen=True)
class Grid:
    """Whole words of `length` bits start at `offset`, and then every `period` samples."""

    length: int
    offset: int
    period: int
    bit_reversed: bool

    @property
    def order(self) -> NDArray[np.int32]:
        """Where each bit of the natural order is sent."""
        return (
            bit_reversal(self.length) if self.bit_reversed else np.arange(self.length, dtype="i4")
        )


@dataclass(frozen=True)
class Candidate:
    """A grid, and the net evidence of a greedy search on it."""

    score: float
    grid: Grid
    differenced: bool


def difference(rows: Floats) -> Floats:
    """The soft bits of the sum of each word and the next, in which frozen values cancel."""
    return rows[:, 1:] * -rows[:, :-1]


def find_candidates(soft_bits: Floats, space: SearchSpace) -> list[Candidate]:
    """The promising grids of every length, best first.

    Where the longest words look best, they may be pieces, and are extended beyond the space.
    """
    candidates: list[Candidate] = []
    open_ended = len(space.lengths) > 1 and not (space.period or space.aligned)
    for length in [*space.lengths, *(n for n in LENGTHS if n > space.lengths[-1] and open_ended)]:
        period, beyond = space.period or length, length not in space.lengths
        if period + length > soft_bits.size:
            break
        if beyond and not (candidates and 4 * candidates[0].grid.length >= length):
            break
        doublings = _doublings_past(candidates, length, soft_bits.size)
        if doublings > 2:
            break
        rows = overlapping_rows(soft_bits, length, period, 1 if space.aligned else period)
        for differenced in False, True:
            if differenced and _needs_no_differences(candidates, length, soft_bits.size):
                break
            seen = difference(rows) if differenced else rows
            for reverse in space.orders:
                grid = Grid(length, 0, period, reverse)
                offsets = {0}
                if not space.aligned:
                    offsets = _extend(candidates, grid, differenced)
                    first = length == space.lengths[0]
                    enough = rows.shape[1] >= FEWEST_SCREENED_WORDS
                    if first or (enough and not beyond and doublings < 2):
                        offsets |= _screen(seen, grid)
                    offsets = _climb(seen, grid, offsets, candidates[0].score if candidates else 0)
                candidates += [
                    Candidate(score - space.cost(length), replace(grid, offset=offset), differenced)
                    for offset, score in _rescore(seen, grid, offsets).items()
                ]
        candidates.sort(key=lambda candidate: -candidate.score)
    longest = max(space.lengths[-1], candidates[0].grid.length) if candidates else 0
    return [candidate for candidate in candidates if candidate.grid.length <= longest]


def _doublings_past(candidates: list[Candidate], length: int, samples: int) -> int:
    """From the best candidate to `length`, if that is strong. The pieces of a longer word gain with
    each doubling, so after one without gain, extending the candidates is enough."""
    strong = candidates and candidates[0].score > STRONG_EVIDENCE * samples
    return (length // candidates[0].grid.length).bit_length() - 1 if strong else 0


def _needs_no_differences(candidates: list[Candidate], length: int, samples: int) -> bool:
    """Whether the words of this length already show strongly, and nearly as well as any."""
    own = max((each.score for each in candidates if each.grid.length == length), default=0)
    best = max((each.score for each in candidates), default=0)
    return own > max(STRONG_EVIDENCE * samples, _CLOSE * best)


def overlapping_rows(soft_bits: Floats, length: int, period: int, offsets: int) -> Floats:
    """Row j holds sample j of each period, and rows run on until the last offset has a word."""
    padded = np.pad(soft_bits, (0, offsets - 1))
    return np.ascontiguousarray(sliding_window_view(padded, offsets + length - 1)[::period].T)


def _screen(rows: Floats, grid: Grid) -> set[int]:
    rows = rows[:, : np.clip(_SCREEN_SAMPLES // grid.period, 32, _SCREEN_WORDS)]
    strengths = np.mean(rows[:: 1 + 2 * (len(rows) // 256)] ** 2, axis=0)
    offsets, scores = np.arange(grid.period), np.zeros(grid.period)
    size = min(grid.length, _PROBE_POSITIONS)
    taps = bit_reversal(size) * (grid.length // size) if grid.bit_reversed else range(size)
    for probe in _probes(rows, strengths, grid.length, grid):
        found = kernels.score_offsets(
            probe, SEARCH_INLIER_PROB, priors.of_length(size).cautious, taps, offsets
        )
        scores += np.maximum(found, 0)
    best = np.argsort(-scores, kind="stable")[:_SCREENED]
    return set(best[scores[best] > math.log(grid.period)].tolist())


def _probes(rows: Floats, strengths: Floats, size: int, grid: Grid) -> Iterator[Floats]:
    """The inputs of the first telling subtrees below a node, for all offsets at once.

    `strengths` is each word's mean squared soft bit at this node, as on an erasure channel.
    """
    if size <= _PROBE_POSITIONS:
        yield rows
        return
    half = size // 2
    distance = grid.length // size if grid.bit_reversed else half
    first, second = rows[:-distance], rows[distance:]
    product = first * second
    left = half * float(np.sum(strengths**2))
    if left > _TELLING:
        yield from _probes(-product, strengths**2, half, grid)
    if left < max(_INFORMATIVE * len(strengths), 2 * _TELLING):
        product += 1.0001
        combined = np.divide(first + second, product, out=product)
        yield from _probes(combined, strengths * (2 - strengths), half, grid)


def _extend(candidates: list[Candidate], grid: Grid, differenced: bool) -> set[int]:
    """Offsets at which a word of half the length is the first or the second half.

    Halves of words are words of a larger code, and tell apart offsets that tie in the screen.
    """
    wanted = grid.length // 2, grid.bit_reversed, differenced
    halves = [
        candidate
        for candidate in candidates
        if (candidate.grid.length, candidate.grid.bit_reversed, candidate.differenced) == wanted
    ]
    return {
        (candidate.grid.offset - before) % grid.period
        for candidate in halves[:_CARRIED]
        if candidate.score > max(_SIGNIFICANT, _CLOSE * halves[0].score)
        for before in (0, candidate.grid.length)
    }


def _climb(rows: Floats, grid: Grid, offsets: set[int], to_beat: float) -> set[int]:
    """The best offsets near these. One that is out by a power of two keeps much evidence."""
    prior = priors.of_length(grid.length).cautious
    scores = _decode(rows, grid, offsets, prior, SEARCH_INLIER_PROB)
    steps = [sign << power for power in range(grid.length.bit_length() - 1) for sign in (1, -1)]
    while scores:
        best = max(scores, key=scores.__getitem__)
        around = {(best + step) % grid.period for step in steps} - scores.keys()
        if not around or scores[best] < max(_SIGNIFICANT, _FAR * to_beat):
            break
        scores |= _decode(rows, grid, around, prior, SEARCH_INLIER_PROB)
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)[:_CARRIED]
    return {
        each
        for each in ranked
        if scores[each] >= min(scores[ranked[0]] - 2 * _SIGNIFICANT, _CLOSE * scores[ranked[0]])
    }


def _rescore(rows: Floats, grid: Grid, offsets: set[int]) -> dict[int, float]:
    """A low inlier probability costs the same in every word, and so favours few, long words. Each
    offset therefore gets the best of its scores under a low and a high one."""
    own = priors.of_length(grid.length)
    tries = (
        (own.cautious, SEARCH_INLIER_PROB),
        (own.cautious, FIT_INLIER_PROB),
        (own.ordered, FIT_INLIER_PROB),
    )
    scores = [_decode(rows, grid, offsets, prior, inlier_prob) for prior, inlier_prob in tries]
    return {offset: max(each[offset] for each in scores) for offset in scores[0]}


def _decode(
    rows: Floats, grid: Grid, offsets: set[int], prior: Any, inlier_prob: float
) -> dict[int, float]:
    """Each offset's net evidence in a greedy search."""
    if not offsets or not rows.size:
        return {}
    tried = sorted(offsets)
    scores = kernels.score_offsets(rows, inlier_prob, prior, grid.order, tried)
    return dict(zip(tried, scores.tolist(), strict=True))
