"""What is left of a hypothesis's words once they are decoded, for the goodness-of-fit test."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..phy.polar import Bits
from .alignment import FIT_INLIER_PROB
from .crcs import rank
from .framing import Flags, butterflies, transform
from .hypothesis import Hypothesis
from .payload_model import merge_repeats, predictability
from .set_search import frozen_evidence
from .soft import Floats
from .window import Window
from .word_score import trace, varying_positions

TESTED_WORDS = 2048
# Up to so many bits, every sum of them is tested for bias: 4095 sums.
_FEW_BITS = 12
# A word is clean if each decision is right with a chance of 0.9, and the last with 0.98. Both are
# given as soft bits, 2 p - 1.
_SURE, _SURE_AT_THE_END = 0.8, 0.96
# With so many more words than bits, a lost rank is chance once in a million. More than four times
# as many add nothing.
_SPARE_WORDS = 20


@dataclass
class Residuals:
    """The winner's words, and what decoding them leaves."""

    window: Window
    winner: Hypothesis

    def __post_init__(self) -> None:
        self.code, self.name = self.winner.code, self.winner.name
        self.blind = not self.window.space.aligned or len(self.window.space.lengths) > 1
        self.info_set = varying_positions(self.code)
        self.checks = self.code.sent_bits - self.code.segments * int(self.info_set.sum())
        self.all_words = self.winner.placement.words(self.window, slice(TESTED_WORDS))
        self.firsts = merge_repeats(self.all_words, self.winner.scale)[1]
        self.words = self.all_words[self.firsts]
        self.bit_channels = self.trace(self.words)
        self.evidence = self.evidence_in(self.bit_channels)

    def trace(self, words: Floats) -> Floats:
        return trace(self.code, words, self.winner.scale, FIT_INLIER_PROB)

    def evidence_in(self, bit_channels: Floats) -> float:
        return float(frozen_evidence(bit_channels[~self.info_set]).sum(dtype=float))

    @cached_property
    def clean(self) -> Flags:
        """The words whose every decision is right with a chance above 0.9."""
        sure = np.abs(self.bit_channels[self.info_set]).min(axis=0) > _SURE
        sure &= np.abs(self.bit_channels[self.info_set][-1]) > _SURE_AT_THE_END
        return sure.reshape(len(self.words), -1).all(axis=1)

    @cached_property
    def messages(self) -> Bits:
        """All of u in the clean words, (words, length), less that of the coset."""
        decided = (self.bit_channels > 0) & self.info_set[:, None]
        return decided.T[self.clean.repeat(self.code.segments)].astype(np.uint8)

    @cached_property
    def dependence(self) -> tuple[int, float, bool]:
        """How many information bits follow from others, beyond those that the payload model
        predicts; the log odds of that; and whether the words are enough to show a single one."""
        found = []
        for bits in self.messages, transform(self.messages.T).T:
            free = bits[:, self.info_set][:, predictability(bits[:, self.info_set]) == 0]
            free = free[:, free.any(axis=0) | (len(free) < _SPARE_WORDS)]
            rows = np.unique(free[: 2 * free.shape[1] + 4 * _SPARE_WORDS], axis=0)[
                : free.shape[1] + 4 * _SPARE_WORDS
            ]
            spanned = rank(rows ^ rows[0]) if rows.size else 0
            tied, spare = free.shape[1] - spanned, max(0, len(rows) - 1 - spanned)
            # Random bits of shape (m, n) have a rank as low as r once in 2^((m - r)(n - r)).
            enough = len(free) > free.shape[1] + _SPARE_WORDS
            odds = max(tied * spare * math.log(2), _parity_bias(free))
            found.append((max(tied, 1), odds, enough))
        return min(found, key=lambda each: each[1])


def _parity_bias(bits: Bits) -> float:
    """The log odds that some sum of these few bits is biased. One wrong word would hide that from
    the rank, and so would repeats of the few messages that there are."""
    if not 0 < bits.shape[1] <= _FEW_BITS or not len(bits):
        return 0.0
    counts = np.bincount(bits @ (1 << np.arange(bits.shape[1])), minlength=1 << bits.shape[1])
    sums = butterflies(counts, lambda first, second: (first + second, first - second))[1:]
    return float(np.max(sums**2)) / len(bits) / 2 - math.log(len(sums))
