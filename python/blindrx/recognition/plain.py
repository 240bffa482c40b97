"""The families of plain codes, whose words have 2^n bits: in a stream, in frames and in packets."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from ..phy.rate_matching import RateMatching
from .alignment import STRONG_EVIDENCE, Candidate, Grid, find_candidates
from .fitting import DETECTION, PlacedFit, explain, fit_placement, track_and_refit
from .framing import Framing
from .hypothesis import Hypothesis, Placement, with_marker
from .markers import marker_period, marker_size, recurring_patterns, without_marker
from .packets import Packets
from .payload_model import without_repeats
from .soft import Floats, likely_scales, soft_bits
from .window import SearchSpace, Window

# Evidence that random bits reach once in a thousand searches.
WEAK_DETECTION = DETECTION - float(np.log(1000))
# The most candidates that are fitted, of those within this share of the best score and a few nats.
_FINALISTS, _CLOSE, _CLOSE_NATS = 4, 0.85, 15.0
# The search is repeated if the fit moves the scale by more than 2 dB, or for an undesigned set by
# more than 0.6 dB. Both are logs of ratios.
_SCALE_SHIFT = {True: 0.47, False: 0.14}
# With less than this share of the best score, a fit is not worth tracking, nor a piece splitting.
_WORTH_TRACKING, _WORTH_SPLITTING = 0.6, 0.5
# A greedy search understates a weak code, so candidates are kept down to this net evidence.
_LEAST_SCORE = -3.0
# A standard code with this many nats is not a part of another at the same offset.
_BEYOND_RIVALS = 300.0

# A longer word is explained if it keeps this share of the score of its halves. A CRC adds more.
_WORTH_JOINING = 0.97
# A marker that makes the period a power of two is about as long as the word, or longer.
_LONG_MARKER = 0.4
# A CRC ends the search if its fit has this share of the best score. A counter can explain the rest.
_CHECKED_SHARE = 0.8

Place = Callable[[Grid], Placement]


def in_stream(window: Window) -> Iterator[Hypothesis]:
    """Words that follow one another, or the period that the user gave."""
    head, period = window.head, window.space.period or 0
    if period > window.space.lengths[-1] and not window.space.aligned:
        head = without_marker(head, period)
    # The other scales are tried on the first window, and on any window or large part that differs.
    minor = not window.stands_out or 2 * window.size < window.whole.size
    scales = 1 if minor else None
    return _search(window, head, window.space, _in_place(window), scales)


def between_markers(window: Window) -> Iterator[Hypothesis]:
    """Frames of one size, with a fixed pattern or a gap of zeros in each."""
    period = None if window.space.period else marker_period(window.head)
    if period:
        marker = marker_size(window.head, period)
        # Constant payload bits show at a word's own period, but seldom in a long run.
        if marker and (period not in window.space.lengths or marker >= _LONG_MARKER * period):
            lengths = [n for n in window.space.lengths if n <= period - marker // 2]
            space = replace(window.space, lengths=lengths, period=period, aligned=False)
            rest = without_marker(window.head, period)
            found = list(_search(window, rest, space, _in_place(window))) if lengths else []
            yield from found
            # Words that leave no room for the marker show that it was a part of idle ones, which
            # may be longer.
            if any(each.placement.framing.period == each.code.sent_bits for each in found):
                yield from in_stream(window)


def among_repeats(window: Window) -> Iterator[Hypothesis]:
    """Idle and repeated words fit a code with no information bits, and would draw the search."""
    if (rest := without_repeats(window.head)) is not None:
        yield from _search(window, rest, window.space, _in_place(window))


def after_syncs(window: Window) -> Iterator[Hypothesis]:
    """Packets with gaps of any length. What follows each sync word is stacked, and searched."""
    given = window.space.sync
    for sync in [given] if given else recurring_patterns(window.head):
        packets = Packets(window, sync)
        # Words mostly start right behind the sync word, whose end can draw a search of all offsets.
        for skipped, aligned in (packets.overlap, True), (0, False):
            rows = packets.rows[:, skipped:]
            lengths = [n for n in window.space.lengths if n <= rows.shape[1]]
            if not lengths:
                continue
            space = replace(window.space, lengths=lengths, period=rows.shape[1], aligned=aligned)
            found = list(_search(window, rows.ravel(), space, _in_packets(packets, skipped)))
            yield from found
            if any(each.code.crc for each in found):
                return


def _in_packets(packets: Packets, skipped: int) -> Place:
    return lambda grid: packets.place(grid.length, skipped + grid.offset)


def _in_place(window: Window) -> Place:
    return lambda grid: Placement.regular(window, Framing(grid.length, grid.offset, grid.period))


def _search(
    window: Window, soft: Floats, space: SearchSpace, place: Place, scales: int | None = None
) -> Iterator[Hypothesis]:
    """Finds candidates in `soft`, which is cut from `window`, at each scale until one is clear."""
    to_beat = WEAK_DETECTION
    for scale in islice(likely_scales(soft), scales):
        found = _fit_candidates(window, soft, space, place, scale)
        # At a scale far from the true one, a search may have seen only part of the code.
        if found and abs(np.log(found[0].fit.scale / scale)) > _SCALE_SHIFT[found[0].standard]:
            found = _ranked(found + _fit_candidates(window, soft, space, place, found[0].fit.scale))
        # Copies fit a code at any offset, so only the other words show the right one.
        if found and found[0].has_copies and (rest := without_repeats(soft)) is not None:
            found = _ranked(found + _fit_candidates(window, rest, space, place, found[0].fit.scale))
        if not found or found[0].score - space.cost(found[0].matching.length) < to_beat:
            continue
        best, to_beat = found[0], found[0].score
        rivals = [each for each in found if each.score > _CLOSE * best.score - DETECTION]
        for each in _shorter(window, best, space)[::-1] + rivals:
            if hypothesis := explain(window, each, space.cost(each.matching.length)):
                yield hypothesis
                # No rival can make up for a CRC. Nor can a longer word with an undesigned set, if
                # a shorter one and its payload model explain the same checks.
                checked = hypothesis.code.crc and each.score > _CHECKED_SHARE * best.score
                odd = best.fit.evidence - best.fit.score > best.matching.length / 4
                shorter = odd and each.matching.length < best.matching.length
                if shorter:
                    shorter = hypothesis.score > best.score + with_marker(window, best.placement)[1]
                if hypothesis.standard and (checked or shorter):
                    return
        # In a plain stream, the screen has tried the longer words.
        if space.period or best.placement.framing.period != best.matching.length:
            yield from _longer(window, best, space.cost(best.matching.length))
        if best.fit.score > STRONG_EVIDENCE * best.fit.soft.size or (
            best.standard and best.score > 4 * DETECTION
        ):
            return


def _fit_candidates(
    window: Window, soft: Floats, space: SearchSpace, place: Place, scale: float
) -> list[PlacedFit]:
    """Fits the candidates that might win, best first."""
    candidates = [
        candidate
        for candidate in find_candidates(soft_bits(soft, scale), space)
        if candidate.score > _LEAST_SCORE
    ]
    for candidate in candidates:
        seen = window.by_length.get(candidate.grid.length, 0)
        window.by_length[candidate.grid.length] = max(seen, candidate.score)
    candidates = [candidate for candidate in candidates if len(place(candidate.grid).starts) > 1]

    tracked: dict[tuple[RateMatching, bytes, bytes], float] = {}

    def fitted(candidate: Candidate) -> PlacedFit:
        matching = RateMatching.plain(
            candidate.grid.length, bit_reversed=candidate.grid.bit_reversed
        )
        first = fit_placement(window, matching, place(candidate.grid), scale, candidate.differenced)
        if (count := _words_in_one(first, space)) > 1:
            first = _split(window, first, count)
        # Tracking is slow, and finds the same words for the same code wherever it starts.
        key = first.matching, first.fit.info_set.tobytes(), first.fit.values.tobytes()
        if key in tracked or first.score < _WORTH_TRACKING * max(tracked.values(), default=0):
            return first
        tracked[key] = first.score
        return track_and_refit(window, first, candidate.differenced)

    if not candidates:
        return []
    close = [
        candidate
        for candidate in candidates[:_FINALISTS]
        if candidate.score > _CLOSE * candidates[0].score - _CLOSE_NATS
    ]
    found = [fitted(close[0])]
    found += [
        fitted(candidate) for candidate in close[1:] if not _covers(found[0], place(candidate.grid))
    ]
    # Differences are noisier, so their candidates understate a code with frozen values.
    if not _ranked(found)[0].standard:
        others = [
            candidate
            for candidate in candidates
            if candidate.differenced and candidate.score > WEAK_DETECTION
        ][:2]
        found += [fitted(candidate) for candidate in others if candidate not in close]
    return _ranked(found)


def _covers(placed: PlacedFit, other: Placement) -> bool:
    """Whether a weaker candidate only cuts the same words again, or several of them at once."""
    own = placed.placement
    in_step = (
        other.framing.length >= own.framing.length
        and np.isin(other.starts, own.starts).mean() > 0.5
    )
    return in_step and placed.standard and placed.score > _BEYOND_RIVALS


def _ranked(fits: list[PlacedFit]) -> list[PlacedFit]:
    """The best candidate of each placement and bit order, best first."""
    by_score = sorted(fits, key=lambda each: each.score)
    best = {(each.matching, each.placement.starts.tobytes()): each for each in by_score}
    return sorted(best.values(), key=lambda each: -each.score)


def _can_halve(length: int, space: SearchSpace) -> bool:
    return length // 2 >= space.lengths[0] and not space.pinned


def _words_in_one(placed: PlacedFit, space: SearchSpace) -> int:
    """Two words of one code are also a word of twice the length, and so on."""
    fit, order = placed.fit, placed.matching.sources
    info_set, values = fit.info_set[order], fit.values[order]
    while _can_halve(len(info_set), space) and np.array_equal(*info_set.reshape(2, -1)):
        if values[: len(values) // 2].any():
            break
        info_set, values = info_set[len(info_set) // 2 :], values[len(values) // 2 :]
    return len(order) // len(info_set)


def _split(window: Window, placed: PlacedFit, count: int) -> PlacedFit:
    old, length = placed.placement, placed.matching.length // count
    framing = replace(old.framing, length=length, words=count * old.framing.words)
    starts = (old.starts[:, None] + length * np.arange(count)).ravel()
    placement = Placement(framing, starts, old.readings.repeat(count))
    if old.framing.period == count * length:
        framing = Framing(length, old.framing.offset % length, length)
        placement = replace(placement, framing=framing)
        if not old.cost and len(starts) * length > window.whole.size / 2:
            placement = Placement.regular(window.whole, framing, old.reading)
    matching = RateMatching.plain(length, bit_reversed=placed.matching.sources[1] != 1)
    return fit_placement(
        window, matching, placement, placed.fit.scale, bool(placed.fit.values.any())
    )


def _shorter(window: Window, placed: PlacedFit, space: SearchSpace) -> list[PlacedFit]:
    """A counter or a slow field ties each word to the next, so that several look like one long word
    with more frozen bits. The pieces of an odd word are therefore its rivals."""
    found, best = [], placed.score
    while (
        placed.fit.info_set.any()
        and not placed.standard
        and _can_halve(placed.matching.length, space)
        and best > _BEYOND_RIVALS
    ):
        placed = track_and_refit(window.whole, _split(window, placed, 2), False)
        if placed.score < _WORTH_SPLITTING * best:
            break
        found.append(placed)
    return found


def _longer(window: Window, placed: PlacedFit, search_cost: float) -> Iterator[Hypothesis]:
    """Half a word is a word of a weaker code, and a marker may have hidden the whole one."""
    length, whole = 2 * placed.matching.length, window.whole
    if length not in whole.space.lengths or whole.space.pinned or placed.score < _BEYOND_RIVALS:
        return
    matching = RateMatching.plain(length, bit_reversed=placed.matching.sources[1] != 1)
    scale, differenced = placed.fit.scale, bool(placed.fit.values.any())
    fits = [
        fit_placement(whole, matching, each, scale, differenced)
        for each in placed.placement.joined()
    ]
    for best in _ranked(fits)[:1]:
        if best.score > _WORTH_JOINING * placed.score:
            found = explain(whole, best, search_cost)
            if found and found.standard:
                yield found
            if best.score > placed.score and not (found and found.code.crc):
                yield from _longer(whole, best, search_cost)
