"""The goodness-of-fit test: is there something in the words that the winner does not explain?

Evidence shows that bits are not random, but not that a polar code made them. Biased bits, other
codes and pieces of longer words all meet some of a polar code's checks. So the winner is set
against the ways in which it could be wrong. Each gives its log odds, prior included, from what is
left once the words are decoded. Their sum refutes the winner if it is above 0, and otherwise
lowers the confidence. No term depends on another.
"""

import math
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from . import priors
from .alignment import FIT_INLIER_PROB
from .hypothesis import Hypothesis, tracker_for
from .markers import SHORTEST_SYNC
from .payload_model import predictability
from .residuals import TESTED_WORDS, Residuals
from .result import NO_CODE, POOR_FIT, TOO_LITTLE
from .set_search import frozen_evidence
from .soft import Floats, antipodal, capacity, soft_bits
from .window import Window
from .word_score import without_crc

# The prior of each misfit, in nats. A true code then meets one by chance once in a million.
_RARE = 14.0
# A search of a signal with other structure often finds some fit of a few tens of nats. At the
# manual's SNRs the short codes have 80 and more. The odds of the former are even at 45 nats and 1%
# at 65. The best of many parts of a window needs twice as much.
_FAINT_PRIOR, _FAINT_NATS = 10.0, 4.5
# The first information positions, which a code of lower rate would freeze.
_WEAKEST = 4
# A rhythm is sought in this range of words, by every sum over up to so many neighbours.
_RHYTHM_WORDS, _RHYTHM_SPAN = (12, 1024), 8
# Above this length a window holds too few words for a few bits to show a rhythm.
_LONG_WORD = 1024
_COMPARED_WORDS = 256
# A depth that is a power of two shows in the information set itself.
_ODD_DEPTHS = (3, 5, 7)
# A rearrangement that leaves this share of the evidence breaks no check. Half a word on, designed
# codes keep up to 0.9 of it.
_SAME_EVIDENCE = 0.92
# A set is near a standard one if it differs in one of so many information bits. That is stricter
# if the rate matching was searched too, and no CRC confirms it.
_NEAR = {False: 16, True: 64}
# The most words of a window that slips are expected to damage in one way.
_SLIPPED_WORDS = 3
# A bit is predictable if the word before saves half of it.
_HALF_A_BIT = math.log(2) / 2
# So many different words show a varying bit in all but one case of half a million.
_WORDS = 20
# Extended BCH, product and CRC codes meet up to one check in 24 bits, or four in a short word. The
# checks of a standard set count more, since it is far less likely to be met by chance.
_SHARED_CHECKS, _FEW_CHECKS, _STANDARD_WEIGHT = 1 / 24, 8, 1.5
# The least share of the evidence of clean words that an undesigned set needs, by whether the
# framing was searched too.
_LEAST_SHARE = {False: 0.02, True: 0.3}
# A rate above the soft bits' capacity, with these margins for a wrong scale, is more likely that of
# a piece than of a code, unless the evidence is plain.
_CAPACITY_MARGIN, _RATE_MARGIN, _PLAIN_NATS = 1.2, 0.02, 300


class Misfit(NamedTuple):
    log_odds: float
    verdict: str
    reason: str


def goodness_of_fit(window: Window, winner: Hypothesis) -> Misfit:
    """The log odds that the winner is wrong, and the likeliest way."""
    res = Residuals(window, winner)
    terms = [*_of_crc(res), *_of_sent_bits(res), *_of_structure(res), *_of_word_end(res)]
    # A CRC that holds in a designed code leaves nothing to explain: the payload may be anything.
    if not (winner.code.crc and winner.standard and res.checks > 4):
        terms += [*_of_checks(res), *_of_other_signals(res), *_of_odd_set(res)]
    if not winner.code.crc:
        terms += [*_of_payload(res), *_of_few_words(res), *_of_faintness(res)]
        terms += [*_of_neighbours(res), *_of_interleaving(res), *_of_rare_bits(res)]
    odds = attrgetter("log_odds")
    worst = max(terms, key=odds, default=Misfit(-math.inf, POOR_FIT, ""))
    total = float(np.logaddexp.reduce([-math.inf, *map(odds, terms)]))
    # The plainest true statement comes first: that there is no code at all.
    plain = [each for each in terms if each.log_odds > 0 and each.verdict == NO_CODE]
    return max(plain, key=odds, default=worst)._replace(log_odds=total)


