"""The rule of Tu et al.: a position is frozen if the mean of ln(1 + exp(-LLR)) is at most
ln 2 + threshold / words. The LLRs must be true ones, and words come as (length, words) soft bits.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from ..phy.polar import Bits
from .arrays import InfoSet
from .soft import Floats, frozen_evidence

_UNWEIGHTED = 1.0


def bayes_threshold(
    frozen_prior: float = 0.5, false_information_cost: float = 1.0, false_frozen_cost: float = 1.0
) -> float:
    """The threshold of least risk, from the chance that a position is frozen and what it costs to
    call a frozen position information, and the reverse.
    """
    if not 0 < frozen_prior < 1:
        raise ValueError(f"frozen_prior must lie between 0 and 1, not {frozen_prior}")
    if not (false_information_cost > 0 and false_frozen_cost > 0):
        raise ValueError("both costs must be positive")
    odds = frozen_prior / (1 - frozen_prior)
    return math.log(odds * false_information_cost / false_frozen_cost)


def realistic(rows: Floats, threshold: float | NDArray[np.float64] = 0.0) -> InfoSet:
    """The rule with its own decisions fed back. `threshold` may differ by position."""
    prior = kernels.info_set_prior(np.broadcast_to(threshold, len(rows)))
    return kernels.search_info_sets(rows, _UNWEIGHTED, prior, 1)[0][0].view(bool)


def ideal(rows: Floats, sent: Bits, codewords: Bits, threshold: float = 0.0) -> InfoSet:
    """The rule with the true bits fed back: u is `sent`, and x is `codewords`.

    All three may be (length, trials, words), which gives one set a trial, (length, trials).
    """
    # Feeding back the true bits is the same as decoding the all-zero word.
    bit_channels = _bit_channels(
        _flipped(rows, codewords).reshape(len(rows), -1), np.zeros(len(rows), bool)
    )
    return (
        frozen_evidence(_flipped(bit_channels.reshape(rows.shape), sent)).sum(axis=-1) < -threshold
    )


def position_evidence(rows: Floats, info_set: InfoSet) -> NDArray[np.float64]:
    """The log-likelihood ratio of frozen over information at each position."""
    return frozen_evidence(_bit_channels(rows, info_set)).sum(axis=1, dtype=float)


def _bit_channels(rows: Floats, info_set: InfoSet) -> Floats:
    return kernels.trace_info_set(rows, _UNWEIGHTED, info_set)


def _flipped(values: Floats, bits: Bits) -> Floats:
    return values * (1 - 2 * bits.view(np.int8))
