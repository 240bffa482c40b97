"""5G NR's polar chains as a family of hypotheses.

A direction, a payload size and the bits sent fix a code, so no set needs searching. `nr_periods`
finds where words may lie, and `nr_formats` what they are. Here the sizes to try are chosen.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from ..phy.nr_polar import (
    MAX_SEGMENT_BITS,
    NrFormat,
    circular_buffer,
)
from ..phy.rate_matching import RateMatching
from . import readings
from .fitting import DETECTION
from .framing import Framing
from .hypothesis import Hypothesis, Placement
from .markers import frame_bodies, marker_period, packet_sync, without_marker
from .nr_formats import LONGEST_SEARCHED, Place, in_place, of_size
from .nr_periods import SHORTEST, StreamSearch
from .nr_sizes import LIST_SIZE
from .packets import Packets
from .soft import Floats, antipodal
from .window import Window

# In so many words, chance leaves the first bit of one segment zero once in 500.
_FILLER_WORDS = 10
# The most words in a frame that are tried for filling it exactly.
_FRAME_WORDS = 16
# Enough words to show each sent bit by 5 sigmas at -10 dB.
_EXTENT_WORDS = 128
_EDGE_ERRORS = (0, 0), (0, -1), (0, 1), (-1, 0), (1, 0)
# Where a scrambler spans both segments, a half fits every other word, and has half the evidence.
_HALF_FITS = 0.75
# Half way between the ones in a filler bit and in a random one.
_FREE_BIT = 0.25


def nr_codes(window: Window) -> Iterator[Hypothesis]:
    """Behind any markers, and else of the size that is given or of those that NR usually has."""
    space = window.space
    size = int(space.sent_bits or space.period or 0)
    if not window.head.any() or size > 2 * MAX_SEGMENT_BITS:
        return
    # A downlink word also decodes with its marker taken for repeated bits, so markers come first.
    found = [] if space.pinned else list(_behind_markers(window))
    yield from found
    if any(each.score > DETECTION for each in found):
        return
    if not size:
        yield from _of_any_size(window, usual=True)
        return
    aligned = space.aligned or (space.pinned and size == space.period)
    yield from of_size(window, size, None if aligned else StreamSearch(window, size))


def _behind_markers(window: Window) -> Iterator[Hypothesis]:
    """Words in frames of one size, or in packets."""
    space, head = window.space, window.head
    if not space.period and (sync := space.sync or packet_sync(head)):
        packets = Packets(window, sync)
        if len(packets.rows):
            soft, width = packets.rows.ravel(), packets.rows.shape[1]
            yield from _in_frames(window, soft, width, packets.place, [width], [packets.overlap])
    elif (period := space.period or marker_period(head)) and (bodies := frame_bodies(head, period)):
        rest = without_marker(head, period)
        yield from _in_frames(window, rest, period, in_place(window, period), bodies)
        # Where few payload bits change, the marker may be a constant part of the words.
        if period <= LONGEST_SEARCHED and space.sent_bits in (None, period):
            yield from of_size(window, period, StreamSearch(window, period))


def _in_frames(
    window: Window,
    soft: Floats,
    period: int,
    place: Place,
    bodies: list[int],
    starts: Sequence[int] = (),
) -> Iterator[Hypothesis]:
    """`soft` is cut from `window`, and has a frame each `period`. Words fill one of the `bodies`,
    or else any part of one. They are expected at the offsets `starts`, if any."""
    frames = Window(soft, replace(window.space, period=period, aligned=False), window.paired)
    given, longest = window.space.sent_bits, min(max(bodies), LONGEST_SEARCHED)
    stream = StreamSearch(frames, given or longest, starts)
    filling = {body // n for body in bodies for n in range(1, _FRAME_WORDS + 1) if body % n == 0}
    if given:
        yield from of_size(frames, given, stream, (window, place)) if given <= period else ()
        return
    for size in chain(stream.best_of(filling)[:1], stream.periods(True), stream.periods(False)):
        for found in of_size(frames, size, stream, (window, place)):
            if found.score > DETECTION:
                yield _of_best_extent(window, found)
                return
            yield found


def _of_best_extent(window: Window, found: Hypothesis) -> Hypothesis:
    """Where words have gaps between them, they also decode with some bits too many or too few."""
    size, old, whole = found.code.sent_bits, found.placement, window.whole
    start, stop = _downlink_extent(whole, found) if len(found.code.interleaver) else (0, size)
    if (start, stop, old.framing.period) == (0, size, size):
        return found
    # The uplink's interleaver allows for no more than one bit at either end. So does the downlink's
    # extent, which leaves out bits that never change.
    extents = {(0, size), *((start + early, stop + late) for early, late in _EDGE_ERRORS)}
    inside = (old.starts + min(start, 0) > 0) & (old.starts + max(stop, size) < whole.size)

    def of_extent(first: int, last: int, source: Window) -> Hypothesis | None:
        other, words = last - first, old.framing.words
        period = old.framing.period if old.framing.period >= words * other else 0
        sync, gap = whole.space.sync, max(0, old.framing.sync_gap + first)
        framing = Framing(other, old.framing.offset + first, period, words, sync, gap)
        moved = Placement(framing, old.starts[inside] + first, old.readings[inside])
        rows = Window(moved.words(whole).ravel(), replace(whole.space, period=other))
        return next(of_size(rows, other, None, (source, partial(_under_reading, moved))), None)

    # One word more outweighs a bit of each, so all extents are weighed on the same words.
    pinned = replace(whole, space=replace(whole.space, pinned=True))
    scores = {
        extent: rival.score
        for extent in sorted(extents)
        if inside.any() and extent[1] - extent[0] >= SHORTEST
        if (rival := of_extent(*extent, pinned))
    }
    if not scores:
        return found
    best = max(scores, key=scores.__getitem__)
    chosen = found if best == (0, size) else of_extent(*best, whole) or found
    odds = sum(math.exp(score - scores[best]) for score in scores.values()) - 1
    tie = "a bit at either end of the words may or may not belong to them"
    return replace(chosen, ties=chosen.ties + odds, tie=chosen.tie or tie)


def _under_reading(placement: Placement, _size: int, _offset: int, reading: int) -> Placement:
    return replace(placement, readings=readings.composed(placement.readings, reading))


def _downlink_extent(window: Window, found: Hypothesis) -> tuple[int, int]:
    """Where the words really begin and end, from the start that was found."""
    code, placement = found.code, found.placement
    # The downlink sends a stretch of its circular buffer. That is the stretch over which the
    # samples follow the decoded words, whatever sign a scrambler gives each.
    payloads, passed = code.decode_checked(placement.words(window, slice(_EXTENT_WORDS)), LIST_SIZE)
    starts, each = (
        placement.starts[: len(passed)][passed],
        placement.readings[: len(passed)][passed],
    )
    if len(starts) < 2:
        return 0, code.sent_bits
    reach, buffer = LONGEST_SEARCHED, circular_buffer(code.length)
    first = int(np.argmax(buffer == code.rate_matching.sources[0]))
    order = buffer[(first + np.arange(-reach, reach)) % code.length]
    mother = code.replace(rate_matching=RateMatching.plain(code.length), scrambler=None)
    expected = antipodal(mother.encode(payloads[passed])[:, order])
    heard = readings.words_at(np.pad(window.soft, reach), starts, 2 * reach, each, window.paired)
    correlation = np.abs(np.sum((expected - expected.mean(axis=0)) * heard, axis=0))
    inside = np.median(correlation[reach : reach + code.sent_bits])
    sums = np.r_[0, np.cumsum(correlation - inside / 2)]
    stop = int(np.argmax(sums - np.minimum.accumulate(sums)))
    start = int(sums[: stop + 1].argmin())
    return start - reach, stop - reach


def nr_codes_of_other_sizes(window: Window) -> Iterator[Hypothesis]:
    if not (window.space.sent_bits or window.space.period):
        yield from _of_any_size(window, usual=False)


def _of_any_size(window: Window, usual: bool) -> Iterator[Hypothesis]:
    stream = StreamSearch(window, LONGEST_SEARCHED)
    for period in stream.periods(usual):
        found = list(of_size(window, period, stream))
        if found and found[0].score > DETECTION:
            yield from _with_harmonics(window, found[0], stream)
            return
        yield from found


def _with_harmonics(
    window: Window, found: Hypothesis, stream: StreamSearch
) -> Iterator[Hypothesis]:
    """A word of the downlink also decodes from a part of it, or from a stretch that holds it. The
    uplink's interleaver rules that out, but there two segments look like two words."""
    code = found.code
    if len(code.interleaver):
        harmonics = stream.harmonics(code.sent_bits)
        rivals = [found, *(each for size in harmonics for each in of_size(window, size, stream))]
        yield _of_best_extent(window, max(rivals, key=lambda each: each.score))
    elif code.segments == 2 and code.sent_bits % 2 == 0:
        half = next(of_size(window, code.sent_bits // 2, stream), None)
        yield _whole_or_half(window, found, half) if half and half.code.segments == 1 else found
    else:
        doubled = NrFormat(True, 2 * code.payload_bits, 2 * code.sent_bits)
        joins = code.segments < doubled.segments and doubled.sent_bits <= LONGEST_SEARCHED
        whole = next(of_size(window, doubled.sent_bits, stream), None) if joins else None
        yield _whole_or_half(window, whole, found) if whole else found


def _whole_or_half(window: Window, whole: Hypothesis, half: Hypothesis) -> Hypothesis:
    """The shorter word is the likelier, unless a scrambler or a filler bit joins two of them."""
    code = whole.code
    payloads, passed = code.decode_checked(whole.placement.words(window), LIST_SIZE)
    # A filler shows if the second segment's bit in its place changes freely.
    twins = payloads[passed, code.payload_bits // 2]
    filled = code.filler_bits and len(twins) >= _FILLER_WORDS and twins.mean() > _FREE_BIT
    if filled or half.evidence < _HALF_FITS * whole.evidence:
        return whole
    choice = f"each two words may be the segments of one with {2 * half.code.payload_bits} bits"
    return replace(half, choices=(*half.choices, choice))
