"""From a size and where its words may lie to a hypothesis: `nr_sizes` finds the format, and
`scramblers` what is added to each word."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..phy.nr_polar import (
    BCH_BLOCKS,
    BCH_SENT_BITS,
    PAYLOAD_BITS,
    RNTI_BITS,
    dci_crc_mask,
    nr_series,
)
from ..phy.polar import PolarCode
from . import readings
from .framing import Framing
from .hypothesis import Hypothesis, Placement, weigh
from .nr_periods import StreamSearch
from .nr_sizes import LIST_SIZE, Match, matches, outer_code, syndromes
from .payload_model import text_bits
from .residuals import SPARE_WORDS
from .scramblers import GOLD_BITS, NAMING_COST, Coset, Mask, common_scramblers, explain, gold
from .soft import Floats
from .window import Window

LONGEST_SEARCHED = 2304
# The most formats whose scrambler is solved for.
_EXPLAINED = 4
# Of so many words, up to this share may pass a short CRC though they are wrong.
_CHECKED_WORDS, _MISDECODED = 256, 0.05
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


def in_place(window: Window, period: int) -> Place:
    return lambda size, at, reading: Placement.regular(window, Framing(size, at, period), reading)


def of_size(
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
    source, place = cut_from or (window, in_place(window, period))
    hypothesis = weigh(
        source,
        best.coset.of(best.code),
        place(size, best.match.view.offset, best.coset.reading),
        -math.log(grids * _FORMATS) - best.coset.cost,
        choices=list(_choices(best, found, fitting)),
    )
    # A CRC cannot see leading zeros. A lone one is rare, but a field of them may be of any length.
    rivals = _other_sizes(best, found, fitting)
    if rivals and not best.coset.masked and _starts_with_zeros(source, hypothesis):
        tie = "the payloads start with zeros, and a CRC cannot tell how many there are"
        hypothesis = replace(hypothesis, ties=len(rivals), tie=tie)
    yield hypothesis


def _starts_with_zeros(window: Window, found: Hypothesis) -> bool:
    words = found.placement.words(window, slice(_CHECKED_WORDS))
    payloads, passed = found.code.decode_checked(words, LIST_SIZE)
    distinct = np.unique(payloads[passed], axis=0)
    if len(distinct) < SPARE_WORDS:
        return False
    # Text starts with a lone zero.
    is_text = text_bits(np.pad(distinct, ((0, 0), (1, 0)))) is not None
    return is_text or bool(np.mean(distinct[:, 0]) < _MISDECODED)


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
        [
            each.of(outer).decode(word[each.reading], LIST_SIZE)
            for each in cosets
            if each.cost < least + 1
        ]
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


def _tied(best: _Explanation, found: list[_Explanation]) -> list[_Explanation]:
    """The signs of a reading cost up to half a nat."""
    return [each for each in found if each.coset.cost < best.coset.cost + 1]


def _other_sizes(best: _Explanation, found: list[_Explanation], fitting: list[Match]) -> list[int]:
    """The payload sizes that fit as well."""
    rivals = fitting if best.coset.masked else [each.match for each in _tied(best, found)]
    return sorted({each.format.payload_bits for each in rivals} - {best.code.payload_bits})


def _choices(best: _Explanation, found: list[_Explanation], fitting: list[Match]) -> Iterator[str]:
    """What the data leave open."""
    if best.coset.masked:
        yield "the payloads are masked by a constant, as the scrambler is not known"
    tied, size = _tied(best, found), best.code.payload_bits
    if sizes := _other_sizes(best, found, fitting):
        span = " to ".join(map(str, sorted({sizes[0], sizes[-1]})))
        yield f"payloads of {span} bits fit as well, if the further bits never change"
    names = {each.coset.name for each in tied if each.code.payload_bits == size}
    if others := sorted(names - {best.coset.name}):
        yield f"with other signs, the same payloads are {' or '.join(others)}"
