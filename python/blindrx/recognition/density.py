"""Density evolution: the synthetic channels of a polar code, for BPSK in Gaussian noise.

A symmetric channel is a mixture of binary symmetric ones, each known by the size of its LLR. The
mixture is kept on a grid. A part that falls between two grid points is shared between them so that
its Bhattacharyya parameter is unchanged, which also keeps channels that are all but useless exact.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .arguments import check_length

Reals = NDArray[np.float64]

_GRID = np.r_[0, np.geomspace(0.02, 1, 20)[:-1], np.geomspace(1, 30, 60), 70]
_BATCH = 64
SNR_RANGE_DB = (-30.0, 20.0)


@dataclass(frozen=True, eq=False)
class SyntheticChannels:
    """1 - Z and 1 - Omega at each position. The bounds live on these small differences.

    Z is the Bhattacharyya parameter, and Omega the overlap of the frozen and information laws.
    """

    z_gap: Reals
    omega_gap: Reals

    @property
    def z(self) -> Reals:
        return 1 - self.z_gap

    @property
    def omega(self) -> Reals:
        return 1 - self.omega_gap


def synthetic_channels(length: int, es_n0_db: float) -> SyntheticChannels:
    check_length(length)
    if not SNR_RANGE_DB[0] <= es_n0_db <= SNR_RANGE_DB[1]:
        raise ValueError("Es/N0 must be from {:g} to {:g} dB".format(*SNR_RANGE_DB))
    mean = 4 * 10 ** (es_n0_db / 10)
    deviations = np.linspace(-12, 12, 9601)
    llrs = np.abs(mean + deviations * np.sqrt(2 * mean))
    masses = (_to_grid(llrs) @ np.exp(-(deviations**2) / 2))[None]
    while len(masses) < length:
        batches = np.array_split(masses, max(1, len(masses) // _BATCH))
        masses = np.vstack([_polarize(batch / batch.sum(1, keepdims=True)) for batch in batches])
    gaps = _z_gap(_GRID)
    # For one binary symmetric channel, Omega is the root of (1 + Z) / 2.
    return SyntheticChannels(masses @ gaps, masses @ (gaps / 2 / (1 + np.sqrt(1 - gaps / 2))))


def _polarize(masses: Reals) -> Reals:
    """The worse and the better child of each channel."""
    first, second = np.triu_indices(len(_GRID))
    columns = np.ascontiguousarray(masses.T)
    return (_transitions() @ (columns[first] * columns[second])).T.reshape(-1, len(_GRID))


@cache
def _transitions() -> Any:
    first, second = (_GRID[each] for each in np.triu_indices(len(_GRID)))
    orders = np.where(first == second, 1, 2)
    worse = np.logaddexp(0, first + second) - np.logaddexp(first, second)
    disagree = 1 / (1 + np.exp(worse))
    better = _to_grid(first + second, orders * (1 - disagree))
    better += _to_grid(second - first, orders * disagree)
    return sparse.vstack([_to_grid(np.where(first, worse, 0), orders), better]).tocsr()


def _z_gap(llrs: Reals) -> Reals:
    """1 - sech(LLR / 2)."""
    return np.expm1(-llrs / 2) ** 2 / (1 + np.exp(-llrs))


def _to_grid(llrs: Reals, weights: Any = 1.0) -> Any:
    """The sparse matrix that carries masses at these LLRs to the grid."""
    place = np.interp(_z_gap(llrs), _z_gap(_GRID), np.arange(len(_GRID)))
    below = np.minimum(place.astype(int), len(_GRID) - 2)
    shares = np.r_[(below + 1 - place) * weights, (place - below) * weights]
    cells = np.r_[below, below + 1], np.tile(np.arange(len(llrs)), 2)
    return sparse.csr_matrix((shares, cells), (len(_GRID), len(llrs)))
