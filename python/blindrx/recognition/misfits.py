"""The parts of the goodness-of-fit test that look for what a wrong code leaves in its words: checks
that fail, and information bits that are not free."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..phy.polar import Bits
from ..phy.rate_matching import RateMatching, bit_reversal
from . import priors
from .alignment import FIT_INLIER_PROB
from .hypothesis import tracker_for
from .markers import clear_syncs
from .payload_model import predictability, text_bits
from .residuals import HALF_A_BIT, SPARE_WORDS, TESTED_WORDS, Misfit, Residuals
from .result import POOR_FIT, TOO_LITTLE
from .soft import Floats, antipodal, frozen_evidence, matched_scale, soft_bits
from .word_score import without_crc

# The prior of each misfit, in nats. A true code then meets one by chance once in a million.
# Words that fail are the usual sign of a wrong code, and so need only half as much.
_RARE = 14.0
# The share of clean words in which a right CRC may fail, and that of all words which fades, slips
# and interference may take.
_CRC_FAILURES, _LOST_WORDS = 0.05, 0.1
# The shares of lost words that are compared, each an eighth above the last.
_LOST_SHARES = np.geomspace(0.01, 0.99, 40)
# From these nats on a word is a codeword for certain. The cap keeps their exponential finite.
_CERTAIN_NATS = 30
# A scale that is one step of the fit too high leaves this share of the expected agreement.
_LEAST_AGREEMENT = 0.75
# Added to a check's variance, so that two wrong hard bits are one sigma.
_LEAST_VARIANCE = 4
# Interference may hit one bit in 50 of those that belong to a word.
_BIT_INLIER_PROB = 0.98
# A word has a power of two as its size 3,000 times as often as any one size just below that.
_OTHER_SIZE = 8.0
# Slips make a few words overlap the next. If this share does, the size is wrong.
_OVERLAPPING = 0.25
# A scrambler sets so few of 32 frozen bits once in 10^7.
_STRAY_SHARE = 1 / 32
# The first positions that change, which a code of lower rate would freeze.
_WEAKEST = 4
# Of so many random bits, half differ from the last. Fewer than this share do in a field.
_FEWEST_RANDOM_BITS, _CHANGING = 9, 0.3
# The most words of a window that slips are expected to damage in one way.
_SLIPPED_WORDS = 3
# A period is sought in this range of words, by every sum over up to so many neighbours.
_PERIODIC_WORDS, _SUMMED_WORDS = (12, 1024), 8
# With so many times the bins, a spectral line loses at most 0.2 dB between two of them.
_ZERO_PADDING = 4
# Above this length a window holds too few words for a few bits to show a period.
_LONG_WORD = 1024


def _half_fail(passed: int, failed: int, usual_share: float) -> float:
    """The log odds, prior included, that half of all words fail and not only the usual share."""
    return -failed * math.log(2 * usual_share) - passed * math.log(2 - 2 * usual_share) - _RARE / 2


def failing_crc(res: Residuals) -> Iterator[Misfit]:
    """With one position too few or too many, a CRC holds in half of the words."""
    if res.code.crc and res.clean.any():
        placement, tested = res.winner.placement, slice(TESTED_WORDS)
        tracker = tracker_for(res.window, res.code, placement)
        fits = tracker.at(placement.starts[tested], placement.readings[tested]).fits
        passed = fits[res.firsts][res.clean]
        yield Misfit(
            _half_fail(int(passed.sum()), int((~passed).sum()), _CRC_FAILURES),
            POOR_FIT,
            f"{res.code.crc} holds in only {passed.sum()} of {len(passed)} clean words of the "
            f"{res.name} code, so a position or the framing is wrong",
        )


def failing_checks(res: Residuals) -> Iterator[Misfit]:
    """Checks that fail more often than the soft bits allow: in some words, or at some positions."""
    frozen = res.bit_channels[~res.info_set]
    mixtures = np.exp(np.minimum(frozen_evidence(frozen).sum(axis=0, dtype=float), _CERTAIN_NATS))
    ratios = np.maximum(mixtures - (1 - FIT_INLIER_PROB), 0) / FIT_INLIER_PROB
    likelihood = np.log(_LOST_SHARES[:, None] + (1 - _LOST_SHARES[:, None]) * ratios).sum(axis=1)
    share, many = _LOST_SHARES[likelihood.argmax()], _LOST_SHARES > _LOST_WORDS
    yield Misfit(
        float(likelihood[many].max() - likelihood[~many].max()) - _RARE / 2,
        POOR_FIT,
        f"about {share:.0%} of the words are not in the {res.name} code",
    )
    # A frozen bit agrees with its soft bit t as often as t says: the mean of -t is that of t^2.
    squares = frozen**2
    spread = np.sqrt((squares * (1 - squares)).sum(axis=1) + _LEAST_VARIANCE)
    sigmas = np.max((_LEAST_AGREEMENT * squares + frozen).sum(axis=1) / spread, initial=0)
    yield Misfit(
        float(sigmas) ** 2 / 2 - _RARE,
        POOR_FIT,
        f"some checks of the {res.name} code hold in too few words",
    )


def lost_packets(res: Residuals) -> Iterator[Misfit]:
    """With one position too few, half of the words that differ are not found behind their sync."""
    placement, window = res.winner.placement, res.window
    framing = placement.framing
    if framing.sync and not framing.period:
        expected = clear_syncs(window.soft, framing.sync, window.paired) + framing.lead_in
        expected = expected[:TESTED_WORDS]
        lost = np.count_nonzero(~np.isin(expected, placement.starts))
        yield Misfit(
            _half_fail(len(res.words), lost, _LOST_WORDS),
            POOR_FIT,
            f"no word of the {res.name} code follows {lost} of the {len(expected)} sync words",
        )


def foreign_bits(res: Residuals) -> Iterator[Misfit]:
    """A word still decodes if a few foreign bits are taken to be part of it."""
    size, code = res.code.sent_bits, without_crc(res.code)
    # Words that follow one another have their period as their size, unless a marker went unseen.
    spaced = size != res.winner.placement.framing.period
    if (size == code.length and not spaced) or res.window.space.sent_bits or not len(res.fitting):
        return
    words = res.all_words[res.fitting]
    foreign = -_belonging(words, code.encode(code.decode(words)))
    edges = np.r_[np.cumsum(foreign), np.cumsum(foreign[::-1])]
    edges -= _OTHER_SIZE if spaced else _RARE
    yield Misfit(
        float(np.logaddexp.reduce(np.r_[edges, foreign - math.log(size) - _RARE])),
        POOR_FIT,
        f"{max(1, np.sum(foreign > 0))} of the {size} bits taken for each {res.name} word do not "
        "belong to it",
    )


def missing_bits(res: Residuals) -> Iterator[Misfit]:
    """A word's first bits pass for a marker's if they never change, and the word for punctured."""
    code, placement = without_crc(res.code), res.winner.placement
    lacking = code.length - code.sent_bits
    if res.window.space.sent_bits or lacking <= 0 or placement.framing.period == code.sent_bits:
        return
    chosen = res.fitting[placement.starts[res.fitting] >= lacking]
    for order in np.arange(code.length), bit_reversal(code.length):
        if len(chosen) and np.array_equal(order[lacking:], code.rate_matching.sources):
            whole = code.replace(rate_matching=RateMatching(code.length, order))
            heard = placement.extended(lacking).words(res.window, chosen)
            sent = whole.encode(code.decode(res.all_words[chosen]))
            gains = np.cumsum(_belonging(heard, sent)[lacking - 1 :: -1])
            gains[-1] += _OTHER_SIZE
            yield Misfit(
                float(np.logaddexp.reduce(gains)),
                POOR_FIT,
                f"the bits before each {res.name} word may belong to it; give its size as sent",
            )


def _belonging(heard: Floats, sent: Bits) -> Floats:
    """For each column, the log odds that it has the sent bits, and no marker's or random ones."""
    soft = _BIT_INLIER_PROB * soft_bits(heard, matched_scale(heard * antipodal(sent)))
    own, zeros, ones = (np.log1p(soft * antipodal(bits)).sum(axis=0) for bits in (sent, 0, 1))
    return own - np.logaddexp(np.logaddexp(zeros, ones) - math.log(4), -math.log(2))


