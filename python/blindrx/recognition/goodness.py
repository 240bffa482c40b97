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
from .alignment import FULL_TRUST
from .contest import frozen_evidence
from .crcs import rank
from .framing import Flags, butterflies, transform
from .hypothesis import Hypothesis, tracker_for
from .markers import SHORTEST_SYNC, frame_heads
from .payload_model import merge_repeats, predictability
from .result import NO_CODE, POOR_FIT, TOO_LITTLE
from .scene import Scene
from .soft import Floats, beliefs, capacity
from .word_score import trace, varying_positions

# The prior of each misfit, in nats. A true code then meets one by chance once in a million.
_RARE = 14.0
_TESTED_WORDS, _FEW_BITS = 2048, 12
# A search of a signal with other structure often finds some fit of a few tens of nats. At the
# manual's SNRs the short codes have 80 and more. The odds of the former are even at 45 nats and 1%
# at 65. The best of many parts of a scene needs twice as much.
_FAINT_PRIOR, _FAINT_NATS = 10.0, 4.5


class Misfit(NamedTuple):
    log_odds: float
    verdict: str
    reason: str


@dataclass
class Residuals:
    """The winner's words, and what decoding them leaves."""

    scene: Scene
    winner: Hypothesis

    def __post_init__(self) -> None:
        self.code, self.name = self.winner.code, self.winner.name
        self.blind = not self.scene.space.aligned or len(self.scene.space.lengths) > 1
        self.pattern = varying_positions(self.code)
        self.checks = self.code.sent_bits - self.code.segments * int(self.pattern.sum())
        self.all_words = self.winner.placement.words(self.scene, slice(_TESTED_WORDS))
        self.firsts = merge_repeats(self.all_words, self.winner.scale)[1]
        self.words = self.all_words[self.firsts]
        self.leaves = self.trace(self.words)
        self.evidence = self.evidence_in(self.leaves)

    def trace(self, words: Floats) -> Floats:
        return trace(self.code, words, self.winner.scale, FULL_TRUST)

    def evidence_in(self, leaves: Floats) -> float:
        return float(frozen_evidence(leaves[~self.pattern]).sum(dtype=float))

    @cached_property
    def clean(self) -> Flags:
        """The words whose every decision is right with a chance above 0.9."""
        sure = np.abs(self.leaves[self.pattern]).min(axis=0) > 0.8
        sure &= np.abs(self.leaves[self.pattern][-1]) > 0.96
        return sure.reshape(len(self.words), -1).all(axis=1)

    @cached_property
    def messages(self) -> Bits:
        """All of u in the clean words, (words, length), less that of the coset."""
        decided = (self.leaves > 0) & self.pattern[:, None]
        return decided.T[self.clean.repeat(self.code.segments)].astype(np.uint8)

    @cached_property
    def dependence(self) -> tuple[int, float, bool]:
        """How many information bits follow from others, beyond those that the payload model
        predicts; the log odds of that; and whether the words are enough to show a single one."""
        found = []
        for bits in self.messages, transform(self.messages.T).T:
            free = bits[:, self.pattern][:, predictability(bits[:, self.pattern]) == 0]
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


def misfit(scene: Scene, winner: Hypothesis) -> Misfit:
    """The log odds that the winner is wrong, and the likeliest way."""
    left = Residuals(scene, winner)
    terms = [*_of_crc(left), *_of_structure(left), *_of_word_end(left)]
    # A CRC that holds in a designed code leaves nothing to explain: the payload may be anything.
    if not (winner.code.crc and winner.standard and left.checks > 4):
        terms += [*_of_checks(left), *_of_other_signals(left), *_of_odd_set(left)]
    if not winner.code.crc:
        terms += [*_of_payload(left), *_of_what_cannot_be_tested(left)]
    odds = attrgetter("log_odds")
    worst = max(terms, key=odds, default=Misfit(-math.inf, POOR_FIT, ""))
    total = float(np.logaddexp.reduce([-math.inf, *map(odds, terms)]))
    # The plainest true statement comes first: that there is no code at all.
    plain = [each for each in terms if each.log_odds > 0 and each.verdict == NO_CODE]
    return max(plain, key=odds, default=worst)._replace(log_odds=total)


