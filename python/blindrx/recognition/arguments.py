"""Checks of the numbers that users give."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..phy.constructions import LENGTHS


def check_length(length: int) -> None:
    if length not in LENGTHS:
        raise ValueError(f"length must be a power of two from 8 to {LENGTHS[-1]}, not {length!r}")


def check_range(name: str, value: int | None, least: int, most: int) -> None:
    if value is not None and not (isinstance(value, Integral) and least <= value <= most):
        raise ValueError(f"{name} must be an integer from {least} to {most}, not {value!r}")


def erased_positions(erased: ArrayLike | None, length: int) -> NDArray[np.int64]:
    positions = np.asarray([] if erased is None else erased).ravel()
    if positions.dtype == bool:
        positions = np.flatnonzero(positions)
    if positions.size and positions.dtype.kind not in "iu":
        raise ValueError("erased must list integer positions, or be a mask")
    if positions.size and not 0 <= positions.min() <= positions.max() < length:
        raise ValueError(f"erased holds a position out of range: they are 0 to {length - 1}")
    return positions.astype(np.int64)
