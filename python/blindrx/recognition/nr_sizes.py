"""The format of NR words whose length is known, and whose offset is one of a few.

A format's code lies within that of any larger payload in its series. So a few nested codes,
without CRC, find the series and the offset. One decoding then serves to try the CRC of every size.

A scrambler that is the same in every word cancels in the sum of two. All this is therefore done on
the words under each reading, and also on the sums of neighbours.
"""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from ..phy.constructions import LONGEST_5G
from ..phy.nr_polar import NrFormat, NrSeries
from ..phy.polar import Bits, PolarCode
from . import readings
from .arrays import Flags, Indices
from .soft import Floats, likely_scales, soft_bits, without
from .window import Window
from .word_score import WordScorer

_BIT = math.log(2)
_MOST_WORDS, LIST_SIZE = 128, 8
# The nested codes read so many bits, and the CRCs twice as many, but each at least so many words.
_NESTED_BITS, _NESTED_WORDS, _CRC_WORDS = 1 << 15, 12, 48
# The views of two offsets are read in full. More offsets come from a stream, whose period shows
# only at an SNR at which fewer words are enough.
_FULL_VIEWS = 20
# Each nested code has at most a tenth more information bits, and a tenth fewer checks.
_SIZE_STEP = 0.1
_CANDIDATES = 8
# The sum of two equal words is all zeros, which fits every code. A word that agrees with a constant
# in seven bits of eight counts as that.
_CONSTANT = 0.75
# The nats that code and CRC must give together: about 2e7 formats and offsets can be tried.
_ENOUGH = 25.0
_SHOWN, _FEW_CHECKS = 0.0, 24
# An LLR that stands for a certain bit.
_CERTAIN = 14.0
# A format with this share of the best one's evidence may differ from it only by noise.
_TIED = 0.8
# The sizes of one series are tried on the same decoded words, so only a word that passes by chance
# sets them apart. These nats are three such words under CRC11.
_CHANCE_PASSES = 20.0
# A CRC needs these nats, and this share of the words. Where the list of the true code loses half of
# them, that of the outer code keeps about a tenth.
_LEAST_NATS, _LEAST_PASSING = 3, 1 / 16


@dataclass(frozen=True, eq=False)
class View:
    """The words at an offset as LLRs under one reading, and the `rows` to decode: the words
    themselves, or if `summed` the sums of neighbours."""

    offset: int
    reading: int
    summed: bool
    words: Floats
    rows: Floats
    informative: Flags


@dataclass(frozen=True, eq=False)
class Match:
    """A format whose CRC holds, up to a constant, with so many nats of `evidence`. `row` of the
    view is among those that pass, and decodes to `codeword`."""

    evidence: float
    series: NrSeries
    format: NrFormat
    view: View
    row: int
    codeword: Bits

    def reference(self, code: PolarCode) -> Floats:
        """The LLRs of one word as it was sent, scrambler and all."""
        if not self.view.summed:
            return np.where(self.codeword, _CERTAIN, -_CERTAIN).astype(np.float32)
        # Each word whose difference from this one decodes is another look at it, and the better
        # that is known, the more differences decode.
        words = self.view.words
        reference = words[self.row]
        for _ in range(3):
            payloads, passed = code.decode_checked(_sum(words, reference), LIST_SIZE)
            passed[self.row], payloads[self.row] = True, 0
            reference = (words * (1 - 2 * np.float32(code.encode(payloads))))[passed].sum(axis=0)
        return reference.clip(-_CERTAIN, _CERTAIN)


