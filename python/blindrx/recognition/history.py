"""The latest stretch of an endless stream."""

import numpy as np

from .arrays import Indices
from .soft import Floats, antipodal


class History:
    """Holds at least the last `capacity` samples, and the marks among them, by index in the stream.

    As long as every sample is 0 or 1 they are `hard` bits, and are read as -1 and 1.
    """

    paired = False

    def __init__(self, capacity: int) -> None:
        self.first = self.size = 0
        self._capacity, self._binary, self._ones = capacity, True, False
        self._samples = np.empty(0, np.float32)
        self._marks: Indices = np.empty(0, np.int64)

    @property
    def hard(self) -> bool:
        return self._binary and self._ones

    def append(self, samples: Floats, marks: Indices) -> None:
        """Takes at most `capacity` samples at a time. Those that are not finite become erasures."""
        if self.size - self.first + len(samples) > len(self._samples):
            self.keep_from(self.size - self._capacity, 2 * self._capacity)
        added = self._samples[self.size - self.first :][: len(samples)]
        added[:] = samples
        added[~np.isfinite(added)] = 0
        if self._binary:
            self._binary, self._ones = (
                not (added * (added - 1)).any(),
                self._ones or bool(added.any()),
            )
        self.size += len(samples)
        if len(marks):
            self._marks = np.concatenate([self._marks, np.unique(marks)])

    def keep_from(self, index: int, room: int = 0) -> None:
        """Lets go of earlier samples, and of all memory beyond `room` samples."""
        index = max(index, self.first)
        kept = self._samples[index - self.first : self.size - self.first]
        if len(self._samples) != room:
            self._samples = np.empty(max(room, len(kept)), np.float32)
        self._samples[: len(kept)] = kept
        self.first, self._marks = index, self.marks(index, self.size)

    def span(self, start: int, stop: int) -> Floats:
        """Samples that were let go read as erasures."""
        held = self._samples[max(start - self.first, 0) : max(min(stop, self.size) - self.first, 0)]
        held = antipodal(held) if self.hard else held
        return np.pad(held, (min(self.first, stop) - start, 0)) if start < self.first else held

    def marks(self, start: int, stop: int) -> Indices:
        return self._marks[slice(*np.searchsorted(self._marks, [start, stop]))]
