"""Where the words lie in a stream, and in what order their bits come."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray


@cache
def bit_reversal(length: int) -> NDArray[np.int32]:
    stages = length.bit_length() - 1
    return np.arange(length, dtype=np.int32).reshape((2,) * stages).transpose().ravel()


@dataclass(frozen=True)
class Framing:
    """Words of `length` bits start at `offset`, and then every `period` samples."""

    length: int
    offset: int
    period: int
    bit_reversed: bool = False

    def words(self, stream: NDArray[Any]) -> NDArray[Any]:
        """A view of every whole word as it was sent, (words, length)."""
        if stream.size < self.offset + self.length:
            return np.empty((0, self.length), stream.dtype)
        return sliding_window_view(stream[self.offset :], self.length)[:: self.period]

    def rows(self, words: NDArray[Any]) -> NDArray[Any]:
        """Words as the kernels take them: (length, words), in natural order."""
        return np.ascontiguousarray(words.T[self.order])

    @property
    def order(self) -> NDArray[np.int32]:
        """Where each bit of the natural order is sent, and the reverse."""
        return (
            bit_reversal(self.length) if self.bit_reversed else np.arange(self.length, dtype="i4")
        )


def word_starts(starts: ArrayLike) -> NDArray[np.int64]:
    given = np.asarray(starts)
    if given.ndim != 1 or given.size < 2 or given.dtype.kind not in "iu":
        raise ValueError("starts must list two or more sample numbers")
    given = given.astype(np.int64)
    if given[0] < 0 or (np.diff(given) <= 0).any():
        raise ValueError("starts must rise, from 0 or more")
    return given


def words_at(stream: NDArray[Any], starts: ArrayLike, length: int) -> NDArray[Any]:
    """The `length` samples from each start that has so many after it, (words, length)."""
    given = word_starts(starts)
    return Framing(length, 0, 1).words(stream)[given[given + length <= stream.size]]