def matches(window: Window, period: int, offsets: Mapping[NrSeries, Sequence[int]]) -> list[Match]:
    """The formats that fit best, if any fit well enough. Among equals the smallest comes first."""
    scale = next(likely_scales(window.head))
    candidates: dict[tuple[NrSeries, int, bool], tuple[float, int, View]] = {}
    for series, starts in offsets.items():
        size = series.most.sent_bits
        views = [view for start in starts for view in _views(window, size, start, period, scale)]
        for evidence, bits, view in _nested_code_scores(series, views) if views else ():
            key = series, view.offset, view.reading >= readings.SWAPPED
            if key not in candidates or evidence > candidates[key][0]:
                candidates[key] = evidence, bits, view
    ranked = sorted(
        ((*candidate, key[0]) for key, candidate in candidates.items()),
        key=lambda candidate: -candidate[0],
    )
    found: list[Match] = []
    for evidence, bits, view, series in ranked[:_CANDIDATES]:
        if ranked[0][0] > _ENOUGH and evidence < ranked[0][0] / 3:
            break
        if evidence < _SHOWN:
            # Only a code with hardly any checks can fail to show.
            bits, sent = series.most.used_bits, series.most.segment_sent_bits
            formats = [each for each in series.formats() if sent - each.used_bits < _FEW_CHECKS]
            if not formats:
                continue
            series = NrSeries(formats[0], series.most)
        passing = list(_crc_matches(series, bits, view))
        most = max((each.evidence for each in passing), default=0)
        least = max(most - _CHANCE_PASSES, _ENOUGH - max(evidence, 0))
        found += [each for each in passing if each.evidence > least]
    found.sort(key=lambda match: -match.evidence)
    return [each for each in found if each.evidence > _TIED * found[0].evidence]


def _sum(first: Floats, second: Floats) -> Floats:
    """The LLRs of the sums of two bits."""
    product = -soft_bits(first, 1) * soft_bits(second, 1)
    return 2 * np.arctanh(product * np.float32(math.tanh(_CERTAIN / 2)))


def _views(window: Window, size: int, offset: int, period: int, scale: float) -> Iterator[View]:
    starts = np.arange(offset, window.size - size + 1, period)[:_MOST_WORDS]
    for reading in readings.READINGS if len(starts) > 1 else ():
        words = scale * readings.words_at(window.soft, starts, size, reading, window.paired)
        words = without(words, tuple(bit for bit in window.space.erased if bit < size))
        # A change of signs cancels in a sum.
        for summed in (False, True) if reading in (readings.AS_IS, readings.SWAPPED) else (False,):
            rows = _sum(words[1:], words[:-1]) if summed else words
            soft = soft_bits(rows, 1)
            informative = np.abs(soft.sum(axis=1)) < _CONSTANT * (soft**2).sum(axis=1)
            yield View(offset, reading, summed, words, rows, informative)


def outer_code(series: NrSeries, bits: int) -> PolarCode:
    """The code without a CRC that holds those of the series with up to `bits` positions."""
    top = series.most
    positions, matching = top.usable_positions()[-bits:], series.rate_matching
    return PolarCode(top.length, positions, rate_matching=matching, segments=top.segments)


def _nested_code_scores(series: NrSeries, views: list[View]) -> Iterator[tuple[float, int, View]]:
    """For each view, the evidence and the size of the nested code that fits best."""
    top = series.most
    share = min(1, _FULL_VIEWS / len(views))
    count = max(_NESTED_WORDS, int(share * _NESTED_BITS / top.sent_bits))
    chosen = [view.rows[np.flatnonzero(view.informative)[:count]] for view in views]
    owners = np.repeat(np.arange(len(views)), [len(rows) for rows in chosen])
    rows, sizes = np.concatenate(chosen), [top.used_bits]
    while True:
        lower = sizes[-1] - max(
            1, int(_SIZE_STEP * min(sizes[-1], top.segment_sent_bits - sizes[-1]))
        )
        if lower < series.least.used_bits:
            break
        sizes.append(lower)
    # A low rate fits any word that is mostly zeros, so a word must beat independent, biased bits.
    ones = ((rows > 0).sum(axis=1) + 1) / (np.count_nonzero(rows, axis=1) + 2)
    bias = top.sent_bits * (_BIT + ones * np.log(ones) + (1 - ones) * np.log1p(-ones))
    evidence = []
    for bits in sizes:
        scores = WordScorer(outer_code(series, bits)).of_words(rows) - bias
        # Successive cancellation fails on many words that the list will mend.
        evidence.append(np.bincount(owners, np.logaddexp(scores, 0) - _BIT, len(views)))
    for view, each in zip(views, np.transpose(evidence), strict=True):
        yield float(each.max()), sizes[each.argmax()], view