def _of_crc(left: Residuals) -> Iterator[Misfit]:
    """With one position too few or too many, a CRC holds in half of the words."""
    if left.code.crc and left.clean.any():
        placement = left.winner.placement
        tracker = tracker_for(left.scene, left.code, placement)
        tested = slice(_TESTED_WORDS)
        fits = tracker.at(placement.starts[tested], placement.readings[tested]).fits
        passed = fits[left.firsts][left.clean]
        # Against a failure in one clean word of twenty.
        odds = np.sum(~passed) * math.log(0.5 / 0.05) + passed.sum() * math.log(0.5 / 0.95)
        yield Misfit(
            float(odds) - _RARE / 2,
            POOR_FIT,
            f"{left.code.crc} holds in only {passed.sum()} of {len(passed)} clean words of the "
            f"{left.name} code, so a position or the framing is wrong",
        )


def _of_structure(left: Residuals) -> Iterator[Misfit]:
    """Sets that describe something simpler than a polar code, whatever the words."""
    if left.checks <= 1:
        yield Misfit(
            math.inf,
            NO_CODE,
            f"the bits meet at most one parity check in {left.code.sent_bits}, as do most codes, "
            "and data with only a CRC",
        )
    stages, odd = left.code.length.bit_length() - 1, not left.winner.standard
    cube, copies, side_by_side = left.pattern.reshape((2,) * stages), 1, 1
    for digit in reversed(range(stages)):
        low, high = np.moveaxis(cube, digit, 0)
        if not low.any():
            cube, copies = high, 2 * copies
        elif np.array_equal(low, high):
            cube, side_by_side = high, 2 * side_by_side
    if copies > 1 and cube.all():
        yield Misfit(math.inf, NO_CODE, f"each bit is repeated or spread over {copies} chips")
    elif copies * side_by_side > 1 and odd and left.code.sent_bits == left.code.length:
        how = (
            f"{side_by_side} are interleaved"
            if side_by_side > 1
            else f"each is sent {copies} times"
        )
        inner = f"({cube.size}, {cube.sum()})"
        yield Misfit(math.inf, POOR_FIT, f"the words are those of a {inner} code, but {how}")


def _of_word_end(left: Residuals) -> Iterator[Misfit]:
    """A word that lacks a few bits is made whole by those of the next word, or of a marker."""
    if np.mean(np.diff(left.winner.placement.starts) < left.code.sent_bits) > 0.25:
        yield Misfit(
            math.inf, POOR_FIT, f"the {left.name} words overlap, so not all their bits are sent"
        )
    framing, last = left.winner.placement.framing, left.messages[:, left.code.info_positions[-1]]
    if (
        len(last)
        and (left.code.crc or framing.period != framing.length)
        and last.min() == last.max()
    ):
        yield Misfit(
            (len(np.unique(left.messages, axis=0)) - 1) * math.log(2) - _RARE,
            POOR_FIT,
            f"the last bits of the {left.name} words never change, and may belong to a marker",
        )


def _of_checks(left: Residuals) -> Iterator[Misfit]:
    """Checks that fail more often than the soft bits allow: in some words, or at some positions."""
    trusted = np.exp(
        np.minimum(frozen_evidence(left.leaves[~left.pattern]).sum(axis=0, dtype=float), 30)
    )
    ratios = np.maximum(trusted - (1 - FULL_TRUST), 0) / FULL_TRUST
    shares = np.geomspace(0.01, 0.99, 40)
    likelihood = np.log(shares[:, None] + (1 - shares[:, None]) * ratios).sum(axis=1)
    # Up to a tenth of the words may be lost to fades, slips and interference.
    yield Misfit(
        float(likelihood[shares > 0.1].max() - likelihood[shares <= 0.1].max()) - _RARE / 2,
        POOR_FIT,
        f"about {shares[likelihood.argmax()]:.0%} of the words are not in the {left.name} code",
    )
    # A frozen bit agrees with its belief t as often as t says: the mean of t is that of t^2. A
    # quarter less is allowed, for a scale that is too high.
    agreement = -left.leaves[~left.pattern]
    squares = agreement**2
    spread = np.sqrt((squares * (1 - squares)).sum(axis=1) + 4)
    sigmas = np.max((0.75 * squares.sum(axis=1) - agreement.sum(axis=1)) / spread, initial=0)
    yield Misfit(
        float(sigmas) ** 2 / 2 - _RARE,
        POOR_FIT,
        f"some checks of the {left.name} code hold in too few words",
    )


