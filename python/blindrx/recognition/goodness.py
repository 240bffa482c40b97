"""The goodness-of-fit test: is there something in the words that the winner does not explain?

Evidence shows that bits are not random, but not that a polar code made them. Biased bits, other
codes and pieces of longer words all meet some of a polar code's checks. So the winner is set
against the ways in which it could be wrong. Each gives its log odds, prior included, from what is
left once the words are decoded. Their sum refutes the winner if it is above 0, and otherwise
lowers the confidence. No term depends on another.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..phy.polar import Bits
from . import priors
from .alignment import FIT_INLIER_PROB
from .crcs import rank
from .framing import Flags, butterflies, transform
from .hypothesis import Hypothesis, tracker_for
from .markers import SHORTEST_SYNC, frame_heads
from .payload_model import merge_repeats, predictability
from .result import NO_CODE, POOR_FIT, TOO_LITTLE
from .set_search import frozen_evidence
from .soft import Floats, capacity, soft_bits
from .window import Window
from .word_score import trace, varying_positions

# The prior of each misfit, in nats. A true code then meets one by chance once in a million.
_RARE = 14.0
_TESTED_WORDS, _FEW_BITS = 2048, 12
# A search of a signal with other structure often finds some fit of a few tens of nats. At the
# manual's SNRs the short codes have 80 and more. The odds of the former are even at 45 nats and 1%
# at 65. The best of many parts of a window needs twice as much.
_FAINT_PRIOR, _FAINT_NATS = 10.0, 4.5


class Misfit(NamedTuple):
    log_odds: float
    verdict: str
    reason: str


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
        self.all_words = self.winner.placement.words(self.window, slice(_TESTED_WORDS))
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
        sure = np.abs(self.bit_channels[self.info_set]).min(axis=0) > 0.8
        sure &= np.abs(self.bit_channels[self.info_set][-1]) > 0.96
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
            free = free[:, free.any(axis=0) | (len(free) < 20)]
            rows = np.unique(free[: 2 * free.shape[1] + 80], axis=0)[: free.shape[1] + 80]
            spanned = rank(rows ^ rows[0]) if rows.size else 0
            tied, spare = free.shape[1] - spanned, max(0, len(rows) - 1 - spanned)
            # Random bits of shape (m, n) have a rank as low as r once in 2^((m - r)(n - r)).
            enough = len(free) > free.shape[1] + 20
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


def goodness_of_fit(window: Window, winner: Hypothesis) -> Misfit:
    """The log odds that the winner is wrong, and the likeliest way."""
    residuals = Residuals(window, winner)
    terms = [*_of_crc(residuals), *_of_structure(residuals), *_of_word_end(residuals)]
    # A CRC that holds in a designed code leaves nothing to explain: the payload may be anything.
    if not (winner.code.crc and winner.standard and residuals.checks > 4):
        terms += [*_of_checks(residuals), *_of_other_signals(residuals), *_of_odd_set(residuals)]
    if not winner.code.crc:
        terms += [*_of_payload(residuals), *_of_what_cannot_be_tested(residuals)]
    odds = attrgetter("log_odds")
    worst = max(terms, key=odds, default=Misfit(-math.inf, POOR_FIT, ""))
    total = float(np.logaddexp.reduce([-math.inf, *map(odds, terms)]))
    # The plainest true statement comes first: that there is no code at all.
    plain = [each for each in terms if each.log_odds > 0 and each.verdict == NO_CODE]
    return max(plain, key=odds, default=worst)._replace(log_odds=total)


def _of_crc(residuals: Residuals) -> Iterator[Misfit]:
    """With one position too few or too many, a CRC holds in half of the words."""
    if residuals.code.crc and residuals.clean.any():
        placement = residuals.winner.placement
        tracker = tracker_for(residuals.window, residuals.code, placement)
        tested = slice(_TESTED_WORDS)
        fits = tracker.at(placement.starts[tested], placement.readings[tested]).fits
        passed = fits[residuals.firsts][residuals.clean]
        # Against a failure in one clean word of twenty.
        odds = np.sum(~passed) * math.log(0.5 / 0.05) + passed.sum() * math.log(0.5 / 0.95)
        yield Misfit(
            float(odds) - _RARE / 2,
            POOR_FIT,
            f"{residuals.code.crc} holds in only {passed.sum()} of {len(passed)} clean words of the "
            f"{residuals.name} code, so a position or the framing is wrong",
        )


def _of_structure(residuals: Residuals) -> Iterator[Misfit]:
    """Sets that describe something simpler than a polar code, whatever the words."""
    if residuals.checks <= 1:
        yield Misfit(
            math.inf,
            NO_CODE,
            f"the bits meet at most one parity check in {residuals.code.sent_bits}, as do most codes, "
            "and data with only a CRC",
        )
    stages, odd = residuals.code.length.bit_length() - 1, not residuals.winner.standard
    cube, copies, side_by_side = residuals.info_set.reshape((2,) * stages), 1, 1
    for digit in reversed(range(stages)):
        low, high = np.moveaxis(cube, digit, 0)
        if not low.any():
            cube, copies = high, 2 * copies
        elif np.array_equal(low, high):
            cube, side_by_side = high, 2 * side_by_side
    if copies > 1 and cube.all():
        yield Misfit(math.inf, NO_CODE, f"each bit is repeated or spread over {copies} chips")
    elif copies * side_by_side > 1 and odd and residuals.code.sent_bits == residuals.code.length:
        how = (
            f"{side_by_side} are interleaved"
            if side_by_side > 1
            else f"each is sent {copies} times"
        )
        inner = f"({cube.size}, {cube.sum()})"
        yield Misfit(math.inf, POOR_FIT, f"the words are those of a {inner} code, but {how}")


def _of_word_end(residuals: Residuals) -> Iterator[Misfit]:
    """A word that lacks a few bits is made whole by those of the next word, or of a marker."""
    if np.mean(np.diff(residuals.winner.placement.starts) < residuals.code.sent_bits) > 0.25:
        yield Misfit(
            math.inf,
            POOR_FIT,
            f"the {residuals.name} words overlap, so not all their bits are sent",
        )
    framing, last = (
        residuals.winner.placement.framing,
        residuals.messages[:, residuals.code.info_positions[-1]],
    )
    if (
        len(last)
        and (residuals.code.crc or framing.period != framing.length)
        and last.min() == last.max()
    ):
        yield Misfit(
            (len(np.unique(residuals.messages, axis=0)) - 1) * math.log(2) - _RARE,
            POOR_FIT,
            f"the last bits of the {residuals.name} words never change, and may belong to a marker",
        )


def _of_checks(residuals: Residuals) -> Iterator[Misfit]:
    """Checks that fail more often than the soft bits allow: in some words, or at some positions."""
    mixtures = np.exp(
        np.minimum(
            frozen_evidence(residuals.bit_channels[~residuals.info_set]).sum(axis=0, dtype=float),
            30,
        )
    )
    ratios = np.maximum(mixtures - (1 - FIT_INLIER_PROB), 0) / FIT_INLIER_PROB
    shares = np.geomspace(0.01, 0.99, 40)
    likelihood = np.log(shares[:, None] + (1 - shares[:, None]) * ratios).sum(axis=1)
    # Up to a tenth of the words may be lost to fades, slips and interference.
    yield Misfit(
        float(likelihood[shares > 0.1].max() - likelihood[shares <= 0.1].max()) - _RARE / 2,
        POOR_FIT,
        f"about {shares[likelihood.argmax()]:.0%} of the words are not in the {residuals.name} code",
    )
    # A frozen bit agrees with its soft bit t as often as t says: the mean of t is that of t^2. A
    # quarter less is allowed, for a scale that is too high.
    agreement = -residuals.bit_channels[~residuals.info_set]
    squares = agreement**2
    spread = np.sqrt((squares * (1 - squares)).sum(axis=1) + 4)
    sigmas = np.max((0.75 * squares.sum(axis=1) - agreement.sum(axis=1)) / spread, initial=0)
    yield Misfit(
        float(sigmas) ** 2 / 2 - _RARE,
        POOR_FIT,
        f"some checks of the {residuals.name} code hold in too few words",
    )


def _of_other_signals(residuals: Residuals) -> Iterator[Misfit]:
    """Models without a polar code that explain most of the same evidence."""
    length, rows = residuals.code.sent_bits, soft_bits(residuals.words, residuals.winner.scale)
    if length > 16 or not residuals.window.space.aligned:
        bias = np.clip(rows.sum(axis=0) / (np.sum(rows**2, axis=0) + 1e-9), -0.999, 0.999)
        gains = np.log1p(bias * rows).sum(axis=0) - math.log(len(rows)) / 2 - 2
        yield Misfit(
            float(np.maximum(gains, 0).sum()) - 0.7 * residuals.evidence,
            NO_CODE,
            f"some bits of every {length} are biased or constant, but few are parity bits",
        )
    # A convolutional code fits as well from the middle of a word. A designed polar code keeps much
    # of its evidence half a word on, but no code keeps half of it at an odd distance.
    stream, shares = residuals.words.ravel(), {length // 3 | 1: 0.5}
    if not residuals.winner.standard:
        shares[length // 2] = 0.92
    for shift, share in shares.items() if len(residuals.words) > 1 else ():
        shifted = residuals.trace(stream[shift : shift - length].reshape(-1, length))
        yield Misfit(
            residuals.evidence_in(shifted) - share * residuals.evidence,
            NO_CODE,
            f"the bits meet parity checks, but have no words of {length}: they may be of a "
            "convolutional or another kind of code",
        )


def _of_odd_set(residuals: Residuals) -> Iterator[Misfit]:
    """Permuted or interleaved words keep some checks, which make a set that nobody would design.

    Such a set must be shown to be all there is: by a CRC, or by words enough for the test of rank.
    With the size free as well, almost any structure is some rate-matched code's.
    """
    code = residuals.code
    if residuals.winner.standard:
        return
    nearest = priors.of_matching(code.rate_matching).catalogue.nearest(residuals.info_set)
    if np.sum(nearest != residuals.info_set) <= max(2, code.info_bits / 16):
        return
    reason = f"the {residuals.name} code has a set that nobody would design"
    if code.sent_bits != code.length:
        yield Misfit(math.inf, POOR_FIT, f"{reason}, with the rate matching {code.rate_matching}")
    elif residuals.blind and not (code.crc or residuals.dependence[2]):
        yield Misfit(
            math.inf, TOO_LITTLE, f"{reason}, and too few clean words to rule out another kind"
        )


def _of_payload(residuals: Residuals) -> Iterator[Misfit]:
    """Dependencies among the information bits: within a word, or from word to word."""
    tied, odds, _ = residuals.dependence
    yield Misfit(
        odds - _RARE,
        POOR_FIT,
        f"{tied} information bits of the {residuals.name} code follow from the others, and by no CRC",
    )
    # After a slip or a change of code, a larger code holds the words from both sides of it. Its
    # weakest bits are then frozen for a while, and random otherwise, which no field is.
    for bit_channels in residuals.bit_channels[residuals.info_set][:4]:
        sums = np.r_[0, np.cumsum(frozen_evidence(bit_channels), dtype=float)]
        last = int(np.argmax(sums - np.minimum.accumulate(sums)))
        first = int(sums[: last + 1].argmin())
        others = np.delete(bit_channels, slice(first, last)) > 0
        if len(others) > 8 and np.mean(others[1:] != others[:-1]) > 0.3:
            yield Misfit(
                sums[last] - sums[first] - math.log(len(bit_channels)) - _RARE,
                POOR_FIT,
                f"the weakest bits of the {residuals.name} code are frozen in part of the input: look "
                "for a slip or a change of code",
            )
    saved = float(predictability(residuals.messages[:, residuals.info_set]).sum()) / math.log(2)
    if saved > residuals.checks:
        yield Misfit(
            math.inf,
            TOO_LITTLE,
            f"the {residuals.name} code explains less than the predictable bits in it do, and no CRC "
            "tells which are payload",
        )
    if len(residuals.words) < 32 or residuals.window.space.pinned:
        return
    # Pieces of a longer word differ in which of their weakest bits are frozen, or tied to those of
    # the next pieces, and they come round in turn.
    weakest = np.zeros((min(4, residuals.code.info_bits), len(residuals.all_words)), np.float32)
    weakest[:, residuals.firsts] = residuals.bit_channels[residuals.info_set][
        :4, :: residuals.code.segments
    ]
    weakest *= (predictability((weakest.T > 0)[residuals.firsts]) < math.log(2) / 2)[:, None]
    pairs = [weakest[:, lag:] * weakest[:, :-lag] for lag in (1, 2, 4)]
    fours = [pairs[0][:, lag:] * pairs[0][:, :-lag] for lag in (2, 4)]
    yield Misfit(
        max(_periodicity(each.sum(axis=0)) for each in (weakest, *pairs, *fours)) - _RARE,
        POOR_FIT,
        f"the {residuals.name} words follow a longer rhythm, and may be pieces of another code's",
    )


def _periodicity(series: Floats) -> float:
    """The log-likelihood ratio of the strongest line, less the log of the number of lines."""
    centred = series - series.mean()
    power = np.abs(np.fft.rfft(centred, 4 * len(series))) ** 2 / (np.sum(centred**2) + 1e-20)
    return float(power.max()) - math.log(len(series))


def _of_what_cannot_be_tested(residuals: Residuals) -> Iterator[Misfit]:
    """Where the words are too few or too noisy to show a misfit, its prior stands."""
    name, code, winner, space = (
        residuals.name,
        residuals.code,
        residuals.winner,
        residuals.window.space,
    )
    if not residuals.dependence[2]:
        # Other codes meet a few of a polar code's checks far more often than many of them.
        unusual = residuals.checks * (1.5 if winner.standard else 1) - max(4, code.sent_bits / 24)
        yield Misfit(
            -2 * unusual, TOO_LITTLE, f"the {name} code has so few checks that others meet them"
        )
    varying = np.count_nonzero(
        predictability(residuals.messages[:, residuals.info_set]) < math.log(2) / 2
    )
    if (
        len(residuals.all_words) > 2 * len(residuals.words)
        and len(residuals.words) < min(2**code.info_bits / 2, 20)
    ) or (
        len(residuals.messages) > 20 and varying < min(code.info_bits, math.log2(code.length) + 2)
    ):
        yield Misfit(
            math.inf,
            TOO_LITTLE,
            "the same few words recur, as a spreading code's do, and do not show what is frozen",
        )
    yield from _of_faintness(residuals)
    starts, framing = winner.placement.starts, winner.placement.framing
    heads = frame_heads(starts, framing.length)
    unknown = np.diff(starts)[heads - 1] - framing.length - len(framing.sync)
    if not (space.period or space.sync) and np.count_nonzero(unknown >= SHORTEST_SYNC) > 3:
        # The samples that follow the last word of each frame.
        ends = starts[heads - 1][unknown >= SHORTEST_SYNC] + framing.length
        following = residuals.window.whole.soft[ends[:, None] + np.arange(SHORTEST_SYNC)]
        before = residuals.window.whole.soft[
            starts[heads, None] - framing.lead_in - 1 - np.arange(4)
        ]
        loud = (
            max(np.abs(following).mean(), np.abs(before).mean())
            > 0.8 * np.abs(residuals.words).mean()
        )
        if loud and (framing.period or not framing.sync):
            yield Misfit(
                math.inf,
                TOO_LITTLE,
                f"the samples between the {name} words may belong to them, and no CRC tells; if "
                "they do not, give the period",
            )


def _of_faintness(residuals: Residuals) -> Iterator[Misfit]:
    """Pieces of other codes show faintly, at any SNR, and as sets that nobody would design."""
    code, blind = residuals.code, residuals.blind
    share = residuals.evidence / (len(residuals.words) * max(residuals.checks, 1) * math.log(2))
    reason = (
        f"a code near {residuals.name} shows too faintly to tell it from a piece of another code"
    )
    if not residuals.winner.standard and share < (0.3 if blind else 0.02):
        yield Misfit(math.inf, TOO_LITTLE, reason)
    if code.sent_bits != code.length and residuals.checks < 8:
        yield Misfit(
            math.inf,
            TOO_LITTLE,
            f"the {residuals.name} code has so few checks that others meet them",
        )
    if blind:
        whole = len(residuals.winner.placement.starts) * code.sent_bits > residuals.window.size / 2
        yield Misfit(
            _FAINT_PRIOR - residuals.evidence / _FAINT_NATS / (1 if whole else 2),
            TOO_LITTLE,
            reason,
        )
    carried = capacity(soft_bits(residuals.words[:512], residuals.winner.scale)).mean() / math.log(
        2
    )
    if (
        blind
        and code.info_bits / code.sent_bits > 1.2 * carried + 0.02
        and residuals.evidence < 300
    ):
        yield Misfit(math.inf, TOO_LITTLE, reason)
