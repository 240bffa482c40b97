"""The latest stretch of an endless stream."""

import numpy as np
from numpy.typing import NDArray

from .soft import Floats

Indices = NDArray[np.int64]


class History:
    """Holds at least the last `size` samples, and the marks among them, by index in the stream."""

    def __init__(self, size: int) -> None:
        self.first = self.end = 0
        self._size = size
        self._samples = np.empty(2 * size, np.float32)
        self._marks: Indices = np.empty(0, np.int64)

    def append(self, samples: Floats, marks: Indices) -> None:
        """Takes at most `size` samples at a time. Those that are not finite become erasures."""
        if self.end - self.first + len(samples) > len(self._samples):
            self._samples[: self._size] = self.span(self.end - self._size, self.end)
            self.first = self.end - self._size
            self._marks = self.marks(self.first, self.end)
        added = self.span(self.end, self.end + len(samples))
        added[:] = samples
        added[~np.isfinite(added)] = 0
        self.end += len(samples)
        if len(marks):
            self._marks = np.concatenate([self._marks, np.unique(marks)])

    def span(self, start: int, stop: int) -> Floats:
        return self._samples[start - self.first : stop - self.first]

    def marks(self, start: int, stop: int) -> Indices:
        return self._marks[slice(*np.searchsorted(self._marks, [start, stop]))]