def _of_other_signals(left: Residuals) -> Iterator[Misfit]:
    """Models without a polar code that explain most of the same evidence."""
    length, rows = left.code.sent_bits, beliefs(left.words, left.winner.scale)
    if length > 16 or not left.scene.space.aligned:
        bias = np.clip(rows.sum(axis=0) / (np.sum(rows**2, axis=0) + 1e-9), -0.999, 0.999)
        gains = np.log1p(bias * rows).sum(axis=0) - math.log(len(rows)) / 2 - 2
        yield Misfit(
            float(np.maximum(gains, 0).sum()) - 0.7 * left.evidence,
            NO_CODE,
            f"some bits of every {length} are biased or constant, but few are parity bits",
        )
    # A convolutional code fits as well from the middle of a word. A designed polar code keeps much
    # of its evidence half a word on, but no code keeps half of it at an odd distance.
    stream, shares = left.words.ravel(), {length // 3 | 1: 0.5}
    if not left.winner.standard:
        shares[length // 2] = 0.92
    for shift, share in shares.items() if len(left.words) > 1 else ():
        shifted = left.trace(stream[shift : shift - length].reshape(-1, length))
        yield Misfit(
            left.evidence_in(shifted) - share * left.evidence,
            NO_CODE,
            f"the bits meet parity checks, but have no words of {length}: they may be of a "
            "convolutional or another kind of code",
        )


def _of_odd_set(left: Residuals) -> Iterator[Misfit]:
    """Permuted or interleaved words keep some checks, which make a set that nobody would design.

    Such a set must be shown to be all there is: by a CRC, or by words enough for the test of rank.
    With the size free as well, almost any structure is some rate-matched code's.
    """
    code = left.code
    if left.winner.standard:
        return
    nearest = priors.of_matching(code.rate_matching).catalogue.nearest(left.pattern)
    if np.sum(nearest != left.pattern) <= max(2, code.info_bits / 16):
        return
    reason = f"the {left.name} code has a set that nobody would design"
    if code.sent_bits != code.length:
        yield Misfit(math.inf, POOR_FIT, f"{reason}, with the rate matching {code.rate_matching}")
    elif left.blind and not (code.crc or left.dependence[2]):
        yield Misfit(
            math.inf, TOO_LITTLE, f"{reason}, and too few clean words to rule out another kind"
        )


def _of_payload(left: Residuals) -> Iterator[Misfit]:
    """Dependencies among the information bits: within a word, or from word to word."""
    tied, odds, _ = left.dependence
    yield Misfit(
        odds - _RARE,
        POOR_FIT,
        f"{tied} information bits of the {left.name} code follow from the others, and by no CRC",
    )
    # After a slip or a change of code, a larger code holds the words from both sides of it. Its
    # weakest bits are then frozen for a while, and random otherwise, which no field is.
    for leaves in left.leaves[left.pattern][:4]:
        sums = np.r_[0, np.cumsum(frozen_evidence(leaves), dtype=float)]
        last = int(np.argmax(sums - np.minimum.accumulate(sums)))
        first = int(sums[: last + 1].argmin())
        others = np.delete(leaves, slice(first, last)) > 0
        if len(others) > 8 and np.mean(others[1:] != others[:-1]) > 0.3:
            yield Misfit(
                sums[last] - sums[first] - math.log(len(leaves)) - _RARE,
                POOR_FIT,
                f"the weakest bits of the {left.name} code are frozen in part of the input: look "
                "for a slip or a change of code",
            )
    saved = float(predictability(left.messages[:, left.pattern]).sum()) / math.log(2)
    if saved > left.checks:
        yield Misfit(
            math.inf,
            TOO_LITTLE,
            f"the {left.name} code explains less than the predictable bits in it do, and no CRC "
            "tells which are payload",
        )
    if len(left.words) < 32 or left.scene.space.pinned:
        return
    # Pieces of a longer word differ in which of their weakest bits are frozen, or tied to those of
    # the next pieces, and they come round in turn.
    weakest = np.zeros((min(4, left.code.info_bits), len(left.all_words)), np.float32)
    weakest[:, left.firsts] = left.leaves[left.pattern][:4, :: left.code.segments]
    weakest *= (predictability((weakest.T > 0)[left.firsts]) < math.log(2) / 2)[:, None]
    pairs = [weakest[:, lag:] * weakest[:, :-lag] for lag in (1, 2, 4)]
    fours = [pairs[0][:, lag:] * pairs[0][:, :-lag] for lag in (2, 4)]
    yield Misfit(
        max(_periodicity(each.sum(axis=0)) for each in (weakest, *pairs, *fours)) - _RARE,
        POOR_FIT,
        f"the {left.name} words follow a longer rhythm, and may be pieces of another code's",
    )


def _periodicity(series: Floats) -> float:
    """The log-likelihood ratio of the strongest line, less the log of the number of lines."""
    centred = series - series.mean()
    power = np.abs(np.fft.rfft(centred, 4 * len(series))) ** 2 / (np.sum(centred**2) + 1e-20)
    return float(power.max()) - math.log(len(series))


def _of_what_cannot_be_tested(left: Residuals) -> Iterator[Misfit]:
    """Where the words are too few or too noisy to show a misfit, its prior stands."""
    name, code, winner, space = left.name, left.code, left.winner, left.scene.space
    if not left.dependence[2]:
        # Other codes meet a few of a polar code's checks far more often than many of them.
        unusual = left.checks * (1.5 if winner.standard else 1) - max(4, code.sent_bits / 24)
        yield Misfit(
            -2 * unusual, TOO_LITTLE, f"the {name} code has so few checks that others meet them"
        )
    varying = np.count_nonzero(predictability(left.messages[:, left.pattern]) < math.log(2) / 2)
    if (
        len(left.all_words) > 2 * len(left.words)
        and len(left.words) < min(2**code.info_bits / 2, 20)
    ) or (len(left.messages) > 20 and varying < min(code.info_bits, math.log2(code.length) + 2)):
        yield Misfit(
            math.inf,
            TOO_LITTLE,
            "the same few words recur, as a spreading code's do, and do not show what is frozen",
        )
    yield from _of_faintness(left)
    starts, framing = winner.placement.starts, winner.placement.framing
    heads = frame_heads(starts, framing.length)
    unknown = np.diff(starts)[heads - 1] - framing.length - len(framing.sync)
    if not (space.period or space.sync) and np.count_nonzero(unknown >= SHORTEST_SYNC) > 3:
        # The samples that follow the last word of each frame.
        ends = starts[heads - 1][unknown >= SHORTEST_SYNC] + framing.length
        following = left.scene.whole.soft[ends[:, None] + np.arange(SHORTEST_SYNC)]
        before = left.scene.whole.soft[starts[heads, None] - framing.lead_in - 1 - np.arange(4)]
        loud = (
            max(np.abs(following).mean(), np.abs(before).mean()) > 0.8 * np.abs(left.words).mean()
        )
        if loud and (framing.period or not framing.sync):
            yield Misfit(
                math.inf,
                TOO_LITTLE,
                f"the samples between the {name} words may belong to them, and no CRC tells; if "
                "they do not, give the period",
            )


def _of_faintness(left: Residuals) -> Iterator[Misfit]:
    """Pieces of other codes show faintly, at any SNR, and as sets that nobody would design."""
    code, blind = left.code, left.blind
    share = left.evidence / (len(left.words) * max(left.checks, 1) * math.log(2))
    reason = f"a code near {left.name} shows too faintly to tell it from a piece of another code"
    if not left.winner.standard and share < (0.3 if blind else 0.02):
        yield Misfit(math.inf, TOO_LITTLE, reason)
    if code.sent_bits != code.length and left.checks < 8:
        yield Misfit(
            math.inf, TOO_LITTLE, f"the {left.name} code has so few checks that others meet them"
        )
    if blind:
        whole = len(left.winner.placement.starts) * code.sent_bits > left.scene.size / 2
        yield Misfit(
            _FAINT_PRIOR - left.evidence / _FAINT_NATS / (1 if whole else 2), TOO_LITTLE, reason
        )
    carried = capacity(beliefs(left.words[:512], left.winner.scale)).mean() / math.log(2)
    if blind and code.info_bits / code.sent_bits > 1.2 * carried + 0.02 and left.evidence < 300:
        yield Misfit(math.inf, TOO_LITTLE, reason)
