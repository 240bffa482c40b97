"""Reasons not to believe the best fit.

Evidence shows that the bits are not random. It does not show that a polar code made them: biased
bits, other codes, and pieces of a longer polar code all meet some of a polar code's checks. Each
test here looks for structure that the fitted code cannot explain, and returns a reason or None.
"""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from ..blindrx_python import kernels
from ..phy.constructions import LONGEST_5G
from ..phy.polar import Bits
from . import priors
from .alignment import FULL_TRUST, SEARCH_TRUST
from .contest import frozen_evidence
from .fit import first_pattern
from .framing import NR_BLOCKS, Framing, transform
from .result import NO_CODE, POOR_FIT, TOO_LITTLE
from .sample import Sample, first_occurrences, longest_run
from .soft import Floats, beliefs, capacity

_MOST_STRAYS = 0.1
_TRIAL_SAMPLES = 1 << 15
# Random data passes a test's threshold about once in exp(_RARE) times, which is a million.
_RARE = 14.0
_WIDEST_CRC = 32
_PARTS, _LONGEST_SLIP = 5, 16


def objections(sample: Sample) -> Iterator[tuple[str, str]]:
    """Verdicts and reasons, the gravest first. Each test assumes that those before it passed.

    A standard set whose CRC holds is beyond doubt, unless it holds in only a part of the input.
    """
    for verdict, test in _OF_FRAMING + _OF_CONTENT:
        reason = test(sample)
        if reason and (test is _strays or not (sample.standard and sample.has_crc)):
            yield verdict, reason


def is_well_framed(sample: Sample) -> bool:
    return not any(test(sample) for _, test in _OF_FRAMING)


def _constant_bits(sample: Sample) -> str | None:
    if not sample.dimension:
        return "the bits are biased, constant, or one word repeated"
    if not sample.blind and sample.length <= 16:
        return None
    rows = beliefs(sample.fit.soft, sample.fit.scale)
    bias = np.clip(rows.sum(axis=1) / (np.sum(rows**2, axis=1) + 1e-9), -0.999, 0.999)
    explained = np.log1p(bias[:, None] * rows).sum(axis=1) - math.log(sample.count) / 2 - 2
    if np.maximum(explained, 0).sum() > 0.7 * sample.evidence:
        return f"some bits of every {sample.length} are biased or constant, but few are parity bits"
    return None


