"""Types of arrays, and the operations on them that several steps of the recogniser share."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..phy.polar import Bits, PolarCode

Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]
# One flag for each position of u, true for information.
InfoSet = NDArray[np.bool_]


def sliding(stream: NDArray[Any], length: int) -> NDArray[Any]:
    """A view whose row i is the `length` samples from i on."""
    if len(stream) < length:
        return np.empty((0, length), stream.dtype)
    return sliding_window_view(stream, length)


def longest_run(flags: Flags) -> tuple[int, int]:
    """The start and size of the longest run of true flags."""
    starts, sizes = runs(flags)
    return (int(starts[sizes.argmax()]), int(sizes.max())) if len(sizes) else (0, 0)


def runs(flags: Flags) -> tuple[Indices, Indices]:
    """The start and size of each run of true flags."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2] - edges[::2]


def butterflies(
    values: NDArray[Any], combine: Callable[[NDArray[Any], NDArray[Any]], tuple[Any, Any]]
) -> NDArray[Any]:
    """Carries one value for each coded bit down the decoding tree, to one for each position."""
    for stage in range(len(values).bit_length() - 1):
        pairs = values.reshape(1 << stage, 2, -1)
        values = np.stack(combine(pairs[:, 0], pairs[:, 1]), axis=1).reshape(values.shape)
    return values


def transform(bits: NDArray[Any]) -> Bits:
    """u F^(kron n) along the last axis, which is its own inverse."""
    return _rate_one_code(bits.shape[-1]).encode(bits.astype(np.uint8, copy=False))


@cache
def _rate_one_code(length: int) -> PolarCode:
    return PolarCode(length, np.arange(length))
