"""The family of plain codes that are punctured or shortened, to a size that is not known.

Some light parity checks of such a code survive whole, at fixed places in each word. Their products
therefore have the words' period. For the few sizes that show so, every scheme and offset is tried.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from heapq import nlargest
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from ..phy.constructions import LENGTHS
from ..phy.rate_matching import SCHEMES, RateMatching, bit_reversal
from . import priors, readings
from .alignment import FEWEST_SCREENED_WORDS, SEARCH_INLIER_PROB, difference, overlapping_rows
from .arrays import Indices
from .fitting import DETECTION, explain, fit_placement, track_and_refit
from .framing import Framing
from .hypothesis import Hypothesis, Placement
from .markers import frame_bodies, marker_period, packet_sync, without_idle
from .packets import Packets
from .payload_model import without_copies
from .plain import WEAK_DETECTION
from .soft import Floats, likely_scales, soft_bits
from .window import SearchSpace, Window

# Below the least size, any short block code is some punctured polar code.
SIZES = range(17, 2305)
# A screen of 16 words fills the widest vectors once.
_FEWEST_WORDS, _FOLDED_WORDS, _SCREENED_WORDS, _SCORED_WORDS = 12, 128, 16, 64
# These hold enough others if four words in five are idle.
_COMPARED_WORDS = 5 * _SCORED_WORDS
# A rate of 0.8 leaves this share of the evidence that idle words give to a plain code.
_HOPELESS = 0.2
# The words that a frame may hold, and how many of the sizes that follow from them are tried.
_FRAME_WORDS, _FRAMED_SIZES = range(1, 9), 6
# A candidate with this share of the best score is fitted too. Schemes that give the same words tie,
# so twice as many of those are.
_RIVAL = 0.7
# A normal score passes this once in 10^8, and a window has some 10^5 pairs of a size and a check.
_PERIODIC = 5.6
# The time grows with the samples. These hold 21 words of the largest size.
_FOLDED_SAMPLES = 3 << 14
# Pieces below this size may have too few checks to show, and cost little to pass over.
_SHORT_PIECE = 100
# A size that is out by a few bits keeps most of the evidence, so it takes all words to rank these.
_RESCORED_SIZES = 32
_SHAPES_TRIED, _SIZES_TRIED, _SCREENED, _FINALISTS = 12, 2, 8, 3


class _Candidate(NamedTuple):
    score: float
    words: int
    matching: RateMatching
    offset: int
    reading: int
    differenced: bool


def punctured_or_shortened(window: Window) -> Iterator[Hypothesis]:
    scale = next(likely_scales(window.head), None)
    if not scale:
        return
    if sync := window.space.sync or packet_sync(window.head):
        yield from _in_packets(Packets(window, sync), scale)
        return
    soft = soft_bits(window.head, scale)
    for sent, period in _sizes(window, soft):
        to_beat = -math.inf
        # Equal pieces of a word have its light checks too, so twice the size is the next guess.
        while True:
            found = list(_in_stream(window, soft, scale, sent, period))
            yield from found
            if any(each.code.crc and each.standard for each in found):
                return
            best = max((each.evidence for each in found), default=-math.inf)
            given = window.space.sent_bits or window.space.period or sent != period
            possible = 2 * sent in SIZES and 2 * sent * FEWEST_SCREENED_WORDS <= len(soft)
            if given or (best <= to_beat and sent >= _SHORT_PIECE) or not possible:
                break
            to_beat, sent, period = max(best, to_beat), 2 * sent, 2 * period


def _in_stream(
    window: Window, soft: Floats, scale: float, sent: int, period: int
) -> Iterator[Hypothesis]:
    def place(candidate: _Candidate) -> Placement:
        return Placement.regular(window, Framing(sent, candidate.offset, period), candidate.reading)

    if len(soft) < period + sent:
        return
    # With an even period, negating I adds the same to every word, and cancels in their sums.
    tried = [each for each in readings.UP_TO_POLARITY if period % 2 or not each & 1]
    candidates = []
    for reading in tried if window.paired else [readings.AS_IS]:
        rows = overlapping_rows(readings.read(soft, reading), sent, period, period)
        rows = without_copies(rows[:, :_COMPARED_WORDS], sent)[:, :_SCORED_WORDS]
        offsets = range(1 if window.space.aligned else period)
        for each in _candidates(window, rows, sent, offsets):
            candidates.append(each._replace(reading=each.reading ^ reading))
    yield from _fitted(window, candidates, scale, place)


def _in_packets(packets: Packets, scale: float) -> Iterator[Hypothesis]:
    """Each word starts at its sync word, so every size can be tried."""
    window, rows = packets.window, soft_bits(packets.rows, scale).T
    # Sync words are mostly whole bytes, and the constant bits beside them are the words'.
    extra = 0 if window.space.sync else len(packets.sync) % 8
    for offset in dict.fromkeys([packets.overlap - extra, packets.overlap]):
        if len(rows) < offset + SIZES[0]:
            return
        behind = without_copies(rows[offset:, :_COMPARED_WORDS], _SHORT_PIECE)[:, :_SCORED_WORDS]
        given = window.space.sent_bits
        candidates = [
            each._replace(offset=offset)
            for sent in ([given] if given else _best_sizes(window, behind))
            if sent <= len(behind)
            for each in _candidates(window, behind, sent, range(1))
        ]
        yield from _fitted(
            window,
            candidates,
            scale,
            lambda each: packets.place(each.matching.sent_bits, each.offset, each.reading),
        )


def _best_sizes(window: Window, rows: Floats) -> list[int]:
    """The few at which the first words of aligned `rows` score best."""
    few = rows[:, :_SCREENED_WORDS]

    def score(sent: int) -> float:
        scores = (each.score for each in _candidates(window, few, sent, range(1)))
        return max(scores, default=-math.inf)

    return nlargest(_RESCORED_SIZES, [n for n in SIZES if n <= len(rows)], key=score)


def _sizes(window: Window, soft: Floats) -> list[tuple[int, int]]:
    """The likeliest pairs of a word's size and its period."""
    space = window.space
    period = space.period or marker_period(soft)
    if space.sent_bits:
        framed = [(space.sent_bits, period)] if period and period >= space.sent_bits else []
        return list(
            dict.fromkeys(framed + [(space.sent_bits, space.sent_bits)] * (not space.period))
        )
    sizes = []
    if period:
        bodies = frame_bodies(soft, period)
        sizes = [(body // n, period) for n in _FRAME_WORDS for body in bodies if body % n == 0]
        sizes.insert(1, (period, period))
    if not space.period:
        # What looks idle may also be the lightest checks of a low rate.
        busy = without_idle(soft)
        periods = check_periods(busy, space)
        periods += check_periods(soft, space) if busy is not soft else []
        # On QPSK, only every other word of an odd size starts with a symbol.
        periods = [each // 2 for each in periods if window.paired and each % 4 == 2] + periods
        sizes = sizes[:_FRAMED_SIZES] + [(each, each) for each in periods]
    return [each for each in dict.fromkeys(sizes) if each[0] >= SIZES[0] and each[0] not in LENGTHS]


def check_periods(soft: Floats, space: SearchSpace) -> list[int]:
    """The sizes, other than powers of two, at which light parity checks recur. Best first."""
    head = soft[:_FOLDED_SAMPLES]
    periods = np.arange(1, max(SIZES[0], min(SIZES[-1], len(head) // _FEWEST_WORDS) + 1))
    sizes = periods[(periods >= SIZES[0]) & (periods % space.size_step == 0)]
    peaks = []
    for length in [space.length] if space.length else LENGTHS:
        matched = sizes[(sizes < length) & (2 * sizes > length)]
        for shape, own in _check_shapes(length, matched) if len(matched) else ():
            taps = np.broadcast_to(shape, (len(own), shape.shape[-1]))
            # The heaviest checks show only at an SNR at which few words are enough.
            scores = kernels.fold_checks(
                head, taps, own, _FOLDED_WORDS // (1 + 3 * (taps.shape[1] > 16))
            )
            peaks.append((scores.max(), taps[scores.argmax()], own[scores.argmax()]))
    # Any size that shares a factor with the period scores too, but less over the same samples. Only
    # the energy counts that a size has beyond its largest power of two, which pieces may share.
    periods, found = (
        periods[(periods % space.size_step == 0) | (periods & periods - 1 == 0)],
        Counter[int](),
    )
    twos = periods & -periods
    for _, taps, size in sorted(peaks, key=lambda each: -each[0])[:_SHAPES_TRIED]:
        if kernels.fold_checks(soft, taps, [size], len(soft))[0] > _PERIODIC:
            scores = kernels.fold_checks(soft, np.tile(taps, (len(periods), 1)), periods, len(soft))
            energies = scores * np.sqrt(periods)
            excess = (energies - energies[np.searchsorted(periods, twos)]) / np.sqrt(
                np.maximum(periods - twos, 1)
            )
            # Slow changes also show at the sizes beside their period, but less than at that.
            rivals = (energies - _PERIODIC * np.sqrt(periods))[periods == twos]
            if excess.max() > _PERIODIC and energies[excess.argmax()] > rivals.max():
                period = int(periods[excess.argmax()])
                found[period << ((SIZES[0] - 1) // period).bit_length()] += int(excess.max())
    return [size for size, _ in found.most_common(_SIZES_TRIED)]


def _check_shapes(length: int, sizes: Indices) -> Iterator[tuple[NDArray[np.intp], Indices]]:
    """The distances between a check's bits, in one row or one for each size, and those sizes."""
    # Where a block is left out, a check sums over a few digits of the index, as in a whole word:
    # high digits in natural order, and low ones in bit-reversed order.
    for digits in (
        length >> np.arange(1, 6),
        length >> np.arange(2, 7),
        1 << np.arange(5),
        2 << np.arange(5),
    ):
        for chosen in range(3, 32, 2):
            distances = digits[chosen >> np.arange(5) & 1 == 1]
            if distances.min() > 0 and distances.sum() < length:
                yield np.array(list(product((0, 1), repeat=len(distances)))) @ distances, sizes
    # Where the gaps are spread, a check takes one bit from each of several equal parts of the word.
    # Some parts have one more gap than others, which lies before that bit or after it.
    for parts in (n for n in (4, 8, 16, 32) if 2 * n <= length):
        gaps, extra = np.divmod(length - sizes[:, None], parts)
        kept = length // parts - gaps - (bit_reversal(parts) < extra)
        for each in kept[:, :-1], kept[:, 1:], kept[:, :0:-1], kept[:, -2::-1]:
            yield np.pad(np.cumsum(each, axis=1), ((0, 0), (1, 0))), sizes
        # A shortened bit is known, so the check over all parts holds without it.
        for weight in range(parts // 2 + 1, parts):
            if len(own := sizes[abs(sizes * parts / length - weight) < 1]):
                yield from ((np.arange(weight) * step, own) for step in (1, length // parts))


def _candidates(window: Window, rows: Floats, sent: int, offsets: range) -> list[_Candidate]:
    """The best offset for each scheme. Shortened bits are 0, so there the reading matters too.

    Sums of neighbouring words hide neither reading nor frozen values, but are noisier.
    """
    length, lengths = 1 << (sent - 1).bit_length(), window.space.lengths
    if sent == length or (len(lengths) == 1 and length not in lengths):
        return []
    kinds = product(SCHEMES[:4], window.space.orders)
    matchings = dict.fromkeys(RateMatching.plain(length, sent, *kind) for kind in kinds)
    tries = [(each, readings.AS_IS, False) for each in matchings]
    tries += [(each, readings.INVERTED, False) for each in matchings if len(each.shortened)]
    tries += [(each, readings.AS_IS, True) for each in matchings if rows.shape[1] > 1]
    rows = np.ascontiguousarray(rows)
    views = {False: rows, True: difference(rows)}
    few = {key: np.ascontiguousarray(view[:, :_SCREENED_WORDS]) for key, view in views.items()}
    candidates = []
    for matching, reading, differenced in tries:
        own, taps, sign = priors.of_matching(matching), np.full(length, -1), -1 if reading else 1
        taps[matching.sources] = np.arange(sent)
        score = partial(
            kernels.score_offsets,
            inlier_prob=SEARCH_INLIER_PROB,
            prior=own.cautious,
            taps=taps,
            shortened=own.shortened,
        )
        best = np.array(offsets)
        if len(best) > _SCREENED:
            # The first quarter of the usable positions holds the lightest checks.
            horizon = np.flatnonzero(own.usable)[max(sent // 4, min(sent - 1, 32))]
            best = np.argsort(-score(sign * few[differenced], offsets=best, horizon=horizon))[
                :_SCREENED
            ]
        scores = score(sign * views[differenced], offsets=best)
        candidates.append(
            _Candidate(
                scores.max(),
                rows.shape[1],
                matching,
                int(best[scores.argmax()]),
                reading,
                differenced,
            )
        )
    return candidates


def _fitted(
    window: Window,
    candidates: list[_Candidate],
    scale: float,
    place: Callable[[_Candidate], Placement],
) -> Iterator[Hypothesis]:
    candidates = sorted(
        (candidate for candidate in candidates if candidate.score > WEAK_DETECTION),
        key=lambda candidate: -candidate.score,
    )
    # One rate matching of each kind and order, at each size and offset.
    cost = math.log(8 * len(SIZES) * (candidates[0].matching.sent_bits if candidates else 1))
    seen: set[tuple[RateMatching, int]] = set()
    for candidate in candidates:
        placement = place(candidate)
        # Fitting is slow, and cannot make a candidate win that is far behind a plain code's.
        expected = candidate.score * max(1, len(placement.starts) / candidate.words)
        if expected < _HOPELESS * max(window.by_length.values(), default=0):
            break
        share = (candidate.score + DETECTION) / candidates[0].score
        if share < (_RIVAL if len(seen) < _FINALISTS else 1) or len(seen) == 2 * _FINALISTS:
            break
        if (candidate.matching, candidate.offset) in seen or len(placement.starts) < 2:
            continue
        seen.add((candidate.matching, candidate.offset))
        first = fit_placement(window, candidate.matching, placement, scale, candidate.differenced)
        if hypothesis := explain(
            window, track_and_refit(window, first, candidate.differenced), cost
        ):
            yield hypothesis
