"""Packets: a sync word and what follows it, with gaps of any length in between."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from . import readings
from .arrays import Indices, sliding
from .framing import Framing
from .hypothesis import Placement
from .markers import LONGEST_PERIOD, SHORTEST_SYNC, clear_syncs
from .soft import Floats, antipodal
from .window import WINDOW_SAMPLES, WINDOW_WORDS, Window

# A sync word that was found unaided takes in any constant bits at a word's start. A CRC with the
# factor x + 1 makes one such bit, and a systematic header up to this many.
_CONSTANT_START = 16
# A word fits between any two sync words, but up to this share of those may be imitations.
_SHORT_PACKETS = 0.15


@dataclass(frozen=True, eq=False)
class Packets:
    """The packets of a window as the rows of a matrix, which can be searched like frames."""

    window: Window
    sync: tuple[int, ...]

    @cached_property
    def _ends(self) -> Indices:
        return clear_syncs(self.window.soft, self.sync, self.window.paired) + len(self.sync)

    @cached_property
    def overlap(self) -> int:
        """The last bits of the sync word with which each row begins, at the start of a symbol."""
        if self.window.space.sync or not len(self._ends):
            return 0
        most = min(_CONSTANT_START, len(self.sync) - SHORTEST_SYNC)
        return most - (int(self._ends[0]) - most) % 2 * self.window.paired

    @cached_property
    def rows(self) -> Floats:
        """Each is about as long as the shortest packets with their gap, and is read as its sync."""
        if len(self._ends) < 2:
            return np.empty((0, 0), np.float32)
        usual = (
            int(np.quantile(np.diff(self._ends), _SHORT_PACKETS)) - len(self.sync) + self.overlap
        )
        width = int(np.clip(usual, 2, min(2 * self.window.space.longest, LONGEST_PERIOD)))
        width += width % 2
        ends = self._ends[: max(WINDOW_WORDS, WINDOW_SAMPLES // width)]
        padded, each = np.pad(self.window.soft, (0, width)), self._readings(ends)
        return readings.words_at(padded, ends - self.overlap, width, each, self.window.paired)

    def place(self, size: int, offset: int, reading: int = readings.AS_IS) -> Placement:
        """The words of `size` bits at `offset` in each row, under a further `reading`."""
        shared = max(0, self.overlap - offset)
        sync, gap = self.sync[: len(self.sync) - shared], max(0, offset - self.overlap)
        ends = self._ends[self._ends - shared + gap + size <= self.window.size]
        return Placement(
            Framing(size, sync=sync, sync_gap=gap),
            ends - shared + gap + self.window.shift,
            readings.composed(self._readings(ends), reading),
        )

    def _readings(self, ends: Indices) -> Indices:
        """Those under which each sync word correlates best."""
        signs, soft = antipodal(self.sync), self.window.soft
        tried = np.array(readings.READINGS if self.window.paired else readings.POLARITIES)
        correlations = [
            sliding(readings.read(soft, each), len(signs))[ends - len(signs)] @ signs
            for each in tried
        ]
        return tried[np.argmax(correlations, axis=0)]
