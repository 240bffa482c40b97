"""Where the words lie in a stream, and in what order their bits come."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

# TS 38.212 table 5.4.1.1-1: the order in which the 32 blocks of a word are sent.
NR_BLOCKS = np.r_[0:3, 4, 3, 5:8, np.arange(8, 24).reshape(2, 8).T.ravel(), 24:27, 28, 27, 29:32]

_LONGEST_MARKED = 8192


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


def butterflies(
    values: NDArray[Any], combine: Callable[[NDArray[Any], NDArray[Any]], tuple[Any, Any]]
) -> NDArray[Any]:
    """Carries one value for each coded bit down the decoding tree, to one for each position."""
    for stage in range(len(values).bit_length() - 1):
        pairs = values.reshape(1 << stage, 2, -1)
        values = np.stack(combine(pairs[:, 0], pairs[:, 1]), axis=1).reshape(values.shape)
    return values


def transform(bits: NDArray[Any]) -> NDArray[np.uint8]:
    """u F^(kron n) along the first axis, which is its own inverse."""
    return butterflies(bits.astype(np.uint8), lambda first, second: (first ^ second, second))


def constant_columns(stream: NDArray[Any], period: int) -> NDArray[np.bool_]:
    """The places in a period at which the samples keep one sign, or are all erased."""
    folded = stream[: stream.size // period * period].reshape(-1, period).astype(float)
    return folded.sum(axis=0) ** 2 >= 11 * np.sum(folded**2, axis=0)


def marker_period(stream: NDArray[Any]) -> int | None:
    """The period of a fixed pattern or of a gap of zeros, if the stream clearly has one."""
    multiples = np.arange(9, min(stream.size // 12, _LONGEST_MARKED))[:, None] * np.arange(1, 9)
    size = 1 << (stream.size + int(multiples.max(initial=0))).bit_length()
    for series in np.sign(stream), (stream == 0).astype(np.float32):
        if not multiples.size or not series.std():
            continue
        spectrum = np.fft.rfft((series - series.mean()) / series.std(), size)
        correlation = np.fft.irfft(np.abs(spectrum) ** 2)
        sigmas = correlation[multiples].sum(axis=1) / np.sqrt((stream.size - multiples).sum(axis=1))
        if sigmas.max() > 6:
            # Multiples of the period score as high, and its half at most half as high.
            return int(multiples[np.argmax(sigmas > 0.7 * sigmas.max()), 0])
    return None
