"""Where the words lie in a stream."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Flags, Indices


@dataclass(frozen=True)
class Framing:
    """A frame is `words` words of `length` sent bits, end to end. One frame's first word starts at
    `offset`, and frames follow every `period` samples, or with 0 after gaps of any length.

    The bits of a `sync` word end `sync_gap` samples before each frame's first word.
    """

    length: int
    offset: int = 0
    period: int = 0
    words: int = 1
    sync: tuple[int, ...] = ()
    sync_gap: int = 0

    @property
    def step(self) -> int:
        """The distance at which the pattern of the words repeats, as long as nothing intervenes."""
        return self.period or self.length

    @property
    def slots(self) -> Indices:
        """Where each word starts within a `step`."""
        return np.arange(self.words if self.period else 1) * self.length

    @property
    def lead_in(self) -> int:
        return len(self.sync) + self.sync_gap

    def expects(self, steps: Indices) -> Flags:
        """Whether words so far apart can both be where this framing has them."""
        if not self.period:
            return steps == self.length
        return np.isin(steps % self.period, (self.slots[:, None] - self.slots) % self.period)

    def starts(self, first: int, stop: int, offset: int | None = None) -> Indices:
        """Of the words that lie wholly between two samples, by another `offset` if one is given."""
        phase = self.offset if offset is None else offset
        frames = np.arange(first - (first - phase) % self.step, stop, self.step)
        starts = (frames[:, None] + self.slots).ravel()
        return starts[(starts >= first) & (starts + self.length <= stop)]


def word_starts(starts: ArrayLike) -> Indices:
    given = np.asarray(starts)
    if given.ndim != 1 or given.size < 2 or given.dtype.kind not in "iu":
        raise ValueError("starts must list two or more sample numbers")
    given = given.astype(np.int64)
    if given[0] < 0 or (np.diff(given) <= 0).any():
        raise ValueError("starts must rise, from 0 or more")
    return given
