"""The bounds of Tu et al. on the error of the neutral threshold rule, with ideal feedback."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from .density import SNR_RANGE_DB, Reals, SyntheticChannels, synthetic_channels

# The bounds come from Omega itself (Theorems 2 and 3), or from Z alone (Corollary 2).
BASES = ("omega", "z")
MOST_WORDS = 1e30


@dataclass(frozen=True, eq=False)
class Bounds:
    """On the chance of an error at each position, and of any error in the sequence."""

    position_lower: Reals
    position_upper: Reals

    @property
    def lower(self) -> float:
        """Proposition 2, or equation 44."""
        return -math.expm1(np.log1p(-self.position_lower).sum())

    @property
    def upper(self) -> float:
        """Proposition 1, or equation 43. It may exceed 1."""
        return float(self.position_upper.sum())


def log_overlap_range(channels: SyntheticChannels) -> tuple[Reals, Reals]:
    """Theorem 4: the least and the most that ln Omega can be, given Z."""
    gap, z = channels.z_gap, channels.z
    least = np.log1p(-gap * (1 + z) / 2) / 2
    # 1 - psi(Z), in a form that keeps its digits as Z nears 1.
    psi_gap = gap - gap * (1 + z) / math.sqrt(2) - z * np.expm1(least)
    return least, np.log1p(-psi_gap)


def error_bounds(channels: SyntheticChannels, words: float, basis: str = "omega") -> Bounds:
    if basis not in BASES:
        raise ValueError(f"unknown basis {basis!r}; choose from {', '.join(BASES)}")
    if not 1 <= words <= MOST_WORDS:
        raise ValueError(f"words must be from 1 to {MOST_WORDS:g}, not {words}")
    exact = np.log1p(-channels.omega_gap)
    least, most = (exact, exact) if basis == "omega" else log_overlap_range(channels)
    lower = np.exp(2 * words * least) / (1 + np.sqrt(-np.expm1(2 * words * least))) / 2
    return Bounds(lower, np.exp(words * most))


def words_needed(
    channels: SyntheticChannels, target: float, basis: str = "omega"
) -> tuple[int | None, int | None]:
    """Fewer words than the first must miss the target error rate, and the second are enough.

    None means more than MOST_WORDS.
    """

    def bounds(log_words: float) -> Bounds:
        return error_bounds(channels, min(np.ceil(np.exp(log_words)), MOST_WORDS), basis)

    found = _crossings(bounds, target, -1e-3, math.log(MOST_WORDS), 1e-9)
    necessary, enough = (None if each is None else math.ceil(math.exp(each)) for each in found)
    return necessary, enough


def snr_needed(
    length: int, words: float, target: float, basis: str = "omega"
) -> tuple[float | None, float | None]:
    """Below the first Es/N0 the rule must miss the target, and the second is enough.

    None means that so few words reach it at no SNR.
    """

    @cache
    def bounds(es_n0_db: float) -> Bounds:
        return error_bounds(synthetic_channels(length, es_n0_db), words, basis)

    necessary, enough = _crossings(bounds, target, *SNR_RANGE_DB, 0.01)
    return necessary, enough


def _crossings(
    bounds: Callable[[float], Bounds], target: float, low: float, high: float, tolerance: float
) -> list[float | None]:
    """Where the lower bound, and then the upper one, falls to the target."""
    if not 0 < target < 1:
        raise ValueError(f"the target error rate must lie between 0 and 1, not {target}")

    def bisect(side: str, low: float, high: float) -> float | None:
        if getattr(bounds(high), side) > target:
            return None
        while high - low > tolerance:
            middle = (low + high) / 2
            low, high = (middle, high) if getattr(bounds(middle), side) > target else (low, middle)
        return high

    return [bisect(side, low, high) for side in ("lower", "upper")]
