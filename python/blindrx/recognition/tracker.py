"""Finds the words of a known code in a stream, through slips, fades, gaps and bursts.

While most words fit where the framing expects them, only those places are scored. Otherwise every
offset is, and the best path through the scores is taken, on which a jump costs what it takes to
name it. The CRC and the sync word then choose each word's reading.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..phy.polar import PolarCode
from . import readings
from .arrays import Flags, Indices
from .framing import Framing
from .markers import find_sync, sync_scores
from .soft import Floats, antipodal, without
from .word_score import WordScorer

# A jump over d samples costs this plus ln d. The n-th offset in noise then yields a word with a
# chance below exp(-JUMP) / n, which sums to under 1% for a billion samples.
JUMP = 8.0
# A word that is expected and does not fit costs as if one in twenty failed.
_MISS = 3.0
# A change of reading costs less than one CRC of 16 bits gains. Between packets it is usual.
_READING_SLIP, _READING_AFTER_GAP = 9.0, 3.0
# The expected places are given up when misfits outnumber fits by this many words.
_LOST = 4
# So many misfits in a row, between words that fit, still count as words: a fade and not a pause.
_LONGEST_FADE = 16
# Dropped samples let a word begin before the last has ended.
_OVERLAP = 8
_SCAN_SAMPLES, _FOLLOW_SAMPLES = 1 << 14, 1 << 17
_GRIDS = 4
# At a usual score of so many nats, about a third of the words fail. That estimate stays within
# these shares, and counts as much as so many words that were seen.
_FAILING_SCORE, _FAILING_SHARES, _PRIOR_WORDS = 8, (0.1, 0.9), 10
# A word with this share of the usual score is in its place. One that is out by a sample has less.
_USUAL_SHARE = 0.75
# A word that agrees with a constant in seven bits of eight counts as idle.
_IDLE_AGREEMENT = 0.75


class Source(Protocol):
    """Soft bits by their index. If they are `paired`, an even one and the next are one symbol."""

    @property
    def paired(self) -> bool: ...

    @property
    def size(self) -> int: ...

    def span(self, start: int, stop: int) -> Floats: ...


@dataclass(frozen=True)
class Words:
    """Each word's first sample, reading and score. It `fits` if its CRC holds, or without a CRC if
    it is likelier a word than noise."""

    starts: Indices
    readings: Indices
    scores: Floats
    fits: Flags

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: slice | Flags | Indices) -> "Words":
        return Words(*(getattr(self, each.name)[chosen] for each in fields(self)))

    @classmethod
    def join(cls, *parts: "Words") -> "Words":
        kinds = zip(fields(cls), (np.int64, np.int64, np.float32, bool), strict=True)
        return cls(
            *(
                np.concatenate([np.empty(0, kind), *(getattr(part, each.name) for part in parts)])
                for each, kind in kinds
            )
        )


class _Node(NamedTuple):
    """A word at the end of the best path that leads to it. `grid` is its frames' offset, and the
    reading that it was scored under."""

    total: float
    start: int
    grid: tuple[int, int]
    score: float
    before: "_Node | None"


class Tracker:
    """Call `advance` whenever the source has grown. Indices are the source's.

    With `typical`, the usual score of a word, the framing's offset is believed from the start.
    """

    def __init__(
        self,
        code: PolarCode,
        framing: Framing,
        source: Source,
        reading: int = readings.AS_IS,
        erased: tuple[int, ...] = (),
        first: int = 0,
        typical: float | None = None,
    ) -> None:
        self.code, self.framing, self._source, self._erased = code, framing, source, erased
        self._scorer = WordScorer(code, erased)
        self._classes = self._alike(reading)
        self._first = self._scanned = self.end = first
        self._grid = None if typical is None else (framing.offset % framing.step, reading)
        self._typical = typical
        self._metrics = -readings.costs(source.paired) * (typical is None)
        self._metrics[reading] += 1 if typical is None else _READING_SLIP / 2
        self._counted = self._misfits = 0

    @property
    def settled(self) -> int:
        """No word that is yet to come starts before this."""
        reach = self._reach(_LONGEST_FADE) + self.framing.step * bool(self.framing.period)
        return max(self._first, self.end - _OVERLAP, self._scanned - reach)

    def advance(self, final: bool = True, stop: int | None = None) -> Iterator[Words]:
        """The words up to `stop`. Unless that is `final`, those in doubt wait for more samples."""
        stop = self._source.size if stop is None else stop
        while True:
            lost = self._grid is None or not self.framing.period or self._scanned > self.end
            while not lost:
                starts, lost, exhausted = self._follow(stop)
                if len(starts):
                    yield self._take(starts, self._grid)
                if exhausted and not (lost or final):
                    return
                lost |= exhausted
            last = self._scanned + max(_SCAN_SAMPLES, 4 * self.framing.length) >= stop
            if len(words := self._acquire(stop, final and last)):
                yield words
            if last:
                break
        if final and self._grid and stop - self.end < self._reach(0) + self.framing.step:
            starts = self.framing.starts(self.end, stop, self._grid[0])
            if len(starts) and self.framing.period:
                yield self._take(starts, self._grid)

    def at(self, starts: Indices, scored_as: Indices | int | None = None) -> Words:
        """Words whose places are known, and perhaps the readings under which they were found."""
        starts = starts[starts + self.framing.length <= self._source.size]
        if not len(starts):
            return Words.join()
        gains = np.zeros((len(starts), len(readings.READINGS)))
        if scored_as is not None:
            gains[
                self._classes[np.broadcast_to(scored_as, len(starts))][:, None] != self._classes
            ] = -np.inf
        elif len(tried := np.unique(self._classes)) > 1:
            for each in tried:
                fit = self._scorer.of_words(self.soft(starts, each))
                gains[:, self._classes == each] = fit.clip(0)[:, None]
        chosen, passed = self._choose_readings(starts, gains)
        scores = self._scorer.of_words(self.soft(starts, chosen))
        return Words(starts, chosen, scores, scores > 0 if passed is None else passed)

    def soft(self, starts: Indices, chosen: Indices | int, length: int | None = None) -> Floats:
        """The words at `starts` as a decoder takes them, or `length` samples from each."""
        first = int(starts[0]) & ~1
        stretch = self._source.span(first, int(starts[-1]) + (length or self.framing.length) + 1)
        words = readings.words_at(
            stretch, starts - first, length or self.framing.length, chosen, self._source.paired
        )
        return words if length else without(words, self._erased)

    def _alike(self, preferred: int) -> Indices:
        """For each reading, the first that turns the same streams into words of this code."""
        framing, paired = self.framing, self._source.paired
        starts = framing.offset % 2 + np.arange(8) * (framing.length + 2 - framing.step % 2)
        starts += np.arange(8) * (framing.length % 2)
        bits = np.random.default_rng(0).integers(0, 2, (8, self.code.payload_bits), np.uint8)
        sent = np.ones(starts[-1] + framing.length + 2, np.float32)
        sent[starts[:, None] + np.arange(framing.length)] = 2.0 * self.code.encode(bits) - 1
        perfect, classes = self._scorer(sent, starts).min(), np.full(len(readings.READINGS), -1)
        if not paired:
            starts, sent = np.arange(8) * framing.length, antipodal(self.code.encode(bits))
        for first in preferred, readings.AS_IS, readings.INVERTED, *readings.READINGS:
            heard = readings.read(sent, readings.undoing(first))
            for other in np.flatnonzero(classes < 0) if classes[first] < 0 else ():
                if self._scorer(readings.read(heard, other), starts).min() > perfect - 0.5:
                    classes[other] = first
        return classes

    def _reach(self, least: int) -> int:
        """The samples in the longest run of misfits that this link makes once in a thousand."""
        expected = np.clip(
            math.exp(-(self._typical or math.inf) / _FAILING_SCORE), *_FAILING_SHARES
        )
        share = (self._misfits + _PRIOR_WORDS * expected) / (self._counted + _PRIOR_WORDS)
        words = np.clip(math.log(1e-3) / math.log(share), least, 4 * _LONGEST_FADE)
        return int(words * self.framing.step / len(self.framing.slots)) * bool(self.framing.period)

    def _take(
        self, starts: Indices, grid: tuple[int, int] | None, scored_as: Indices | None = None
    ) -> Words:
        assert grid
        words = self.at(starts, grid[1] if scored_as is None else scored_as)
        self.end = int(starts[-1]) + self.framing.length
        self._scanned, self._grid = self.end, grid
        self._counted += len(words)
        self._misfits += int(np.sum(words.scores <= 0))
        return words

    def _follow(self, stop: int) -> tuple[Indices, bool, bool]:
        """The expected words that can be accepted, whether misfits follow them, and whether the
        samples are used up."""
        assert self._grid
        most = np.clip(self._counted, 32, None) * self.framing.step
        limit = min(stop, self.end + max(min(most, _FOLLOW_SAMPLES), 4 * _LOST * self.framing.step))
        starts = self.framing.starts(self.end, limit, self._grid[0])
        if not len(starts):
            return starts, False, True
        # A word that is out by a sample keeps some checks, so to fit it needs half the usual score.
        scores = self._scorer.of_words(self.soft(starts, self._grid[1]))
        margin = np.r_[0, np.cumsum(np.where(scores > max(self._typical or 0, 0) / 2, 1, -1))]
        behind = np.maximum.accumulate(margin) - margin
        lost = np.flatnonzero(behind >= _LOST)
        count = np.flatnonzero(behind[: lost[0] if lost.size else None] == 0)[-1]
        return starts[:count], bool(lost.size) or (not count and limit < stop), limit == stop

    def _acquire(self, stop: int, final: bool) -> Words:
        """Takes the words of the best path through the next stretch."""
        length = self.framing.length
        first = max(self._first, self._scanned - _OVERLAP)
        stop = min(stop, self._scanned + max(_SCAN_SAMPLES, 4 * length))
        path = self._best_path(self._candidates(first, stop))
        # A better word may yet overlap the last, unless that is as good as words usually are.
        usual = _USUAL_SHARE * max(self._typical or math.inf, 2 * JUMP)
        while path and not final and path[-1].start + 2 * length > stop and path[-1].score < usual:
            path.pop()
        if path and not final and path[-1].total <= 0:
            path.clear()

        words = self._along(path) if path else Words.join()
        # Weak words show only in runs, so stretches overlap by several.
        self._scanned = max(
            self._scanned, stop - max(2 * length, min(8 * length, _SCAN_SAMPLES // 2))
        )
        return words

    def _along(self, path: list[_Node]) -> Words:
        """The path's words, and the expected ones between them that did not fit."""
        framing, end, grid = self.framing, self.end, self._grid
        starts: list[int] = []
        scored_as: list[int] = []
        self._typical = float(np.mean([node.score for node in path]))
        fade, margin = self._reach(_LONGEST_FADE) + self._room, self._reach(0) + framing.length
        for node in path:
            gap, is_first = node.start - end, not (self._counted or starts)
            bridged = gap < margin if is_first else node.grid == grid and gap <= fade
            if bridged and framing.period and gap >= framing.length:
                starts += framing.starts(end, node.start, node.grid[0]).tolist()
            starts.append(node.start)
            scored_as += [node.grid[1]] * (len(starts) - len(scored_as))
            end, grid = node.start + framing.length, node.grid
        return self._take(np.array(starts), grid, np.array(scored_as))

    @property
    def _room(self) -> int:
        """The samples between two frames."""
        return self.framing.step - len(self.framing.slots) * self.framing.length

    def _candidates(self, first: int, stop: int) -> list[tuple[int, int, float, float]]:
        """(start, reading, score, sync word's score) wherever a word is likelier than noise."""
        framing, length, paired = self.framing, self.framing.length, self._source.paired
        origin = max(self._first, first - framing.lead_in) & ~1
        soft, offsets = self._source.span(origin, stop), np.arange(first, stop - length + 1)
        syncs = np.zeros(len(soft) + framing.lead_in + 1, np.float32)
        if framing.sync:
            at, scores = find_sync(soft, framing.sync, paired)
            syncs[at + framing.lead_in] = scores
        marked = offsets[syncs[offsets - origin] > 0]
        tried = self._classes if paired else self._classes[[readings.AS_IS, readings.INVERTED]]
        found = []
        for reading in {*tried.tolist(), *(self._grid or ())[1:]} if len(offsets) else ():
            if paired or reading in tried:
                # For real values the class may be named by a reading that needs a word's start.
                whole = reading if paired else 3 * (reading != self._classes[readings.AS_IS])
                peaks = self._peaks(readings.read(soft, whole), offsets - origin) + origin
            else:
                peaks = offsets[:0]
            phases = {int(peak - slot) for peak in peaks[:_GRIDS] for slot in framing.slots}
            grids = (
                framing.starts(first, stop, each) for each in {*phases, *(self._grid or ())[:1]}
            )
            starts = np.unique(np.concatenate([peaks, marked, *grids]))
            if not len(starts):
                continue
            scores = np.maximum(self._scorer.of_words(self.soft(starts, reading)), -_MISS)
            kept = scores + syncs[starts - origin] > 0
            columns = (each[kept].tolist() for each in (starts, scores, syncs[starts - origin]))
            found += [(start, reading, *rest) for start, *rest in zip(*columns, strict=True)]
        return sorted(found)

    def _peaks(self, soft: Floats, offsets: Indices) -> Indices:
        """The offset with the best score above 0 in each half of a word's length, best first."""
        length, scores = self.framing.length, self._scorer(soft, offsets)
        # Idle zeros are a word at every offset, so they cannot show the right one.
        sums = np.r_[0, np.cumsum(np.sign(soft))]
        scores[np.abs(sums[offsets + length] - sums[offsets]) > _IDLE_AGREEMENT * length] = 0
        blocks = np.pad(scores, (0, -len(scores) % (length // 2))).reshape(-1, length // 2)
        best = blocks.argmax(axis=1) + np.arange(len(blocks)) * (length // 2)
        best = best[blocks.max(axis=1) > 0]
        return offsets[best[np.argsort(-scores[best], kind="stable")]]

    def _best_path(self, candidates: list[tuple[int, int, float, float]]) -> list[_Node]:
        length, step, slots = self.framing.length, self.framing.step, self.framing.slots.tolist()
        apart, room = length - min(_OVERLAP, length // 8), self._room
        best = root = _Node(0.0, self.end - length, self._grid or (-1, -1), 0.0, None)
        # The latest node on each grid, and the best node at each start.
        latest, nodes, ended = {root.grid: root}, [root], 0
        for start, reading, score, sync in candidates:
            while ended < len(nodes) and nodes[ended].start + apart <= start:
                best, ended = nodes[ended] if nodes[ended].total > best.total else best, ended + 1
            jumped, own = best.total - JUMP - math.log(max(start - best.start, length)), root
            for slot in slots:
                grid, total, before = ((start - slot) % step, reading), jumped, best
                if same := latest.get(grid):
                    missed = max(0, (start - same.start - room) * len(slots) // step - 1)
                    if same.total - _MISS * missed > jumped:
                        total, before = same.total - _MISS * missed, same
                node = latest[grid] = _Node(
                    total + score + sync * (not slot), start, grid, score, before
                )
                own = node if own is root or node.total > own.total else own
            nodes.append(own)
        path, last = [], max(nodes, key=lambda node: node.total)
        while last.before:
            path.append(last)
            last = last.before
        return path[::-1]

    def _choose_readings(
        self, starts: Indices, fits: NDArray[np.float64]
    ) -> tuple[Indices, Flags | None]:
        """The likeliest sequence of readings, by Viterbi's algorithm, and where the CRC holds."""
        code, current = self.code, int(self._metrics.argmax())
        gains = fits + self._sync_gains(starts)
        passed = np.zeros(gains.shape, bool)
        for reading in (
            sorted(readings.READINGS, key=lambda each: each != current) if code.crc else ()
        ):
            open_ = np.isfinite(gains[:, reading]) & ~passed[:, current]
            if open_.any():
                passed[open_, reading] = code.decode_checked(self.soft(starts[open_], reading))[1]
        gains += passed * (code.info_bits * code.segments - code.payload_bits) * math.log(2)
        if (gains[:, current] >= gains.max(axis=1)).all():
            self._metrics = np.maximum(
                self._metrics + (gains - gains[:, current, None]).sum(axis=0), -_READING_SLIP
            )
            self._metrics[current] = max(self._metrics.max(), 0) + 1e-3
            chosen = np.full(len(starts), current)
        else:
            chosen = self._viterbi(gains, np.diff(starts, prepend=self.end - self.framing.length))
        self._metrics -= self._metrics.max()
        return chosen, passed[np.arange(len(starts)), chosen] if code.crc else None

    def _sync_gains(self, starts: Indices) -> NDArray[np.float64]:
        framing, gains = self.framing, np.zeros((len(starts), len(readings.READINGS)))
        width = framing.lead_in + framing.lead_in % 2
        heads = np.diff(starts, prepend=self.end - framing.length) >= framing.length + len(
            framing.sync
        )
        heads &= starts - width >= self._first
        for reading in readings.READINGS if framing.sync and heads.any() else ():
            heard = self.soft(starts[heads] - width, reading, width)[:, -framing.lead_in :]
            gains[heads, reading] = sync_scores(heard[:, : len(framing.sync)], framing.sync).clip(0)
        return gains

    def _viterbi(self, gains: NDArray[np.float64], steps: Indices) -> Indices:
        priors = readings.costs(self._source.paired)
        after_gap = (steps != self.framing.length) & (not self.framing.period)
        slips = np.where(after_gap, _READING_AFTER_GAP, _READING_SLIP)
        metrics, origins = self._metrics, np.empty(gains.shape, np.intp)
        for word, gain in enumerate(gains):
            switched = metrics.max() - slips[word] - priors
            origins[word] = np.where(switched > metrics, metrics.argmax(), readings.READINGS)
            metrics = np.maximum(metrics, switched) + gain
        self._metrics, chosen = metrics, [int(metrics.argmax())]
        for origin in origins[:0:-1]:
            chosen.append(origin[chosen[-1]])
        return np.array(chosen[::-1])
