"""Follows a recognised code along a stream: where it holds, and when it stops holding."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from ..phy.polar import PolarCode
from .alignment import FULL_TRUST
from .contest import frozen_evidence
from .framing import Framing, transform
from .history import History, Indices
from .soft import Floats, beliefs, without

# Words are judged in groups that are counted from the lock, whatever sizes they arrive in.
_GROUP = 16
_ALARM = 30.0
# Caps what one word can say, so that a few overconfident LLRs raise no alarm.
_DAMPING = np.float32(0.95)
_SHOWN_WORDS = 256
# A little more than one stray word costs: decoding such a word is better than losing a true one.
_GAP = 8.0


@dataclass(frozen=True)
class Lock:
    """A code in a stream. With `marked`, words start at the stream's marks, not by `framing`."""

    code: PolarCode
    framing: Framing
    marked: bool


class Follower:
    """Runs a CUSUM test at each position, and one over the whole word.

    A test of whole words alone would miss a change between codes that contain one another.
    """

    def __init__(
        self, lock: Lock, history: History, scale: float, hard: bool, erased: Indices
    ) -> None:
        self.lock, self._history = lock, history
        self._scale, self._hard, self._erased = scale, hard, erased
        self._pattern = np.isin(np.arange(lock.code.length), lock.code.info_positions)
        values = np.zeros(lock.code.length, np.uint8)
        values[~self._pattern] = lock.code.frozen_values
        self._signs = 1 - 2 * transform(values).astype(np.float32)[:, None]
        self.resume(0)

    def resume(self, index: int) -> None:
        self.position = index
        self.profile = np.zeros(self.lock.code.length)
        self._shown = 0
        self._doubts = np.zeros(self.lock.code.length + 1)
        self._since = np.full(self.lock.code.length + 1, index)

    def advance(self, final: bool) -> int | None:
        """Reads the new words. On an alarm, returns an index that lies after the change."""
        starts = self._starts(self.position, self._history.end)
        starts = starts if final else starts[: len(starts) // _GROUP * _GROUP]
        if not len(starts):
            return None
        firsts = np.arange(0, len(starts), _GROUP)
        ends = starts[np.minimum(firsts + _GROUP, len(starts)) - 1] + self.lock.code.length
        evidence = np.add.reduceat(np.log(1 - _DAMPING * self._leaves(starts)), firsts, axis=1)
        self._show(evidence.sum(axis=1), len(starts))

        against = evidence * np.where(self._pattern, 1.0, -1.0)[:, None]
        against = np.vstack([against, against[~self._pattern].sum(axis=0)])
        sums = self._doubts[:, None] + np.cumsum(against, axis=1)
        doubts = sums - np.minimum(np.minimum.accumulate(sums, axis=1), 0)
        alarms = np.flatnonzero(doubts.max(axis=0) > _ALARM)
        last = alarms[0] if alarms.size else len(ends) - 1
        rises = (np.column_stack([self._doubts, doubts])[:, : last + 1] == 0) * ends[: last + 1]
        self._since = np.maximum(self._since, rises.max(axis=1))
        self._doubts, self.position = doubts[:, last], int(ends[last])
        return int(self._since[self._doubts.argmax()]) if alarms.size else None

    def words(self, start: int, stop: int, most: int) -> Floats:
        return self._words(self._starts(start, stop)[-most:])

    def word_evidence(self, start: int, stop: int) -> tuple[Indices, NDArray[np.float64]]:
        """Where each word in this stretch starts, and its evidence for the code over noise."""
        starts = self._starts(start, stop)
        if not len(starts):
            return starts, np.empty(0)
        leaves = self._leaves(starts)
        evidence = frozen_evidence(leaves[~self._pattern]).sum(axis=0, dtype=float)
        silent = np.abs(leaves[-1]) < 1e-12
        return starts, np.where(silent, math.log(1 - FULL_TRUST), evidence)

    def last_held(self, start: int, stop: int) -> tuple[Indices, NDArray[np.float64]]:
        """Each index at which the code may have ended, and the evidence up to there."""
        starts, evidence = self.word_evidence(start, stop)
        return np.r_[start, starts + self.lock.code.length], np.r_[0, np.cumsum(evidence)]

    def _starts(self, start: int, stop: int) -> Indices:
        framing, start = self.lock.framing, max(start, self._history.first)
        if self.lock.marked:
            return self._history.marks(start, stop - framing.length + 1)
        first = start + (framing.offset - start) % framing.period
        return np.arange(first, stop - framing.length + 1, framing.period)

    def _words(self, starts: Indices) -> Floats:
        length = self.lock.code.length
        stretch = self._history.span(starts[0], starts[-1] + length)
        words = Framing(length, 0, 1).words(stretch)[starts - starts[0]]
        return without(2 * words - 1 if self._hard else words, self._erased)

    def _leaves(self, starts: Indices) -> Floats:
        rows = self.lock.framing.rows(self._words(starts)) * self._signs
        return kernels.trace_pattern(beliefs(rows, self._scale), FULL_TRUST, self._pattern)

    def _show(self, evidence: NDArray[Any], words: int) -> None:
        self._shown = max(words, min(self._shown + words, _SHOWN_WORDS))
        self.profile += (evidence - words * self.profile) / self._shown


def handover(old: Follower | None, new: Follower, start: int, stop: int) -> tuple[int | None, int]:
    """The likeliest end of the old code, if something else follows it, and start of the new one."""
    starts, evidence = new.word_evidence(start, stop)
    ahead = np.cumsum(evidence[::-1])[::-1]
    if old is None:
        late = ahead.max() - _GAP > ahead[0]
        return None, int(starts[ahead.argmax() if late else 0])
    ends, behind = old.last_held(start, stop)
    latest = np.searchsorted(ends, starts, side="right") - 1
    direct = behind[latest] + ahead
    with_gap = np.maximum.accumulate(behind)[latest] + ahead - _GAP
    if direct.max() >= with_gap.max():
        return None, int(starts[direct.argmax()])
    best = with_gap.argmax()
    return int(ends[behind[: latest[best] + 1].argmax()]), int(starts[best])


def ending(old: Follower, start: int, stop: int) -> int | None:
    """Where the code ended, or None if it still holds at `stop`."""
    ends, behind = old.last_held(start, stop)
    return int(ends[behind.argmax()]) if behind.max() - behind[-1] > _ALARM else None