def _no_boundaries(sample: Sample) -> str | None:
    """Biased bits and convolutional codes fit as well from the middle of a word."""
    length, stream = sample.length, sample.words[: sample.count].ravel()
    most = {length // 3 | 1: sample.evidence / 2}
    if not sample.standard:
        most[length // 2] = 0.92 * sample.evidence - 3
    for shift, evidence in most.items():
        shifted = stream[shift : shift - length].reshape(-1, length)
        if sample.fit.evidence(sample.framing.rows(shifted)) > evidence:
            return (
                f"the bits are not random, but have no words of length {length}: they may be of "
                "another kind of code, or of a punctured or shortened one"
            )
    return None


def _marker(sample: Sample) -> str | None:
    start, size = longest_run(sample.constant)
    ones = np.roll(transform(sample.fit.values)[sample.framing.order], -start)[:size].sum()
    if size >= max(8, sample.length / 16, 0.7 * sample.constant.sum()) and 0 < ones < size:
        return f"{size} constant bits look like a marker: give the length and the period"
    return None


def _strays(sample: Sample) -> str | None:
    """Few words may lie outside the code."""
    shares, ratios = np.geomspace(0.01, 0.99, 40), sample.word_ratios
    likelihood = np.array([np.log(share + (1 - share) * ratios).sum() for share in shares])
    if likelihood.max() > likelihood[shares <= _MOST_STRAYS].max() + 6:
        return (
            f"about {shares[likelihood.argmax()]:.0%} of the words are not in the {sample.name} "
            "code: look for slips, gaps, markers or a change of code"
        )
    return None


def _few_messages(sample: Sample) -> str | None:
    """Among few messages, some information bit may be constant by chance."""
    distinct = len(sample.distinct_messages)
    needed = min(2.0 ** min(sample.dimension - 1, 9), math.log2(sample.dimension) + 10)
    if distinct < needed and len(sample.messages) >= 3 * distinct > 0:
        return f"the same {distinct} words repeat, which is too few to show what is frozen"
    return None


def _interleaved(sample: Sample) -> str | None:
    """The fit may be to pieces of the interleaved words, and whole blocks out of step with them."""
    doubtful = sample.blind and not sample.standard and sample.framing.period == sample.length
    stream = beliefs(sample.words[: max(32, _TRIAL_SAMPLES // sample.length)], sample.fit.scale)
    own = first_pattern(sample.fit.beliefs(sample.fit.soft[:, : len(stream)]))[1]
    for pieces in (1, 2, 4) if doubtful else (1,):
        length, words = pieces * sample.length, len(stream) // pieces - doubtful
        if not len(NR_BLOCKS) <= length <= LONGEST_5G or words < 2:
            continue
        taps = np.arange(length).reshape(len(NR_BLOCKS), -1)[np.argsort(NR_BLOCKS)].ravel()
        span = Framing(length * (1 + doubtful), 0, length)
        rows = np.ascontiguousarray(span.words(stream.ravel())[:words].T)
        shifts = np.arange(0, length if doubtful else 1, length // len(NR_BLOCKS))
        scores = kernels.score_offsets(rows, SEARCH_TRUST, priors.cautious(length), taps, shifts)
        rival = first_pattern(rows[taps + shifts[scores.argmax()]])[1]
        if rival > max(own * words * pieces / len(stream) + 3, _RARE):
            return f"words of {length} fit better with the sub-block interleaving of 5G NR undone"
    return None


def _slipped(sample: Sample) -> str | None:
    """A larger code holds the words from both sides of a short slip, but fits neither well."""
    size, length = sample.count // _PARTS, sample.length
    if not sample.blind or size < 4:
        return None
    reach, period = min(_LONGEST_SLIP, length // 4), sample.framing.period
    wide = Framing(length + 2 * reach, sample.framing.offset + period - reach, period)
    shifts = np.delete(np.arange(2 * reach + 1), reach)
    own = frozen_evidence(sample.leaves[~sample.pattern]).sum(axis=0)[1:]
    for first in range(0, _PARTS * size, size):
        words = wide.words(sample.stream)[first : first + min(size, 64)][: len(own) - first]
        rows, order = beliefs(words.T, sample.fit.scale), sample.framing.order
        scores = kernels.score_offsets(rows, FULL_TRUST, priors.cautious(length), order, shifts)
        if scores.max() > max(own[first : first + len(words)].sum(), 0) + _RARE:
            return f"words of {length} fit better at other offsets in places: look for slips"
    return None


def _word_goes_on(sample: Sample) -> str | None:
    """What lies between the words may be more of a longer word, whose rest was never sent."""
    length, framing = sample.length, sample.framing
    gap = min(framing.period - length, length)
    longer = Framing(2 * length, 0, 2 * length, framing.bit_reversed)

    def score(words: Floats, before: int) -> float:
        unsent = (length - gap, 0) if before else (0, length - gap)
        rows = longer.rows(np.pad(words, ((0, 0), unsent)))
        return first_pattern(beliefs(rows, sample.fit.scale))[1]

    for before in (0, gap) if gap else ():
        wide = Framing(length + gap, (framing.offset - before) % framing.period, framing.period)
        words = wide.words(sample.stream)[: sample.count]
        own = np.roll(np.arange(length + gap) < length, before)
        varying = np.abs(np.sign(words).sum(axis=0)) < min(3 * len(words) ** 0.5, len(words) / 2)
        if (
            len(words)
            and score(words * (own | varying), before) > score(words * own, before) + _RARE
        ):
            return f"the bits between the {sample.name} words belong to them: the code is longer"
    return None


def _longer_frame(sample: Sample) -> str | None:
    """Pieces of a longer word fit, share checks and are erased in a rhythm: that of its frame."""
    if not sample.blind or sample.count < 32:
        return None
    information = sample.leaves[sample.pattern]
    fresh = np.arange(sample.count)
    if sample.dimension >= 24:
        fresh = np.array(first_occurrences(information.T > 0))
    weakest = information[:4] * np.isin(np.arange(sample.count), fresh)
    lags = (1, 2, 4, 8)
    pairs = {lag: weakest[:, lag:] * weakest[:, :-lag] for lag in lags}
    fours = [pairs[a][:, b:] * pairs[a][:, :-b] for a, b in combinations(lags, 2)]
    threes = [pairs[a][:, : a - b] * weakest[:, b:] for a, b in combinations(lags, 2)]
    agreement = -sample.leaves[~sample.pattern]
    products = weakest, *pairs.values(), *threes, *fours
    series = [each.sum(axis=0) for each in (*products, agreement - agreement**2)]
    if any(map(_has_rhythm, series)) or _erased_in_turn(sample.words[: sample.count]):
        return (
            f"the {sample.name} words follow a longer rhythm: they may be pieces of a punctured "
            "or shortened code, or have markers between them"
        )
    return None


def _has_rhythm(series: Floats) -> bool:
    """Powers of two do not count: those lengths have been searched, and counters have them."""
    size = 2 << len(series).bit_length()
    centred = series - series.mean()
    power = np.abs(np.fft.rfft(centred, size)) ** 2 / (np.sum(centred**2) + 1e-20)
    steps = np.fft.rfftfreq(size) * max(2, 1 << len(series).bit_length() - 5)
    from_dyadic = np.abs(steps - np.round(steps)) / steps[1] * len(series) / size
    return bool(power[from_dyadic > 1].max() > math.log(size) + _RARE - 4)


def _erased_in_turn(words: Floats) -> bool:
    erased = np.mean(words == 0, axis=1)
    change = [np.abs(erased[lag:] - erased[:-lag]).mean() for lag in range(1, 17)]
    return bool(change[0] > 0.02 and min(change) < change[0] / 10)


def _constant_payload(sample: Sample) -> str | None:
    standard, ranks = sample.nearest
    shortened = sample.constant[sample.framing.order]
    holes = int(np.sum((ranks < 0.8 * standard.sum()) & ~sample.pattern & ~shortened))
    extras = int(np.sum(sample.pattern & ~standard))
    if holes >= 3 + 8 * extras and np.sum(~standard) >= max(holes, 8):
        return (
            f"{holes} good positions of a standard ({sample.length}, {standard.sum()}) code never "
            "change: constant payload bits cannot be told from frozen ones"
        )
    return None


def _frozen_for_a_while(sample: Sample) -> str | None:
    """After a slip or a change of code, a larger code holds the words from both sides of it."""
    evidence = np.cumsum(frozen_evidence(sample.leaves[sample.pattern]), axis=1, dtype=float)
    at_an_end = np.maximum(evidence.max(axis=1), evidence[:, -1] - evidence.min(axis=1))
    frozen = at_an_end > math.log(2 * sample.dimension) + _RARE
    if 0 < frozen.sum() <= sample.dimension / 2 and (frozen[0] or not sample.standard):
        return (
            f"{frozen.sum()} information bits of the {sample.name} code are constant over part of "
            "the input: look for a slip or a change of code"
        )
    return None


def _loose_checks(sample: Sample) -> str | None:
    """A frozen bit agrees with its belief t as often as t says: the mean of t is that of t^2."""
    agreement = -sample.leaves[~sample.pattern]
    squares = agreement**2
    expected = squares.sum(axis=1)
    spread = np.sqrt((squares * (1 - squares)).sum(axis=1) + 4)
    if np.any(agreement.sum(axis=1) < 0.75 * expected - 5 * spread):
        return f"some checks of the {sample.name} code hold in too few words"
    return None


def _tied_bits(sample: Sample) -> str | None:
    """A code that merely contains the true one has information bits that follow from others."""
    words, dimension = sample.distinct_messages[: sample.dimension + 80], sample.dimension
    if sample.spans_code:
        tied = dimension - _rank(words ^ words[0])
    elif len(words) > 2 * math.log2(dimension) + 20 and not sample.standard:
        tied = dimension - len(first_occurrences((words ^ words[0]).T))
        # Random bits of shape (m, n) have a rank as low as r about once in 2^((m - r)(n - r)).
        rank = _rank(words ^ words[0])
        if (len(words) - 1 - rank) * (dimension - rank) * math.log(2) > _RARE:
            tied = dimension - rank
    else:
        return None
    unknown_crc = sample.standard and tied <= min(_WIDEST_CRC, sample.checks)
    if tied and (_has_few_checks(sample) or not unknown_crc) and not sample.has_crc:
        return f"{tied} information bits of the {sample.name} code follow from the others"
    return None


def _has_few_checks(sample: Sample) -> bool:
    return sample.checks <= max(1 if sample.standard else 4, sample.length // 32)


def _few_checks(sample: Sample) -> str | None:
    if _has_few_checks(sample) and not sample.spans_code and not sample.has_crc:
        return f"the {sample.name} code has so few checks that many other codes meet them"
    return None


def _faint(sample: Sample) -> str | None:
    """The tests above have no power over a code that barely shows. Pieces of codes look so."""
    share = sample.evidence / (sample.count * max(sample.checks, 1) * math.log(2))
    if share < 0.02 and not sample.standard:
        return f"a code near {sample.name} shows too faintly to be sure of each position"
    if not sample.blind:
        return None
    carried = capacity(beliefs(sample.fit.soft[:, :512], sample.fit.scale)).mean() / math.log(2)
    overloaded = sample.dimension / sample.length > 1.2 * carried + 0.02 and sample.evidence < 300
    odd = np.sum(sample.nearest[0] != sample.pattern) > sample.length // 48
    scant = sample.checks <= 4 and sample.evidence < 100
    if overloaded or scant or (odd and share < 0.3):
        return f"a {sample.name} code shows too faintly to tell it from a piece of another code"
    return None


def _unseen_positions(sample: Sample) -> str | None:
    if sample.standard or sample.told_of_erasures or not sample.unseen.any():
        return None
    standard = sample.nearest[0]
    if hidden := np.sum(standard & sample.unseen):
        return f"erased bits hide {hidden} positions that a standard code would use"
    return None


def _rank(rows: Bits) -> int:
    """Over GF(2)."""
    basis: dict[int, int] = {}
    for packed in np.packbits(rows, axis=1):
        row = int.from_bytes(packed.tobytes(), "big")
        while row and row.bit_length() in basis:
            row ^= basis[row.bit_length()]
        if row:
            basis[row.bit_length()] = row
    return len(basis)


_OF_FRAMING = (
    (NO_CODE, _constant_bits),
    (NO_CODE, _no_boundaries),
    (POOR_FIT, _marker),
    (POOR_FIT, _interleaved),
    (POOR_FIT, _strays),
    (POOR_FIT, _slipped),
    (POOR_FIT, _word_goes_on),
)
_OF_CONTENT = (
    (TOO_LITTLE, _few_messages),
    (POOR_FIT, _longer_frame),
    (POOR_FIT, _constant_payload),
    (POOR_FIT, _frozen_for_a_while),
    (POOR_FIT, _loose_checks),
    (POOR_FIT, _tied_bits),
    (TOO_LITTLE, _few_checks),
    (TOO_LITTLE, _faint),
    (TOO_LITTLE, _unseen_positions),
)