def borrowed_end(res: Residuals) -> Iterator[Misfit]:
    """A word that lacks a few bits is made whole by those of the next word, or of a marker."""
    code, placement = res.code, res.winner.placement
    if np.mean(np.diff(placement.starts) < code.sent_bits) > _OVERLAPPING:
        reason = f"the {res.name} words overlap, so not all their bits are sent"
        yield Misfit(math.inf, POOR_FIT, reason)
    reason = f"the last bits of the {res.name} words never change, and may belong to a marker"
    spaced = placement.framing.period != code.sent_bits
    if len(res.messages) and (code.crc or spaced) and not res.varying[code.info_positions[-1]]:
        distinct = len(np.unique(res.messages, axis=0))
        yield Misfit((distinct - 1) * math.log(2) - _RARE, POOR_FIT, reason)
    # The last coded bit is the last position's. Only shortening freezes that, and does not send it.
    whole = code.sent_bits == code.length and not res.window.space.length
    if whole and spaced and not res.info_set[-1]:
        yield Misfit(math.inf, POOR_FIT, reason)


def stray_values(res: Residuals) -> Iterator[Misfit]:
    """Designers and scramblers set none or half of the frozen bits. A few ones among them are
    constant payload bits that were read at the wrong position."""
    values = res.code.frozen_values
    if 0 < values.sum() <= _STRAY_SHARE * len(values):
        reason = (
            f"only {values.sum()} of the {len(values)} frozen bits of the {res.name} code are ones"
        )
        yield Misfit(0.0, TOO_LITTLE, reason)


