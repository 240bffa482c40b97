"""The eight turns and mirrorings of QPSK, as they act on soft bits that alternate I and Q.

A reading is a number. With 4 set, I and Q change places. Then 1 negates I, and 2 negates Q.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .arrays import Indices, sliding
from .soft import Floats

AS_IS, INVERTED, SWAPPED = 0, 3, 4
READINGS, POLARITIES = range(8), (AS_IS, INVERTED)
SIGN_CHANGES = 1, 2, INVERTED
# One of each two that differ only in polarity.
UP_TO_POLARITY = (AS_IS, 1, SWAPPED, SWAPPED | 1)
NAMES = (
    "as given",
    "I negated",
    "Q negated",
    "inverted",
    "I and Q swapped",
    "turned by 90 degrees",
    "turned by -90 degrees",
    "I and Q swapped and inverted",
)


def costs(paired: bool) -> NDArray[np.float64]:
    """-ln of each reading's prior odds. Real values are QPSK far less often than they are BPSK."""
    nats = np.full(len(READINGS), 0.5 if paired else 4.0)
    nats[[AS_IS, INVERTED]] = 0, 0.5
    return nats


def read(soft: NDArray[Any], reading: int) -> NDArray[Any]:
    """Along the last axis, on which pairs start at even indices."""
    if reading == AS_IS:
        return soft
    result, end = soft.copy(), soft.shape[-1] & ~1
    if reading & SWAPPED:
        result[..., 0:end:2], result[..., 1:end:2] = soft[..., 1:end:2], soft[..., 0:end:2]
    for part in 0, 1:
        if reading >> part & 1:
            result[..., part::2] *= -1
    return result


def undoing(reading: int) -> int:
    """The two quarter turns undo each other, and every other reading undoes itself."""
    return {5: 6, 6: 5}.get(reading, reading)


def composed(first: Indices, second: int) -> Indices:
    """The readings that equal each of `first`, followed by `second`."""
    # A swap carries an earlier change of sign to the other axis.
    moved = first & SWAPPED | first >> 1 & 1 | first << 1 & 2
    return (moved if second & SWAPPED else first) ^ second


def words_at(
    soft: Floats, starts: Indices, length: int, readings: ArrayLike = AS_IS, paired: bool = False
) -> Floats:
    """(words, length), each under its reading. Pairs are the stream's symbols if it is `paired`,
    and otherwise start with each word."""
    words = sliding(soft, length)[starts]
    each = np.broadcast_to(readings, len(starts))
    for reading in np.unique(each[each != AS_IS]).tolist():
        chosen = each == reading
        if paired:
            words[chosen] = sliding(read(soft, reading), length)[starts[chosen]]
        else:
            words[chosen] = read(words[chosen], reading)
    return words
