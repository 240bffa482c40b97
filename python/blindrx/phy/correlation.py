"""Correlation between antennas, by the Kronecker model."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .cell import Carrier

# TS 36.104 annex B.5: between the outer receive antennas, and between one device's layers.
CORRELATIONS = {"low": (0.0, 0.0), "medium": (0.9, 0.3), "high": (0.9, 0.9)}
# Published matrices are rounded to four digits.
_ROUNDING = 1e-3


def mixing(antennas: int, link: Carrier, correlation: str | ArrayLike) -> NDArray[Any]:
    """The square root of the correlation matrix of all pairs of antenna and layer."""
    power, vectors = np.linalg.eigh(_matrix(antennas, link, correlation))
    if power[0] < -_ROUNDING:
        raise ValueError(
            f"a correlation matrix must be positive semidefinite, but has the "
            f"eigenvalue {power[0]:.3g}"
        )
    return (vectors * np.sqrt(np.maximum(power, 0))) @ vectors.conj().T


def _matrix(antennas: int, link: Carrier, correlation: str | ArrayLike) -> NDArray[Any]:
    if isinstance(correlation, str):
        correlation = CORRELATIONS.get(correlation.lower(), correlation)
    given = np.asarray(correlation)
    is_number = given.dtype.kind in "fi" and given.ndim < 2 and given.size in (1, 2)
    if is_number and np.all((given >= 0) & (given <= 1)):
        receive, transmit = np.broadcast_to(given, 2)
        # Only the antennas of one device lie close together.
        layers = _in_a_row(link.layers, transmit if link.users == 1 else 0)
        return np.kron(_in_a_row(antennas, receive), layers)
    if given.dtype.kind not in "cfi" or given.ndim != 2:
        raise ValueError(
            f"correlation must be {', '.join(CORRELATIONS)}, one or two numbers from 0 to 1, "
            f"or a matrix, not {correlation!r}"
        )
    pairs = antennas * link.layers
    if given.shape not in ((antennas, antennas), (pairs, pairs)):
        raise ValueError(
            f"a correlation matrix must have a row and a column for each of {antennas} antennas, "
            f"or for each of {pairs} pairs of antenna and layer, not shape {given.shape}"
        )
    is_hermitian = np.allclose(given, given.conj().T, atol=_ROUNDING)
    if not (is_hermitian and np.allclose(given.diagonal(), 1, atol=_ROUNDING)):
        raise ValueError("a correlation matrix must be Hermitian, with ones on its diagonal")
    return np.kron(given, np.eye(pairs // len(given)))


def _in_a_row(count: int, outer: float) -> NDArray[np.float64]:
    place = np.linspace(0, 1, count)
    return float(outer) ** (np.subtract.outer(place, place) ** 2)