def dependent_bits(res: Residuals) -> Iterator[Misfit]:
    """Information bits that follow from others, of their own word or of the next."""
    tied, odds, _ = res.dependence
    yield Misfit(
        odds - _RARE,
        POOR_FIT,
        f"{tied} information bits of the {res.name} code follow from the others, and by no CRC",
    )
    if odds < _RARE and not res.window.space.pinned:
        yield Misfit(
            res.dependence_in_pairs() - _RARE,
            POOR_FIT,
            f"the {res.name} words depend on each other in pairs, as the halves of longer ones do",
        )


def periodic_bits(res: Residuals) -> Iterator[Misfit]:
    """Pieces of a longer word differ in which of their weakest bits are frozen, or tied to those of
    the next pieces. Some sum of those bits over neighbouring words is then periodic."""
    if len(res.words) < _PERIODIC_WORDS[0] or res.window.space.pinned or not res.changing.any():
        return
    channels = res.bit_channels[res.changing][:, :: res.code.segments]
    bits = np.zeros((len(channels), len(res.all_words)), np.float32)
    bits[:, res.firsts] = channels
    bits = bits[:, : _PERIODIC_WORDS[1]]
    odds = _periodicity(bits[:_WEAKEST], _SUMMED_WORDS)
    # The pieces of a very long word are few, but hundreds of their bits are tied.
    if not res.winner.standard or res.code.length >= res.window.space.lengths[-1] > _LONG_WORD:
        odds = max(odds, _periodicity(bits, _SUMMED_WORDS // 2))
    yield Misfit(
        odds - _RARE,
        POOR_FIT,
        f"the {res.name} words follow a longer period, and may be pieces of another code's",
    )


def _periodicity(bits: Floats, span: int) -> float:
    """The log odds of the strongest spectral line in any sum of a bit over `span` words in a row.
    `bits` are soft, of shape (positions, words)."""
    free = bits * (predictability(bits.T > 0) < HALF_A_BIT)[:, None]
    neighbours = sliding_window_view(free, span, axis=1)
    products = neighbours[None, ..., 0]
    for lag in range(1, span):
        products = np.concatenate([products, products * neighbours[..., lag]])
    series = products.sum(axis=1)
    series -= series.mean(axis=1, keepdims=True)
    bins = 1 << (_ZERO_PADDING * series.shape[1] - 1).bit_length()
    spectra = np.abs(np.fft.rfft(series, bins)) ** 2
    # The noise is that of independent bits, or the spectrum's floor if they are correlated.
    floor = np.median(spectra[:, :: bins // series.shape[1]], axis=1) / math.log(2)
    noise = np.maximum(np.sum(products**2, axis=(1, 2)), floor)
    return float(np.max(spectra.max(axis=1) / (noise + 1e-20))) - math.log(series.size / span)


def partly_frozen_bits(res: Residuals) -> Iterator[Misfit]:
    """After a slip or a change of code, a larger code holds the words from both sides of it."""
    # Its weakest bits are then frozen for a while, and random otherwise, which no field is.
    for bit_channels in res.bit_channels[res.changing][:_WEAKEST]:
        sums = np.r_[0, np.cumsum(frozen_evidence(bit_channels), dtype=float)]
        last = int(np.argmax(sums - np.minimum.accumulate(sums)))
        first = int(sums[: last + 1].argmin())
        others = np.delete(bit_channels, slice(first, last)) > 0
        if len(others) >= _FEWEST_RANDOM_BITS and np.mean(others[1:] != others[:-1]) > _CHANGING:
            yield Misfit(
                sums[last] - sums[first] - math.log(len(bit_channels)) - _RARE,
                POOR_FIT,
                f"the weakest bits of the {res.name} code are frozen in part of the input: look "
                "for a slip or a change of code",
            )
    # The word with the slip in it may break a single check. It then fits a set with one more
    # position, whose bit is the same in all other words. Text has such bits anyway.
    if text_bits(res.messages[:, res.info_set]) is not None:
        return
    ones, count = res.messages.sum(axis=0), len(res.messages)
    rare = np.minimum(ones, count - ones)
    prior = priors.of_matching(res.code.rate_matching).ordered
    for position in np.flatnonzero((rare > 0) & (rare <= _SLIPPED_WORDS) & (count > SPARE_WORDS)):
        smaller = res.info_set & (np.arange(len(ones)) != position)
        # Only a position at the set's boundary could be frozen by design.
        if prior.cost(smaller) < prior.cost(res.info_set) + priors.BROKEN_ORDER:
            yield Misfit(
                (count - SPARE_WORDS) * math.log(2) - rare[position] * math.log(count),
                TOO_LITTLE,
                f"position {position} of the {res.name} code varies in only {rare[position]} of "
                f"{count} words, and no CRC tells whether those are damaged",
            )
