"""5G NR's polar chains as a family of hypotheses.

A direction, a payload size and the bits sent fix a code, so no set needs searching. `nr_periods`
finds where words may lie, `nr_sizes` their format, and `scramblers` what is added to each of them.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from ..phy.nr_polar import (
    BCH_BLOCKS,
    BCH_SENT_BITS,
    MAX_SEGMENT_BITS,
    PAYLOAD_BITS,
    RNTI_BITS,
    NrFormat,
    circular_buffer,
    dci_crc_mask,
    nr_series,
)
from ..phy.polar import PolarCode
from ..phy.rate_matching import RateMatching
from . import readings
from .fitting import DETECTION
from .framing import Framing
from .hypothesis import Hypothesis, Placement, weigh
from .markers import frame_bodies, marker_period, packet_sync, without_marker
from .nr_periods import SHORTEST, StreamSearch
from .nr_sizes import Match, matches, outer_code, syndromes
from .packets import Packets
from .scramblers import GOLD_BITS, NAMING_COST, Coset, Mask, common_scramblers, explain, gold
from .soft import Floats, antipodal
from .window import Window

LONGEST_SEARCHED = 2304
# In so many words, chance leaves the first bit of one segment zero once in 500.
_FILLER_WORDS = 10
# The most words in a frame that are tried for filling it exactly.
_FRAME_WORDS = 16
# Enough words to show each sent bit by 5 sigmas at -10 dB.
_EXTENT_WORDS = 128
# The most formats whose scrambler is solved for.
_EXPLAINED = 4
_FORMATS = len(PAYLOAD_BITS["dci"]) + len(PAYLOAD_BITS["uci"])

# From a word's size, offset and reading to all the words.
Place = Callable[[int, int, int], Placement]


@dataclass(frozen=True, eq=False)
class _Explanation:
    match: Match
    code: PolarCode
    coset: Coset

    @property
    def cost(self) -> float:
        """Constant bits are common in payloads, so a bit that no word uses counts against a size
        only slightly. The first of these two cancels what an unnamed scrambler gains by it."""
        return self.coset.cost + 2 * math.log(2) * self.match.format.payload_bits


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
    yield from _of_size(window, size, None if aligned else StreamSearch(window, size))


def _behind_markers(window: Window) -> Iterator[Hypothesis]:
    """Words in frames of one size, or in packets."""
    space, head = window.space, window.head
    if not space.period and (sync := space.sync or packet_sync(head)):
        packets = Packets(window, sync)
        if len(packets.rows):
            soft, width = packets.rows.ravel(), packets.rows.shape[1]
            yield from _in_frames(window, soft, width, packets.place, [width])
    elif (period := space.period or marker_period(head)) and (bodies := frame_bodies(head, period)):
        rest = without_marker(head, period)
        yield from _in_frames(window, rest, period, _in_place(window, period), bodies)
        # Where few payload bits change, the marker may be a constant part of the words.
        if period <= LONGEST_SEARCHED and space.sent_bits in (None, period):
            yield from _of_size(window, period, StreamSearch(window, period))


def _in_frames(
    window: Window, soft: Floats, period: int, place: Place, bodies: list[int]
) -> Iterator[Hypothesis]:
    """`soft` is cut from `window`, and has a frame each `period`. Words fill one of the `bodies`,
    or else any part of one."""
    frames = Window(soft, replace(window.space, period=period, aligned=False), window.paired)
    given, longest = window.space.sent_bits, min(max(bodies), LONGEST_SEARCHED)
    stream = StreamSearch(frames, given or longest)
    filling = {body // n for body in bodies for n in range(1, _FRAME_WORDS + 1) if body % n == 0}
    if given:
        yield from _of_size(frames, given, stream, (window, place)) if given <= period else ()
        return
    for size in chain(stream.best_of(filling)[:1], stream.periods(True), stream.periods(False)):
        for found in _of_size(frames, size, stream, (window, place)):
            yield found
            if found.score > DETECTION:
                for other in _rival_sizes(window, found):
                    if other != size and SHORTEST <= other <= period:
                        yield from _of_size(frames, other, stream, (window, place))
                return


def _rival_sizes(window: Window, found: Hypothesis) -> list[int]:
    """Where no period gives the size, a word also decodes with some bits too many or too few."""
    code, placement = found.code, found.placement
    if not len(code.interleaver):  # The uplink's interleaver allows no more than one.
        return [code.sent_bits - 1, code.sent_bits + 1]
    # The downlink sends a stretch of its circular buffer. That is the stretch over which the
    # samples follow the decoded words, whatever sign a scrambler gives each.
    payloads, passed = code.decode_checked(placement.words(window, slice(_EXTENT_WORDS)), 8)
    starts, each = (
        placement.starts[: len(passed)][passed],
        placement.readings[: len(passed)][passed],
    )
    if len(starts) < 2:
        return []
    reach, whole, buffer = LONGEST_SEARCHED, window.whole, circular_buffer(code.length)
    first = int(np.argmax(buffer == code.rate_matching.sources[0]))
    order = buffer[(first + np.arange(-reach, reach)) % code.length]
    mother = code.replace(rate_matching=RateMatching.plain(code.length), scrambler=None)
    expected = antipodal(mother.encode(payloads[passed])[:, order])
    heard = readings.words_at(np.pad(whole.soft, reach), starts, 2 * reach, each, whole.paired)
    correlation = np.abs(np.sum((expected - expected.mean(axis=0)) * heard, axis=0))
    inside = np.median(correlation[reach : reach + code.sent_bits])
    sums = np.r_[0, np.cumsum(correlation - inside / 2)]
    stop = int(np.argmax(sums - np.minimum.accumulate(sums)))
    return [stop - int(sums[: stop + 1].argmin())]


def _in_place(window: Window, period: int) -> Place:
    return lambda size, at, reading: Placement.regular(window, Framing(size, at, period), reading)


def nr_codes_of_other_sizes(window: Window) -> Iterator[Hypothesis]:
    if not (window.space.sent_bits or window.space.period):
        yield from _of_any_size(window, usual=False)


def _of_any_size(window: Window, usual: bool) -> Iterator[Hypothesis]:
    stream = StreamSearch(window, LONGEST_SEARCHED)
    for period in stream.periods(usual):
        found = list(_of_size(window, period, stream))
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
        yield found
        for period in stream.harmonics(code.sent_bits):
            yield from _of_size(window, period, stream)
    elif code.segments == 2 and code.sent_bits % 2 == 0:
        half = next(_of_size(window, code.sent_bits // 2, stream), None)
        yield _whole_or_half(window, found, half) if half and half.code.segments == 1 else found
    else:
        doubled = NrFormat(True, 2 * code.payload_bits, 2 * code.sent_bits)
        joins = code.segments < doubled.segments and doubled.sent_bits <= LONGEST_SEARCHED
        whole = next(_of_size(window, doubled.sent_bits, stream), None) if joins else None
        yield _whole_or_half(window, whole, found) if whole else found


def _whole_or_half(window: Window, whole: Hypothesis, half: Hypothesis) -> Hypothesis:
    """The shorter word is the likelier, unless a scrambler or a filler bit joins two of them."""
    code = whole.code
    payloads, passed = code.decode_checked(whole.placement.words(window), 8)
    # A filler shows if the second segment's bit in its place changes freely.
    twins = payloads[passed, code.payload_bits // 2]
    filled = code.filler_bits and len(twins) >= _FILLER_WORDS and twins.mean() > 0.25
    if filled or half.evidence < 0.75 * whole.evidence:
        return whole
    choice = f"each two words may be the segments of one with {2 * half.code.payload_bits} bits"
    return replace(half, choices=(*half.choices, choice))


def _of_size(
    window: Window,
    size: int,
    stream: StreamSearch | None,
    cut_from: tuple[Window, Place] | None = None,
) -> Iterator[Hypothesis]:
    """The best hypothesis for words of `size` bits, if there is one. If `window` was `cut_from`
    another, the words are placed in that."""
    space, period = window.space, window.space.period or size
    # A period limits the lengths of plain codes, but not of punctured or repeated ones.
    limited = not space.period or 2 * space.lengths[-1] <= period
    catalogue = [
        each for each in nr_series(size) if each.most.length in space.lengths or not limited
    ]
    offsets = stream.offsets(catalogue, period) if stream else {each: [0] for each in catalogue}
    fitting = matches(window, period, offsets)
    found = [each for match in _narrowed(window, fitting) for each in _explain(window, match)]
    if not found:
        return
    best = min(found, key=lambda each: each.cost)
    sizes = 1 if space.sent_bits or space.period else LONGEST_SEARCHED
    grids = sizes * (period if stream else 1)
    source, place = cut_from or (window, _in_place(window, period))
    yield weigh(
        source,
        best.coset.of(best.code),
        place(size, best.match.view.offset, best.coset.reading),
        -math.log(grids * _FORMATS) - best.coset.cost,
        choices=list(_choices(best, found, fitting)),
    )


def _narrowed(window: Window, found: list[Match]) -> list[Match]:
    """The few matches that are worth explaining.

    A CRC does not see constant bits before the first that changes, so hundreds of sizes may tie.
    Then the scrambler is taken off with a code that holds them all, and the CRC must be zero.
    """
    if len(found) <= _EXPLAINED:
        return found
    first, top = found[0], found[0].series.most
    tied = [each for each in found if each.series is first.series and each.view is first.view]
    solvable = top.segment_sent_bits - GOLD_BITS - int(NAMING_COST / math.log(2)) - 1
    largest = max(each.format.used_bits for each in tied)
    outer = outer_code(first.series, max(first.format.used_bits, min(largest, solvable)))
    word = _word(window, first, first.format.code())
    cosets = list(explain(outer, word, [Mask("")], common_scramblers(top.sent_bits)))
    least = min(each.cost for each in cosets)
    decoded = np.array(
        [each.of(outer).decode(word[each.reading], 8) for each in cosets if each.cost < least + 1]
    )
    sizes = {
        each.payload_bits for each, _, sums in syndromes(first.series, outer, decoded) if 0 in sums
    }
    # Those that leave too few checks to solve for a scrambler without their CRC come next.
    tied.sort(
        key=lambda each: (each.format.payload_bits not in sizes, each.format.used_bits <= solvable)
    )
    return [first, *[each for each in tied if each is not first][:_EXPLAINED]]


def _word(window: Window, match: Match, code: PolarCode) -> dict[int, Floats]:
    """One word as sent, under each reading that differs from the view's only in its signs."""
    view, reference = match.view, match.reference(code)
    ones, start = np.ones(view.offset + code.sent_bits + 1, np.float32), np.array([view.offset])
    signs = [
        readings.words_at(ones, start, code.sent_bits, reading, window.paired)[0]
        for reading in readings.READINGS
    ]
    return {
        reading: reference * signs[view.reading] * signs[reading]
        for reading in readings.READINGS
        if (reading ^ view.reading) < readings.SWAPPED
    }