def _of_crc(res: Residuals) -> Iterator[Misfit]:
    """With one position too few or too many, a CRC holds in half of the words."""
    if res.code.crc and res.clean.any():
        placement = res.winner.placement
        tracker = tracker_for(res.window, res.code, placement)
        tested = slice(TESTED_WORDS)
        fits = tracker.at(placement.starts[tested], placement.readings[tested]).fits
        passed = fits[res.firsts][res.clean]
        # Against a failure in one clean word of twenty.
        odds = np.sum(~passed) * math.log(0.5 / 0.05) + passed.sum() * math.log(0.5 / 0.95)
        yield Misfit(
            float(odds) - _RARE / 2,
            POOR_FIT,
            f"{res.code.crc} holds in only {passed.sum()} of {len(passed)} clean words of the "
            f"{res.name} code, so a position or the framing is wrong",
        )


def _of_structure(res: Residuals) -> Iterator[Misfit]:
    """Sets that describe something simpler than a polar code, whatever the words."""
    if res.checks <= 1:
        yield Misfit(
            math.inf,
            NO_CODE,
            f"the bits meet at most one parity check in {res.code.sent_bits}, as do most codes, "
            "and data with only a CRC",
        )
    stages, odd = res.code.length.bit_length() - 1, not res.winner.standard
    cube, copies, side_by_side = res.info_set.reshape((2,) * stages), 1, 1
    for digit in reversed(range(stages)):
        low, high = np.moveaxis(cube, digit, 0)
        if not low.any():
            cube, copies = high, 2 * copies
        elif np.array_equal(low, high):
            cube, side_by_side = high, 2 * side_by_side
    if copies > 1 and cube.all():
        yield Misfit(math.inf, NO_CODE, f"each bit is repeated or spread over {copies} chips")
    elif copies * side_by_side > 1 and odd and res.code.sent_bits == res.code.length:
        how = (
            f"{side_by_side} are interleaved"
            if side_by_side > 1
            else f"each is sent {copies} times"
        )
        inner = f"({cube.size}, {cube.sum()})"
        yield Misfit(math.inf, POOR_FIT, f"the words are those of a {inner} code, but {how}")


def _of_word_end(res: Residuals) -> Iterator[Misfit]:
    """A word that lacks a few bits is made whole by those of the next word, or of a marker."""
    if np.mean(np.diff(res.winner.placement.starts) < res.code.sent_bits) > 0.25:
        yield Misfit(
            math.inf, POOR_FIT, f"the {res.name} words overlap, so not all their bits are sent"
        )
    reason = f"the last bits of the {res.name} words never change, and may belong to a marker"
    framing, last = (res.winner.placement.framing, res.messages[:, res.code.info_positions[-1]])
    if (
        len(last)
        and (res.code.crc or framing.period != framing.length)
        and last.min() == last.max()
    ):
        yield Misfit(
            (len(np.unique(res.messages, axis=0)) - 1) * math.log(2) - _RARE,
            POOR_FIT,
            reason,
        )
    # The last coded bit is the last position's. Only shortening freezes that, and does not send it.
    whole = res.code.sent_bits == res.code.length and len(res.window.space.lengths) > 1
    if whole and not res.info_set[-1] and framing.period != framing.length:
        yield Misfit(math.inf, POOR_FIT, reason)


def _of_checks(res: Residuals) -> Iterator[Misfit]:
    """Checks that fail more often than the soft bits allow: in some words, or at some positions."""
    mixtures = np.exp(
        np.minimum(frozen_evidence(res.bit_channels[~res.info_set]).sum(axis=0, dtype=float), 30)
    )
    ratios = np.maximum(mixtures - (1 - FIT_INLIER_PROB), 0) / FIT_INLIER_PROB
    shares = np.geomspace(0.01, 0.99, 40)
    likelihood = np.log(shares[:, None] + (1 - shares[:, None]) * ratios).sum(axis=1)
    # Up to a tenth of the words may be lost to fades, slips and interference.
    yield Misfit(
        float(likelihood[shares > 0.1].max() - likelihood[shares <= 0.1].max()) - _RARE / 2,
        POOR_FIT,
        f"about {shares[likelihood.argmax()]:.0%} of the words are not in the {res.name} code",
    )
    # A frozen bit agrees with its soft bit t as often as t says: the mean of t is that of t^2. A
    # quarter less is allowed, for a scale that is too high.
    agreement = -res.bit_channels[~res.info_set]
    squares = agreement**2
    spread = np.sqrt((squares * (1 - squares)).sum(axis=1) + 4)
    sigmas = np.max((0.75 * squares.sum(axis=1) - agreement.sum(axis=1)) / spread, initial=0)
    yield Misfit(
        float(sigmas) ** 2 / 2 - _RARE,
        POOR_FIT,
        f"some checks of the {res.name} code hold in too few words",
    )


