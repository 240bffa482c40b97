"""What is left of a hypothesis's words once they are decoded, for the goodness-of-fit test."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..phy.polar import Bits
from .alignment import FIT_INLIER_PROB
from .arrays import Flags, Indices, butterflies, transform
from .crcs import rank
from .hypothesis import Hypothesis
from .payload_model import merge_repeats, predictability
from .soft import Floats, frozen_evidence
from .window import Window
from .word_score import WordScorer, trace, varying_positions

TESTED_WORDS = 2048
# Up to so many bits, every sum of them is tested for bias: 4095 sums.
_FEW_BITS = 12
# A word is clean if each decision is right with a chance of 0.9, and the last with 0.98. Both are
# given as soft bits, 2 p - 1.
_SURE, _SURE_AT_THE_END = 0.8, 0.96
# With so many more words than bits, a lost rank is chance once in a million. More than four times
# as many add nothing.
SPARE_WORDS = 20
# A bit is predictable if the word before saves half of it.
HALF_A_BIT = math.log(2) / 2
# Up to so many bits of a counter are the same in two neighbours, and yet hard to predict.
_COUNTER_BITS = 6
# Words are paired anew after so many, since a slip may drop one.
_PAIRED_WORDS = 32
# Half of the pairs differ from the last if each word comes four times, and fewer on an idle link.
_CHANGING_PAIRS = 0.4


class Misfit(NamedTuple):
    """One way in which the winner may be wrong, and what to say if it is."""

    log_odds: float
    verdict: str
    reason: str


class Dependence(NamedTuple):
    """`tied` bits follow from others. The test is `conclusive` if a single one would show."""

    tied: int
    log_odds: float
    conclusive: bool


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
        return self._clean_in(self.bit_channels)

    def _clean_in(self, bit_channels: Floats) -> Flags:
        sizes = np.abs(bit_channels[self.info_set])
        sure = (sizes.min(axis=0) > _SURE) & (sizes[-1] > _SURE_AT_THE_END)
        return sure.reshape(-1, self.code.segments).all(axis=1)

    @cached_property
    def fitting(self) -> Indices:
        """Those of all words that are likelier words than noise. Unlike the clean ones, they may
        have a wrong bit that is sure."""
        return np.flatnonzero(WordScorer(self.code).of_words(self.all_words) > 0)

    @cached_property
    def messages(self) -> Bits:
        """All of u in the clean words, (words, length), less that of the coset."""
        return self._decided(self.bit_channels)[self.clean.repeat(self.code.segments)]

    def _decided(self, bit_channels: Floats) -> Bits:
        return ((bit_channels > 0) & self.info_set[:, None]).T.astype(np.uint8)

    @cached_property
    def varying(self) -> Flags:
        """The positions that are not the same in all clean words."""
        return (self.messages != self.messages[:1]).any(axis=0)

    @property
    def changing(self) -> Flags:
        """The information positions, without those that are the same in all of many clean words."""
        return self.info_set if len(self.messages) < SPARE_WORDS else self.varying

    @cached_property
    def comes_twice(self) -> bool:
        """Whether the payload changes only after every other word. Short words are too noisy to
        be told for copies before they are decoded."""
        decoded = self.code.decode(self.all_words[: 8 * _PAIRED_WORDS])
        changes = (decoded[1:] != decoded[:-1]).any(axis=1)
        changes = np.pad(changes, (0, -len(changes) % _PAIRED_WORDS))
        counts = changes.reshape(-1, _PAIRED_WORDS // 2, 2).sum(axis=1)
        within, between = np.sort(counts, axis=1).sum(axis=0)
        return bool(between > _CHANGING_PAIRS * len(decoded) / 2 and within < between / 2)

    @cached_property
    def free_bits(self) -> list[Bits]:
        """In either form, the clean words' bits that the payload model cannot predict."""
        return self._free_in(self.messages)

    def _free_in(self, messages: Bits) -> list[Bits]:
        return [bits[:, free] for bits, free in zip(self._forms(messages), self._free, strict=True)]

    def _forms(self, messages: Bits) -> list[Bits]:
        return [each[:, self.info_set] for each in (messages, transform(messages))]

    @cached_property
    def _free(self) -> list[Flags]:
        return [predictability(bits) == 0 for bits in self._forms(self.messages)]

    @cached_property
    def dependence(self) -> Dependence:
        """Among the free bits of each word."""
        return min(map(_dependence, self.free_bits), key=lambda each: each.log_odds)

    def dependence_in_pairs(self) -> float:
        """The log odds of one among the free bits of two neighbours, however words are paired."""
        if self.code.segments > 1:
            return 0.0
        # A small code's words all come again, so here it is the pairs that must differ.
        has_copies = len(self.words) < len(self.all_words)
        bit_channels = self.trace(self.all_words) if has_copies else self.bit_channels
        clean, messages = self._clean_in(bit_channels), self._decided(bit_channels)
        places, free = self.winner.placement.places[: len(clean)], self._free_in(messages)
        differs = (messages[1:] != messages[:-1]).any(axis=1)
        firsts = np.flatnonzero((np.diff(places) == 1) & clean[1:] & clean[:-1] & differs)
        odds = []
        for parity in 0, 1:
            chosen = firsts[places[firsts] % 2 == parity].tolist()
            at = np.array(list({messages[i : i + 2].tobytes(): i for i in chosen}.values()), int)
            pairs = [(bits[at], bits[at + 1]) for bits in free]
            odds += [min(_dependence(np.hstack(each)).log_odds for each in pairs)]
            odds += [_equal_bits(*pairs[0])]
        return max(odds)


def _equal_bits(first: Bits, second: Bits) -> float:
    """The log odds that bits of two words are tied one to one, as those of a word's halves are.
    That takes far fewer words to show than the rank does."""
    if len(first) < SPARE_WORDS / 2:
        return 0.0
    tied = np.count_nonzero(np.ptp(first, axis=0) > np.ptp(first ^ second, axis=0))
    beyond = tied - min(_COUNTER_BITS, first.shape[1] / 2)
    return beyond * ((len(first) - 1) * math.log(2) - math.log(first.shape[1] + 1))


def _dependence(bits: Bits) -> Dependence:
    free = bits[:, bits.any(axis=0) | (len(bits) < SPARE_WORDS)]
    most = free.shape[1] + 4 * SPARE_WORDS
    distinct = list({row.tobytes(): at for at, row in enumerate(free[: 2 * most])}.values())
    rows = free[distinct[:most]]
    spanned = rank(rows ^ rows[0]) if rows.size else 0
    tied, spare = free.shape[1] - spanned, max(0, len(rows) - 1 - spanned)
    # Random bits of shape (m, n) have a rank as low as r once in 2^((m - r)(n - r)).
    odds = max(tied * spare * math.log(2), _parity_bias(free))
    return Dependence(max(tied, 1), odds, len(free) > free.shape[1] + SPARE_WORDS)


def _parity_bias(bits: Bits) -> float:
    """The log odds that some sum of these few bits is biased. One wrong word would hide that from
    the rank, and so would repeats of the few messages that there are."""
    if not 0 < bits.shape[1] <= _FEW_BITS or not len(bits):
        return 0.0
    counts = np.bincount(bits @ (1 << np.arange(bits.shape[1])), minlength=1 << bits.shape[1])
    sums = butterflies(counts, lambda first, second: (first + second, first - second))[1:]
    return float(np.max(sums**2)) / len(bits) / 2 - math.log(len(sums))