def _explain(window: Window, match: Match) -> Iterator[_Explanation]:
    sizes = match.format
    code = sizes.code(name="NR UCI" if sizes.uplink else "NR downlink")
    scramblers = common_scramblers(sizes.sent_bits)
    masks = [
        Mask(code.name),
        Mask(f"{code.name}, CRC mask {{:#x}}", 0, sizes.crc_bits, NAMING_COST),
    ]
    if not sizes.uplink:
        masks += [Mask("NR DCI, RNTI {:#06x}", dci_crc_mask(sizes.payload_bits, 0), RNTI_BITS)]
        if sizes.payload_bits in PAYLOAD_BITS["bch"] and sizes.sent_bits == BCH_SENT_BITS:
            masks[0] = Mask("NR BCH")
            scramblers = scramblers + [gold(BCH_SENT_BITS, at) for at in range(1, BCH_BLOCKS)]
    costs = readings.costs(window.paired)
    for coset in explain(code, _word(window, match, code), masks, scramblers):
        yield _Explanation(match, code, replace(coset, cost=coset.cost + costs[coset.reading]))


def _choices(best: _Explanation, found: list[_Explanation], fitting: list[Match]) -> Iterator[str]:
    """What the data leave open."""
    if best.coset.masked:
        yield "the payloads are masked by a constant, as the scrambler is not known"
    # The signs of a reading cost up to half a nat.
    tied = [each for each in found if each.coset.cost < best.coset.cost + 1]
    rivals = fitting if best.coset.masked else [each.match for each in tied]
    size = best.code.payload_bits
    if sizes := sorted({each.format.payload_bits for each in rivals} - {size}):
        span = " to ".join(map(str, sorted({sizes[0], sizes[-1]})))
        yield f"payloads of {span} bits fit as well, if the further bits never change"
    names = {each.coset.name for each in tied if each.code.payload_bits == size}
    if others := sorted(names - {best.coset.name}):
        yield f"with other signs, the same payloads are {' or '.join(others)}"
