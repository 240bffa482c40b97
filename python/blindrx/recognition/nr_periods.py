"""Where NR's words may lie in a stream: the periods, and the offsets within one.

The lightest parity checks of each series of formats are tried at all offsets at once. No scrambler,
mask or polarity hides them.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from itertools import groupby, product
from typing import Any

import numpy as np

from ..blindrx_python import kernels
from ..phy.nr_polar import NrSeries, nr_series
from . import readings
from .markers import without_idle
from .payload_model import without_repeats
from .soft import likely_scales, soft_bits, strength
from .window import Window

# Each period gets checks that promise so many nats. That scatters by about 10, and the best of the
# 3e7 wrong periods, offsets and series reaches 15. Below -9 dB the estimate of the noise can be
# 3 dB too good, so there the usual sizes get four times as many.
_WANTED, _WANTED_OF_WEAK_BITS = 45.0, 180.0
# A downlink check holds at up to half of all offsets, so centring leaves a quarter of its energy.
_CENTRING = 6.0
# Checks that promise no more are not worth their time.
_HOPELESS = 10.0
# A period has to reach the second figure. The best few that reach only the first get more checks.
_PROMISING, _CONVINCING, _RESCANNED = 9.0, 18.0, 4
# So many periods are ranked, by checks that promise so many nats. This share of the best ties.
_RANKED, _RANKING, _TIED = 300, 500.0, 0.9
_RANKED_IN_FRAMES = 16
# Constant bits make every multiple of their period a candidate, so only the best few are followed.
_FOLLOWED = 3
# 12 payload bits, a CRC of 6 and 3 parity-check bits.
SHORTEST = 21
# The time to scan a size grows as its words get fewer, so unusual sizes need twice as many.
_FEWEST_WORDS, _MOST_WORDS = 4, 128
# NR's highest rate is 0.8 on PUCCH and 0.82 on PUSCH. Above it the checks have hundreds of bits and
# would take most of the time, so at unusual sizes they are left out.
_HIGHEST_RATE = 0.85
# The downlink has no channel interleaver, so neighbouring offsets keep most checks. It takes
# all of them to narrow the choice to so many.
_OFFSETS = 6
# An offset needs so many nats beyond the best that chance gives one of them.
_PEAK = 5.0
_RATIOS = [Fraction(ratio) for ratio in ("1/4", "1/3", "1/2", "2/3", "3/2", "2", "3", "4")]
# Below a strength of 0.2 (-9 dB), the sums of two words decode at no rate that NR has. Only words
# without a scrambler can be named then, and their checks show better coherently. Between these two
# figures, the usual sizes are scanned both ways.
_SCRAMBLED, _BOTH_WAYS = 0.2, (0.15, 0.75)
# Noise alone is estimated at up to this strength (-12.5 dB), so a lower estimate means nothing.
_WEAKEST = 0.1
# A code decodes at about 2 dB below where its rate is the strength to this power.
_RATE_POWER = 1.5
# Coarse quantisation seldom gives so many zeros in a row.
_ERASED_STRETCH = 8
# An offset is followed if it has this share of the best one's evidence.
_NEAR_PEAK = 0.7


@dataclass(frozen=True)
class _Stream:
    scan: Any
    strength: float
    coherent: bool
    # The share of the words that are not idle.
    heard: float
    # Of the frames that the words lie in. With 0 they follow one another.
    frame: int
    # Of the mother code, if the user gave it.
    length: int | None
    highest_rate: float = 1.0

    def _check_sets(self, series: NrSeries, period: int, bits: int, wanted: float) -> Iterator[Any]:
        """Those of the code with `bits` positions, and then lighter ones of ever smaller codes."""
        top, least, promise = series.most, series.least.used_bits, _HOPELESS
        usable, words = top.usable_positions(), min(self.scan.words(period), _MOST_WORDS)
        codes = top.length, *top.segment_matching(), usable
        given = self.strength, words, self.coherent
        while bits >= least:
            checks = kernels.light_checks(*codes, bits, *given, wanted, self.heard)
            if checks.promise > promise:
                promise = checks.promise
                yield checks
            if bits == least or promise >= wanted:
                return
            # A quarter fewer positions, or twice as many frozen ones, bring a lighter family.
            bits = max(least, bits - max(1, min(bits // 4, len(usable) - bits)))

    def promise(self, size: int, wanted: float, centred: bool = True) -> float:
        """The most evidence at any offset, among the codes that this stream could carry."""
        best, period = 0.0, self.frame or size
        rate = min(self.strength**_RATE_POWER, self.highest_rate)
        for series in _catalogue(size):
            if self.length not in (None, series.most.length):
                continue
            carried = int(series.most.segment_sent_bits * rate) + 1
            bits, uplink = min(series.most.used_bits, carried), series.most.uplink
            more = _CENTRING if centred and not (uplink or self.coherent) else 1
            for checks in self._check_sets(series, period, bits, more * wanted):
                best = max(best, self.scan.scan(checks, period, centred).max())
        return best

    def peaks(self, series: NrSeries, period: int) -> Iterator[tuple[int, float]]:
        """The best offsets, and their evidence."""
        wanted = 4 * _WANTED if series.most.uplink else math.inf
        for checks in self._check_sets(series, period, series.most.used_bits, wanted):
            evidence = self.scan.scan(checks, period, False)
            enough = max(math.log(period) + _PEAK, _NEAR_PEAK * evidence.max())
            best = np.argsort(-evidence, kind="stable")[:_OFFSETS].tolist()
            yield from ((at, evidence[at]) for at in best if evidence[at] > enough)


# Evidence for a period in a stream.
_Candidate = tuple[float, int, _Stream]


@lru_cache(maxsize=4096)
def _catalogue(size: int) -> list[NrSeries]:
    """The series, but as one where only their CRCs differ."""
    joined: dict[tuple[object, ...], NrSeries] = {}
    for series in nr_series(size):
        top = series.most
        key = top.uplink, top.segments, top.length, top.scheme
        joined[key] = NrSeries(joined.get(key, series).least, top)
    return list(joined.values())


def _ranked(candidates: list[_Candidate], wanted: float) -> list[_Candidate]:
    again = [
        (stream.promise(period, wanted, False), period, stream) for _, period, stream in candidates
    ]
    return sorted(again, key=lambda candidate: -candidate[0])


class StreamSearch:
    """For words of up to `longest` bits, at the window's period if it has one. The offsets
    `starts` are tried whatever the checks show."""

    def __init__(self, window: Window, longest: int, starts: Sequence[int] = ()) -> None:
        self._starts = starts
        self._longest = min(longest, window.size // _FEWEST_WORDS)
        self._frame = frame = window.space.period or 0
        self._samples, self._size_step = window.size, 1 if frame else window.space.size_step
        length = None if frame else window.space.length
        # Idle QPSK may alternate. Longer periods are a low-rate word's best checks.
        soft = without_idle(window.head, period=2)
        if (unrepeated := without_repeats(soft)) is not None:
            soft = unrepeated
        typical = soft[np.convolve(soft != 0, np.ones(_ERASED_STRETCH, bool), "same")]
        heard = np.count_nonzero(soft) / max(np.count_nonzero(window.head), 1)
        # Clipping and fading make bits look weaker than they are, so try the strongest level too.
        scales = list(likely_scales(soft))
        levels = list(dict.fromkeys([*scales[:1], *sorted(scales)[-1:]]))
        self._streams: list[_Stream] = []
        self._likely_streams: list[_Stream] = []
        hard = not (len(typical) and np.ptp(np.abs(soft[soft != 0])))
        for scale, reading in product(levels, (readings.AS_IS, readings.SWAPPED)):
            bits = soft_bits(readings.read(soft, reading), scale)
            scan = kernels.offset_scan(bits, soft_bits(typical, scale), frame or longest)
            level = max(strength(typical, scale), _WEAKEST)
            stream = _Stream(scan, level, level < _SCRAMBLED, heard, frame, length)
            self._streams.append(stream)
            if (hard or scale == levels[0]) and (window.paired or reading == readings.AS_IS):
                self._likely_streams.append(stream)
                if _BOTH_WAYS[0] < level < _BOTH_WAYS[1]:
                    self._streams.append(replace(stream, coherent=not stream.coherent))

    def periods(self, usual: bool) -> Iterator[int]:
        """Those at which NR's checks show, best first: among the usual sizes, or the others."""
        sizes = np.arange(SHORTEST, self._longest + 1)
        sizes = sizes[sizes % self._size_step == 0]
        if not usual:
            sizes = sizes[2 * _FEWEST_WORDS * sizes <= self._samples]
        common, by_fours = (sizes % 12 == 0) | (sizes % 16 == 0), sizes % 4 == 0
        if usual:
            yield from self._best(sizes[common].tolist(), self._streams, _WANTED_OF_WEAK_BITS)
            return
        streams = [replace(each, highest_rate=_HIGHEST_RATE) for each in self._likely_streams]
        for others in by_fours & ~common, ~by_fours:
            yield from self._best(sizes[others].tolist(), streams, _WANTED)

    def best_of(self, sizes: Iterable[int]) -> list[int]:
        """The few of these sizes at which NR's checks show best."""
        possible = [size for size in sizes if SHORTEST <= size <= self._longest]
        return self._best(possible, self._likely_streams, _WANTED)

    def harmonics(self, period: int) -> list[int]:
        """Those that show checks too, among the periods in a simple ratio to this one."""
        exact = (period * ratio for ratio in _RATIOS)
        sizes = [int(size) for size in exact if size % 1 == 0 and size <= self._longest]
        return self._best(sizes, self._streams, _WANTED_OF_WEAK_BITS)

    def _best(self, periods: list[int], streams: list[_Stream], of_weak_bits: float) -> list[int]:
        wanted_of = {
            stream: of_weak_bits if stream.coherent and stream in self._likely_streams else _WANTED
            for stream in streams
        }
        candidates = []
        for period in periods if streams else ():
            promises = {each: each.promise(period, nats) for each, nats in wanted_of.items()}
            stream = max(promises, key=promises.__getitem__)
            if promises[stream] > _PROMISING:
                candidates.append((promises[stream], period, stream))
        candidates.sort(key=lambda candidate: -candidate[0])
        clear = [candidate for candidate in candidates if candidate[0] > _CONVINCING]
        clear += [
            (first, period, stream)
            for first, period, stream in candidates[len(clear) : _RESCANNED]
            if stream.promise(period, _RANKING) > _CONVINCING
        ]
        # A few checks cannot tell a period from those that share a factor with it. Where bits
        # repeat, it takes all of them to tell it from its neighbours.
        # In frames, a word of the downlink shows at most sizes, and any one will do.
        ranked = _ranked(clear[: _RANKED_IN_FRAMES if self._frame else _RANKED], _RANKING)
        tied = [candidate for candidate in ranked if candidate[0] > _TIED * ranked[0][0]]
        if len(tied) > 1 and not self._frame:
            ranked[: len(tied)] = _ranked(tied, math.inf)
        return [period for _, period, _ in ranked[:_FOLLOWED]]

    def offsets(self, catalogue: Sequence[NrSeries], period: int) -> dict[NrSeries, list[int]]:
        """The likeliest for the codes of each series. Most series have none."""
        found: dict[NrSeries, dict[int, float]] = {
            series: dict.fromkeys(self._starts, 0.0) for series in catalogue
        }
        for _, streams in groupby(self._streams, lambda stream: stream.strength):
            for stream, series in product(streams, catalogue):
                found[series].update(stream.peaks(series, period))
            if any(peak > 2 * _WANTED for peaks in found.values() for peak in peaks.values()):
                break
        return {series: list(peaks) for series, peaks in found.items()}
