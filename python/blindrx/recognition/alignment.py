"""The search for length, offset and bit order.

Decoding every offset of every length in full would take far too long. But the first positions of a
code are frozen, and while nothing has to be decided, the recursion combines samples at fixed
distances, so that all offsets share it. It leads to the first few subtrees that are strong enough
to show a code. Every offset is screened on those, and only the best are decoded in full.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..blindrx_python import kernels
from . import priors
from .framing import Framing, bit_reversal
from .soft import Floats

# A search trusts no word much, so that it also finds a code that fills only part of the stream.
SEARCH_TRUST, FULL_TRUST = 0.6, 0.999
FEWEST_SCREENED_WORDS = 6

_PROBE_POSITIONS = 16
# Sums of squared beliefs: the least over all words that is worth a probe, and the least in one
# word at which a subtree may well hold information.
_TELLING, _INFORMATIVE = 30.0, 3.0
_SCREEN_SAMPLES, _SCREEN_WORDS = 1 << 17, 1024
_SCREENED = 4
_CARRIED = 8
_SIGNIFICANT = 15.0
# Nats a sample at which a code is plain to see.
PLAIN = 0.05


@dataclass(frozen=True)
class Space:
    """What is left to search. A period of None means that words follow with no gap."""

    lengths: Sequence[int]
    period: int | None
    aligned: bool
    orders: Sequence[bool]

    def cost(self, length: int) -> float:
        """The log of the number of framings, with all lengths weighted alike."""
        offsets = 1 if self.aligned else self.period or length
        return math.log(offsets * len(self.lengths) * len(self.orders))


@dataclass(frozen=True)
class Lead:
    """A framing, and the net evidence of a greedy search in it."""

    score: float
    framing: Framing
    differenced: bool


def difference(rows: Floats) -> Floats:
    """Beliefs about the sum of each word and the next, in which frozen values cancel."""
    return rows[:, 1:] * -rows[:, :-1]


def find_leads(beliefs: Floats, space: Space) -> list[Lead]:
    """The promising framings of every length, best first."""
    leads: list[Lead] = []
    for length in space.lengths:
        period = space.period or length
        if period + length > beliefs.size:
            break
        rows = _overlapping_rows(beliefs, length, period, 1 if space.aligned else period)
        for differenced in False, True:
            seen = difference(rows) if differenced else rows
            for reverse in space.orders:
                framing = Framing(length, 0, period, reverse)
                offsets = {0}
                if not space.aligned:
                    offsets = _extend(leads, framing, differenced)
                    if length == space.lengths[0] or _worth_a_screen(leads, framing, rows, beliefs):
                        offsets |= _screen(seen, framing)
                    offsets = _climb(seen, framing, offsets, leads[0].score if leads else 0)
                leads += [
                    Lead(score - space.cost(length), replace(framing, offset=offset), differenced)
                    for offset, score in _rescore(seen, framing, offsets).items()
                ]
        leads.sort(key=lambda lead: -lead.score)
    return leads


def _overlapping_rows(beliefs: Floats, length: int, period: int, offsets: int) -> Floats:
    """Row j holds sample j of each period, and rows run on until the last offset has a word."""
    padded = np.pad(beliefs, (0, offsets - 1))
    return np.ascontiguousarray(sliding_window_view(padded, offsets + length - 1)[::period].T)


def _worth_a_screen(leads: list[Lead], framing: Framing, rows: Floats, beliefs: Floats) -> bool:
    """Not once a plain code has outlasted two doublings: extending it finds any longer one."""
    settled = any(
        lead.score > PLAIN * beliefs.size and framing.length > 4 * lead.framing.length
        for lead in leads[:1]
    )
    return not settled and rows.shape[1] >= FEWEST_SCREENED_WORDS


def _screen(rows: Floats, framing: Framing) -> set[int]:
    rows = rows[:, : np.clip(_SCREEN_SAMPLES // framing.period, 32, _SCREEN_WORDS)]
    strengths = np.mean(rows[:: 1 + 2 * (len(rows) // 256)] ** 2, axis=0)
    offsets, scores = np.arange(framing.period), np.zeros(framing.period)
    size = min(framing.length, _PROBE_POSITIONS)
    taps = bit_reversal(size) * (framing.length // size) if framing.bit_reversed else range(size)
    for probe in _probes(rows, strengths, framing.length, framing):
        found = kernels.score_offsets(probe, SEARCH_TRUST, priors.cautious(size), taps, offsets)
        scores += np.maximum(found, 0)
    best = np.argsort(-scores, kind="stable")[:_SCREENED]
    return set(best[scores[best] > math.log(framing.period)].tolist())


def _probes(rows: Floats, strengths: Floats, size: int, framing: Framing) -> Iterator[Floats]:
    """The inputs of the first telling subtrees below a node, for all offsets at once.

    `strengths` is each word's mean squared belief at this node, as on an erasure channel.
    """
    if size <= _PROBE_POSITIONS:
        yield rows
        return
    half = size // 2
    distance = framing.length // size if framing.bit_reversed else half
    first, second = rows[:-distance], rows[distance:]
    product = first * second
    left = half * float(np.sum(strengths**2))
    if left > _TELLING:
        yield from _probes(-product, strengths**2, half, framing)
    if left < max(_INFORMATIVE * len(strengths), 2 * _TELLING):
        product += 1.0001
        combined = np.divide(first + second, product, out=product)
        yield from _probes(combined, strengths * (2 - strengths), half, framing)


def _extend(leads: list[Lead], framing: Framing, differenced: bool) -> set[int]:
    """Offsets at which a word of half the length is the first or the second half.

    Halves of words are words of a larger code, and tell apart offsets that tie in the screen.
    """
    wanted = framing.length // 2, framing.bit_reversed, differenced
    halves = [
        lead
        for lead in leads
        if (lead.framing.length, lead.framing.bit_reversed, lead.differenced) == wanted
    ]
    return {
        (lead.framing.offset - before) % framing.period
        for lead in halves[:_CARRIED]
        if lead.score > max(_SIGNIFICANT, 0.7 * halves[0].score)
        for before in (0, lead.framing.length)
    }


def _climb(rows: Floats, framing: Framing, offsets: set[int], to_beat: float) -> set[int]:
    """The best offsets near these. One that is out by a power of two keeps much evidence."""
    prior = priors.cautious(framing.length)
    scores = _decode(rows, framing, offsets, prior, SEARCH_TRUST)
    steps = [sign << power for power in range(framing.length.bit_length() - 1) for sign in (1, -1)]
    while scores:
        best = max(scores, key=scores.__getitem__)
        around = {(best + step) % framing.period for step in steps} - scores.keys()
        if not around or scores[best] < max(_SIGNIFICANT, 0.3 * to_beat):
            break
        scores |= _decode(rows, framing, around, prior, SEARCH_TRUST)
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)[:_CARRIED]
    return {
        each
        for each in ranked
        if scores[each] >= min(scores[ranked[0]] - 30, 0.7 * scores[ranked[0]])
    }


def _rescore(rows: Floats, framing: Framing, offsets: set[int]) -> dict[int, float]:
    """Low trust is charged by the word, so on its own it would favour long words."""
    tries = (
        (priors.cautious, SEARCH_TRUST),
        (priors.cautious, FULL_TRUST),
        (priors.ordered, FULL_TRUST),
    )
    scores = [_decode(rows, framing, offsets, of(framing.length), trust) for of, trust in tries]
    return {offset: max(each[offset] for each in scores) for offset in scores[0]}


def _decode(
    rows: Floats, framing: Framing, offsets: set[int], prior: Any, trust: float
) -> dict[int, float]:
    """Each offset's net evidence in a greedy search."""
    if not offsets or not rows.size:
        return {}
    tried = sorted(offsets)
    scores = kernels.score_offsets(rows, trust, prior, framing.order, tried)
    return dict(zip(tried, scores.tolist(), strict=True))
