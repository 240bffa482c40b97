"""The max-min rule: a prediction from four SINRs that needs no training and no Torch."""

import numpy as np
from numpy.typing import NDArray

from ..phy.frames import BITS_PER_SYMBOL
from ..phy.link import Link

BRANCHES = 9
# For each R_k: the decibels by which it undercuts the rule's SINR, and the log odds of one more.
_GAIN_DB = np.array([0.5, 1.0, 1.5, 1.7, 1.9, 2.0, 2.1, 2.2, 2.2], np.float32)
_SLOPE = np.array([2.0, 1.7, 1.6, 1.5, 1.5, 1.5, 1.5, 1.5, 1.5], np.float32)


def required_sinr_db(link: Link) -> NDArray[np.float32]:
    """Where half of each user's packets decode: Shannon's limit, and a gap that grows with rate."""
    users = link.settings.get("user", [link.settings])
    sent = np.array([BITS_PER_SYMBOL[user["modulation"]] for user in users])
    carried = 8 * (np.array(link.user_bytes) + 3) * link.users / link.layers / link.layer_symbols
    gap = 0.8 - 3 * np.log10(np.maximum(1 - carried / sent, 0.02))
    return (10 * np.log10(2**carried - 1) + gap).astype(np.float32)


class MaxMin:
    """R_0 decodes a layer if its SINR after MMSE is enough. Later receivers also do if the other
    layer's is, and its own is once that is cancelled. One CRC over both layers needs both.
    """

    def __init__(self, link: Link) -> None:
        self._required = required_sinr_db(link)
        self._users = link.users

    def margins_db(self, pilot: NDArray[np.float32]) -> tuple[NDArray[np.float32], ...]:
        """From the `pilot` input, each user's margin in R_0 and in the later receivers."""
        mmse = 10 * pilot[:, 0:2, 0] - self._required
        cancelled = 10 * pilot[:, 2:4, 0] - self._required
        later = np.maximum(mmse, np.minimum(mmse[:, ::-1], cancelled))
        if self._users == 2:
            return mmse, later
        return np.minimum(mmse[:, :1], mmse[:, 1:]), np.minimum(later[:, :1], later[:, 1:])

    def chances(self, pilot: NDArray[np.float32]) -> NDArray[np.float32]:
        """(packets, 9). They err on the hopeful side, so that `loss` holds on any link."""
        first, later = self.margins_db(pilot)
        margins = later[..., None] + _GAIN_DB
        margins[..., 0] = first
        each = logistic(margins * _SLOPE)
        return np.maximum.accumulate((each[:, 0] + each[:, -1]) / 2, 1)


def logistic(log_odds: NDArray[np.float32]) -> NDArray[np.float32]:
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)
