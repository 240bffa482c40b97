"""Reads a set that nobody designed.

Such a set has information at weak positions. Deciding those derails many words, and which words
survive then outweighs the evidence itself. But each bit of u is also a plain sum of coded bits,
whose soft bit needs no decision. It is weaker than successive cancellation, and never misled.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from .arrays import InfoSet, butterflies
from .priors import Priors
from .soft import Floats, frozen_evidence

# Odds that chance gives one position in 160,000.
DECISIVE = 12.0
# Unless several frozen bits are plainly 1, one in 400 is expected to be.
_RARE_ONE = 6.0
# How much more the direct odds count than those of a cancellation that weak positions derail.
_DIRECT_WEIGHT = 4.0


def direct_odds(rows: Floats, inlier_prob: float) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The log odds that each position is frozen, and whether its value would be 1."""
    sums = -inlier_prob * butterflies(
        -rows.astype(float), lambda first, second: (first * second, second)
    )
    zero, one = (frozen_evidence(each).sum(axis=1) for each in (sums, -sums))
    if np.sum(one > DECISIVE) < 3:
        one -= _RARE_ONE
    return np.maximum(zero, one), one > zero


@dataclass
class DirectSearch:
    """Stands in for a `SetSearch`. Successive cancellation only adds to the direct odds."""

    rows: Floats
    inlier_prob: float
    priors: Priors
    odds: NDArray[np.float64]

    def __post_init__(self) -> None:
        binding = np.where(np.abs(self.odds) > DECISIVE, 1e6, _DIRECT_WEIGHT) * self.odds
        prior = kernels.info_set_prior(binding + self.priors.barred)
        info_sets, evidence = self.priors.search(self.rows, self.inlier_prob, prior, 1)
        self.best: InfoSet = info_sets[0].view(bool)
        self.evidence = float(evidence[0])
        self.score = self.evidence - self.priors.cost(self.best)

    @cached_property
    def bit_channels(self) -> Floats:
        return self.priors.bit_channels(self.rows, self.inlier_prob, self.best)

    def confidence(self) -> tuple[float, NDArray[np.float64]]:
        """The two kinds of evidence overlap, so they count as the stronger less any dissent."""
        both = np.stack(
            [self.odds, frozen_evidence(self.bit_channels).sum(axis=1) / _DIRECT_WEIGHT]
        )
        both *= np.where(self.best, -1, 1)
        margins = np.where(both[0] > DECISIVE, both[0], both.max(0) + np.minimum(both.min(0), 0))
        by_position = (1 + np.tanh(margins / 2)) / 2
        return float(by_position.prod()), by_position