def _of_other_signals(res: Residuals) -> Iterator[Misfit]:
    """Models without a polar code that explain most of the same evidence."""
    length, rows = res.code.sent_bits, soft_bits(res.words, res.winner.scale)
    if length > 16 or not res.window.space.aligned:
        bias = np.clip(rows.sum(axis=0) / (np.sum(rows**2, axis=0) + 1e-9), -0.999, 0.999)
        gains = np.log1p(bias * rows).sum(axis=0) - math.log(len(rows)) / 2 - 2
        yield Misfit(
            float(np.maximum(gains, 0).sum()) - 0.7 * res.evidence,
            NO_CODE,
            f"some bits of every {length} are biased or constant, but few are parity bits",
        )
    # A convolutional code fits as well from the middle of a word. A designed polar code keeps much
    # of its evidence half a word on, but no code keeps half of it at an odd distance.
    stream, shares = res.words.ravel(), {length // 3 | 1: 0.5}
    if not res.winner.standard:
        shares[length // 2] = _SAME_EVIDENCE
    for shift, share in shares.items() if len(res.words) > 1 else ():
        shifted = res.trace(stream[shift : shift - length].reshape(-1, length))
        yield Misfit(
            res.evidence_in(shifted) - share * res.evidence,
            NO_CODE,
            f"the bits meet parity checks, but have no words of {length}: they may be of a "
            "convolutional or another kind of code",
        )


def _of_odd_set(res: Residuals) -> Iterator[Misfit]:
    """Permuted or interleaved words keep some checks, which make a set that nobody would design.

    Such a set must be shown to be all there is: by a CRC, or by words enough for the test of rank.
    With the size free as well, almost any structure is some rate-matched code's.
    """
    code = res.code
    if res.winner.standard:
        return
    nearest = priors.of_matching(code.rate_matching).catalogue.nearest(res.info_set)
    searched = code.sent_bits != code.length and not (code.crc or res.window.space.sent_bits)
    if np.sum(nearest != res.info_set) <= max(2, code.info_bits / _NEAR[searched]):
        return
    reason = f"the {res.name} code has a set that nobody would design"
    if code.sent_bits != code.length:
        yield Misfit(math.inf, POOR_FIT, f"{reason}, with the rate matching {code.rate_matching}")
    elif res.blind and not (code.crc or res.dependence[2]):
        yield Misfit(
            math.inf, TOO_LITTLE, f"{reason}, and too few clean words to rule out another kind"
        )


def _of_payload(res: Residuals) -> Iterator[Misfit]:
    """Dependencies among the information bits: within a word, or from word to word."""
    tied, odds, _ = res.dependence
    yield Misfit(
        odds - _RARE,
        POOR_FIT,
        f"{tied} information bits of the {res.name} code follow from the others, and by no CRC",
    )
    # After a slip or a change of code, a larger code holds the words from both sides of it. Its
    # weakest bits are then frozen for a while, and random otherwise, which no field is.
    for bit_channels in res.bit_channels[res.info_set][:_WEAKEST]:
        sums = np.r_[0, np.cumsum(frozen_evidence(bit_channels), dtype=float)]
        last = int(np.argmax(sums - np.minimum.accumulate(sums)))
        first = int(sums[: last + 1].argmin())
        others = np.delete(bit_channels, slice(first, last)) > 0
        if len(others) > 8 and np.mean(others[1:] != others[:-1]) > 0.3:
            yield Misfit(
                sums[last] - sums[first] - math.log(len(bit_channels)) - _RARE,
                POOR_FIT,
                f"the weakest bits of the {res.name} code are frozen in part of the input: look "
                "for a slip or a change of code",
            )
    saved = float(predictability(res.messages[:, res.info_set]).sum()) / math.log(2)
    if saved > res.checks:
        yield Misfit(
            math.inf,
            TOO_LITTLE,
            f"the {res.name} code explains less than the predictable bits in it do, and no CRC "
            "tells which are payload",
        )
    yield from _of_rhythm(res)


def _of_rhythm(res: Residuals) -> Iterator[Misfit]:
    """Pieces of a longer word differ in which of their weakest bits are frozen, or tied to those of
    the next pieces. Some sum of those bits over neighbouring words is then periodic."""
    if len(res.words) < _RHYTHM_WORDS[0] or res.window.space.pinned:
        return
    channels = res.bit_channels[res.info_set][:, :: res.code.segments]
    bits = np.zeros((len(channels), len(res.all_words)), np.float32)
    bits[:, res.firsts] = channels
    bits = bits[:, : _RHYTHM_WORDS[1]]
    odds = _periodicity(bits[:_WEAKEST], _RHYTHM_SPAN)
    # The pieces of a very long word are few, but hundreds of their bits are tied.
    if not res.winner.standard or res.code.length >= res.window.space.lengths[-1] > _LONG_WORD:
        odds = max(odds, _periodicity(bits, _RHYTHM_SPAN // 2))
    yield Misfit(
        odds - _RARE,
        POOR_FIT,
        f"the {res.name} words follow a longer rhythm, and may be pieces of another code's",
    )


def _periodicity(bits: Floats, span: int) -> float:
    """The log odds of the strongest spectral line in any sum of a bit over `span` words in a row.
    `bits` are soft, of shape (positions, words)."""
    free = bits * (predictability(bits.T > 0) < _HALF_A_BIT)[:, None]
    neighbours = sliding_window_view(free, span, axis=1)
    products = neighbours[None, ..., 0]
    for lag in range(1, span):
        products = np.concatenate([products, products * neighbours[..., lag]])
    series = products.sum(axis=1)
    series -= series.mean(axis=1, keepdims=True)
    spectra = np.abs(np.fft.rfft(series, 4 * series.shape[1])) ** 2
    # The noise is that of independent bits, or the spectrum's floor if they are correlated.
    noise = np.maximum(np.sum(products**2, axis=(1, 2)), np.median(spectra, axis=1) / math.log(2))
    return float(np.max(spectra.max(axis=1) / (noise + 1e-20))) - math.log(series.size / span)


def _of_sent_bits(res: Residuals) -> Iterator[Misfit]:
    """A rate-matched word still decodes if a few foreign bits are taken to be part of it."""
    code = without_crc(res.code)
    if code.sent_bits == code.length or res.window.space.sent_bits or not res.clean.any():
        return
    words = res.words[res.clean][:_COMPARED_WORDS]
    agreement = soft_bits(words, res.winner.scale) * antipodal(code.encode(code.decode(words)))
    # Against a foreign bit, each word gives (1 + t) for a bit that belongs, less 2% for outliers.
    foreign = -np.log1p(0.98 * agreement).sum(axis=0) - math.log(code.sent_bits)
    yield Misfit(
        float(foreign.max()) - _RARE,
        POOR_FIT,
        f"{max(1, np.sum(foreign > 0))} of the {code.sent_bits} bits taken for each {res.name} "
        "word do not belong to it",
    )


def _of_rare_bits(res: Residuals) -> Iterator[Misfit]:
    """A word with a slip in it may break a single check. It then fits a set with one more position,
    whose bit is the same in all other words."""
    ones, count = res.messages.sum(axis=0), len(res.messages)
    rare = np.minimum(ones, count - ones)
    prior = priors.of_matching(res.code.rate_matching).ordered
    for position in np.flatnonzero((rare > 0) & (rare <= _SLIPPED_WORDS) & (count > _WORDS)):
        smaller = res.info_set & (np.arange(len(ones)) != position)
        # Only a position at the set's boundary could be frozen by design.
        if prior.cost(smaller) < prior.cost(res.info_set) + priors.BROKEN_ORDER:
            yield Misfit(
                (count - _WORDS) * math.log(2) - rare[position] * math.log(count),
                TOO_LITTLE,
                f"position {position} of the {res.name} code varies in only {rare[position]} of "
                f"{count} words, and no CRC tells whether those are damaged",
            )


def _of_interleaving(res: Residuals) -> Iterator[Misfit]:
    """Three interleaved words are a punctured word too. Each of them can be replaced alone."""
    size = res.code.sent_bits
    for depth in (each for each in _ODD_DEPTHS if size % each == 0 and len(res.words) > 1):
        mixed = np.where(np.arange(size) % depth, res.words, np.roll(res.words, 1, axis=0))
        yield Misfit(
            res.evidence_in(res.trace(mixed)) - _SAME_EVIDENCE * res.evidence,
            POOR_FIT,
            f"the {res.name} words are {depth} independent ones, interleaved",
        )


def _of_few_words(res: Residuals) -> Iterator[Misfit]:
    """Where the words are too few or too much alike to show a misfit, its prior stands."""
    code, distinct = res.code, len(res.words)
    if not res.dependence[2]:
        # Other codes meet a few of a polar code's checks far more often than many of them.
        checks = res.checks * (_STANDARD_WEIGHT if res.winner.standard else 1)
        unusual = checks - max(_FEW_CHECKS / 2, _SHARED_CHECKS * code.sent_bits)
        reason = f"the {res.name} code has so few checks that others meet them"
        yield Misfit(-2 * unusual, TOO_LITTLE, reason)
    varying = np.count_nonzero(predictability(res.messages[:, res.info_set]) < _HALF_A_BIT)
    repeated = len(res.all_words) > 2 * distinct and distinct < min(2**code.info_bits / 2, _WORDS)
    # The orthogonal words of a spreading code carry log2(length) bits, and one more for a sign.
    orthogonal = len(res.messages) > _WORDS and varying < min(
        code.info_bits, math.log2(code.length) + 2
    )
    # Chips make any set of that size, from wherever in them a word is taken to start.
    orthogonal |= not res.winner.standard and code.info_bits <= math.log2(code.length) + 1
    if repeated or orthogonal:
        reason = (
            "the same few words recur, as a spreading code's do, and do not show what is frozen"
        )
        yield Misfit(math.inf, TOO_LITTLE, reason)


def _of_neighbours(res: Residuals) -> Iterator[Misfit]:
    """Either half of a word is a word too, so the bits beside a frame may be the other half."""
    space, framing = res.window.space, res.winner.placement.framing
    in_packet = framing.sync and not framing.period and framing.sync_gap < SHORTEST_SYNC
    if space.period or len(space.lengths) == 1 or (in_packet and res.winner.standard):
        return
    if res.winner.placement.has_unexplained_neighbours(res.window):
        yield Misfit(
            math.inf,
            TOO_LITTLE,
            f"the samples between the {res.name} words may belong to them, and no CRC tells; if "
            "they do not, give the length",
        )


def _of_faintness(res: Residuals) -> Iterator[Misfit]:
    """Pieces of other codes show faintly, at any SNR, and as sets that nobody would design."""
    code = res.code
    share = res.evidence / (len(res.words) * max(res.checks, 1) * math.log(2))
    reason = f"a code near {res.name} shows too faintly to tell it from a piece of another code"
    if not res.winner.standard and share < _LEAST_SHARE[res.blind]:
        yield Misfit(math.inf, TOO_LITTLE, reason)
    if code.sent_bits != code.length and res.checks < _FEW_CHECKS:
        few = f"the {res.name} code has so few checks that others meet them"
        yield Misfit(math.inf, TOO_LITTLE, few)
    if not res.blind:
        return
    whole = len(res.winner.placement.starts) * code.sent_bits > res.window.size / 2
    nats = _FAINT_NATS * (1 if whole else 2)
    yield Misfit(_FAINT_PRIOR - res.evidence / nats, TOO_LITTLE, reason)
    carried = capacity(soft_bits(res.words[:_COMPARED_WORDS], res.winner.scale)).mean()
    decodable = _CAPACITY_MARGIN * carried / math.log(2) + _RATE_MARGIN
    if code.info_bits / code.sent_bits > decodable and res.evidence < _PLAIN_NATS:
        yield Misfit(math.inf, TOO_LITTLE, reason)