def _crc_matches(series: NrSeries, bits: int, view: View) -> Iterator[Match]:
    """Tries every size of the series on what the code of `bits` positions decodes."""
    outer = outer_code(series, bits)
    rows = np.flatnonzero(view.informative)[: max(_CRC_WORDS, 2 * _NESTED_BITS // outer.sent_bits)]
    decoded = outer.decode(view.rows[rows], LIST_SIZE)
    # A word that comes again is no further evidence.
    distinct = list({word.tobytes(): at for at, word in enumerate(decoded) if word.any()}.values())
    decoded, rows = decoded[distinct], rows[distinct]
    for each, fitting, sums in syndromes(series, outer, decoded):
        checks = each.segments * each.crc_bits + each.payload_bits % each.segments
        evidence, passing = _agreement(sums, checks, view.summed)
        if evidence > _LEAST_NATS and len(passing) > _LEAST_PASSING * len(rows):
            first = fitting[passing[0]]
            yield Match(evidence, series, each, view, rows[first], outer.encode(decoded[first]))


def syndromes(
    series: NrSeries, outer: PolarCode, decoded: Bits
) -> Iterator[tuple[NrFormat, Indices, Indices]]:
    """Each format, those words of the outer code that lie within its own, and their remainders."""
    top, bits = series.most, outer.info_bits
    u = decoded.reshape(len(decoded), top.segments, bits)
    ranks = bits - np.argsort(top.usable_positions()[-bits:])
    needed = (u.any(axis=1) * ranks).max(axis=1)
    formats = [each for each in series.formats() if each.used_bits >= needed.min(initial=bits)]
    table = np.zeros((len(formats), top.length), np.uint32)
    firsts = []
    for each, columns in zip(formats, table, strict=True):
        positions = np.sort(each.positions()[0])
        columns[positions] = _crc_columns(each.crc)[-each.info_bits :][each.interleaver()]
        firsts.append(positions[0])
    sums = kernels.sum_syndromes(u.reshape(-1, bits), table[:, outer.info_positions].T)
    places = 1 << top.crc_bits * np.arange(top.segments)
    remainders = places @ sums.reshape(len(u), top.segments, len(formats))
    for each, first, column in zip(formats, firsts, remainders.T, strict=True):
        within = needed <= each.used_bits
        if each.payload_bits % each.segments:
            within &= ~u[:, 0, outer.info_positions == first].any(axis=1)
        yield each, np.flatnonzero(within), column[within]


def _agreement(remainders: Indices, checks: int, zero: bool) -> tuple[float, list[int]]:
    """The nats for the remainders being equal, and those that are. Unless they must be `zero`, the
    first may also be spent on a mask."""
    values = remainders.tolist()
    best: tuple[float, list[int]] = 0.0, []
    for value in {0} if zero or not values else {0, statistics.mode(values)}:
        equal = [at for at, each in enumerate(values) if each == value]
        choices = math.log(math.comb(len(values), len(equal)))
        best = max(best, ((len(equal) - bool(value)) * checks * _BIT - choices, equal))
    return best


@cache
def _crc_columns(name: str) -> NDArray[np.uint32]:
    """The remainder of a 1 at each place of the longest message. Shorter ones take the end."""
    crc, size = kernels.crc.named(name), LONGEST_5G
    return np.array([crc.of_bits(np.arange(size) == at) for at in range(size)], np.uint32)
