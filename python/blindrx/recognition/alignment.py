"""The search for length, offset and bit order.

Decoding every offset of every length in full would take far too long. But frozen positions crowd
at the start of the tree, and the input to that subtree is a product of samples at fixed distances,
which all offsets share. So each offset is screened on the smallest such subtree that is strong
enough to show a code, and only the best few are decoded in full.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..blindrx_python import kernels
from . import priors
from .framing import Framing, bit_reversal
from .soft import Floats

# A search trusts no word much, so that it also finds a code that fills only part of the stream.
SEARCH_TRUST = 0.6

_SUBTREE_POSITIONS = 16
_SUBTREE_STRENGTH = 8.0
_SCREEN_WORK = 1 << 24
_SCREENED = 3
_CARRIED = 8
_SIGNIFICANT = 15.0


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
    shorter: list[Lead] = []
    for length in space.lengths:
        period = space.period or length
        rows = _overlapping_rows(beliefs, length, period, 1 if space.aligned else period)
        found = []
        for differenced in (False, True) if rows.shape[1] > 1 else (False,):
            seen = difference(rows) if differenced else rows
            for reverse in space.orders:
                framing = Framing(length, 0, period, reverse)
                alike = [lead for lead in shorter if lead.differenced == differenced]
                offsets = (
                    {0} if space.aligned else {*_screen(seen, framing), *_extend(alike, framing)}
                )
                found += _decode(seen, framing, sorted(offsets), differenced, space.cost(length))
        leads += found
        shorter = found
    return sorted(leads, key=lambda lead: -lead.score)


def _overlapping_rows(beliefs: Floats, length: int, period: int, offsets: int) -> Floats:
    """Row j holds sample j of each period, and rows run on until the last offset has a word."""
    padded = np.pad(beliefs, (0, offsets - 1))
    return np.ascontiguousarray(sliding_window_view(padded, offsets + length - 1)[::period].T)


def _screen(rows: Floats, framing: Framing) -> list[int]:
    size, spacing = framing.length, 1
    mean_square = _mean_square(rows)
    subtree = rows[:, : _affordable_words(framing, _SUBTREE_POSITIONS)]
    while size > _SUBTREE_POSITIONS:
        distance = spacing if framing.bit_reversed else size // 2
        halved = subtree[distance:] * -subtree[:-distance]
        weaker = _mean_square(halved)
        if weaker * size / 2 < _SUBTREE_STRENGTH:
            break
        subtree, size, spacing, mean_square = halved, size // 2, 2 * spacing, weaker
    if mean_square * size * subtree.shape[1] < _SIGNIFICANT:
        return []
    scores = kernels.score_offsets(
        subtree[:, : _affordable_words(framing, size)],
        SEARCH_TRUST,
        priors.ordered(size),
        bit_reversal(size) * spacing if framing.bit_reversed else np.arange(size),
        np.arange(framing.period),
        mean_square,
    )
    best = np.argsort(-scores, kind="stable")[:_SCREENED]
    return best[scores[best] > 0].tolist()


def _affordable_words(framing: Framing, positions: int) -> int:
    return int(np.clip(_SCREEN_WORK // (framing.period * positions), 32, 1024))


def _mean_square(rows: Floats) -> float:
    return float(np.mean(rows[:: 1 + 2 * (len(rows) // 256)] ** 2))


def _extend(shorter: list[Lead], framing: Framing) -> Iterator[int]:
    """Offsets at which a word of half the length is the first or the second half.

    Halves of words are words of a larger code, and tell apart offsets that tie in the screen.
    """
    alike = [lead for lead in shorter if lead.framing.bit_reversed == framing.bit_reversed]
    alike.sort(key=lambda lead: -lead.score)
    for lead in alike[:_CARRIED]:
        if lead.score > max(_SIGNIFICANT, 0.7 * alike[0].score):
            yield lead.framing.offset
            yield (lead.framing.offset - lead.framing.length) % framing.period


def _decode(
    rows: Floats, framing: Framing, offsets: list[int], differenced: bool, cost: float
) -> list[Lead]:
    if not offsets:
        return []
    length, period = framing.length, framing.period

    def under(prior: object) -> NDArray[np.float64]:
        return kernels.score_offsets(rows, SEARCH_TRUST, prior, framing.order, offsets, np.inf)

    scores = np.maximum(under(priors.ordered(length)), under(priors.arbitrary(length))) - cost
    return [
        Lead(score, Framing(length, offset, period, framing.bit_reversed), differenced)
        for offset, score in zip(offsets, scores.tolist(), strict=True)
    ]
