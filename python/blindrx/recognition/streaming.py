"""Recognition on an endless stream: search until sure, follow the code, and search what it leaves.

The search and the tracker are those of the command. Searches fall at indices that the samples
alone determine, whatever sizes they arrive in.
"""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..phy.polar import PolarCode
from .alignment import FIT_INLIER_PROB
from .arguments import check_range
from .change_detector import ALARM, SUSPICIOUS, ChangeDetector
from .framed_code import FramedCode
from .history import History
from .recognize import recognize_symbols, search_space
from .result import FOUND, TOO_LITTLE, Recognition
from .search import THOROUGH_WINDOWS
from .soft import Floats, frozen_evidence, likely_scales
from .symbols import Symbols
from .tracker import Tracker, Words
from .word_score import trace

DEFAULT_WINDOW, LARGEST_WINDOW = 1 << 19, 1 << 22

# How far back a code's start is traced. A polar_decoder holds twice as much by default.
_LOOKBACK = 1 << 21
_PIECE = 1 << 17
_FIRST_SEARCH, _THOROUGH_SIZES = 1 << 11, range(1 << 15, 1 << 16)
# A search that may yet get more words must have these, as each search is a chance to be wrong.
_EARLY_CONFIDENCE, _EARLY_WORDS = 0.999, 32
_SHOWN_WORDS = 256


@dataclass(frozen=True)
class Change:
    """From index `start` on, the stream holds the code that was `found`, or no known code."""

    start: int
    found: Recognition | None = None

    @property
    def code(self) -> PolarCode | None:
        return self.found.framed.code if self.found and self.found.framed else None


Event = Change | Recognition | Words


class _TrackedCode:
    """A code's words as they come. Those that a change of code may yet claim wait in `pending`."""

    def __init__(self, found: Recognition, history: History, first: int, marked: bool) -> None:
        assert found.framed
        self.found, self._history, self._marked, self._next_mark = found, history, marked, first
        self.tracker: Tracker = found.framed.tracker(history, first, found.word_score or None)
        self.detector: ChangeDetector | None = None
        self.pending, self._cusums = Words.join(), np.empty((0, 1))
        self.announced = False

    def read(self, stop: int, final: bool = False) -> None:
        if self._marked:
            length = self.tracker.framing.length
            marks = self._history.marks(self._next_mark, stop)
            # A word that the next mark cuts short is left out.
            whole = marks[np.diff(marks, append=stop) >= length]
            self._next_mark = int(whole[-1]) + 1 if len(whole) else self._next_mark
            parts = [self.tracker.at(whole)]
        else:
            parts = list(self.tracker.advance(final, stop))
        self._add(Words.join(*parts))

    def detect_changes(self, sample: Words) -> None:
        self.detector = ChangeDetector(self.tracker, sample, self.found.construction)

    def _add(self, words: Words) -> None:
        if len(words):
            self.pending = Words.join(self.pending, words)
            cusums = self.detector.cusums(words) if self.detector else np.zeros((len(words), 1))
            width = (len(self._cusums), cusums.shape[1])
            self._cusums = np.vstack([np.broadcast_to(self._cusums, width), cusums])

    def alarm(self, origin: int, gap: int) -> tuple[int, int | None]:
        """How many pending words are beyond suspicion. If an alarm follows them, or a `gap` of
        samples after `origin` that no word explains, also where that began."""
        if not self.detector or not len(self.pending):
            return len(self.pending), None
        starts, worst = self.pending.starts, self._cusums.max(axis=1)
        ends = np.maximum(np.r_[origin, starts[:-1] + self.tracker.framing.length], origin)
        limit = int(np.argmax(np.r_[(worst > ALARM) | (starts - ends >= gap), True]))
        calm = self.detector.passed(self.pending) & (worst < SUSPICIOUS)
        clear = int(np.flatnonzero(np.r_[True, calm[:limit]])[-1])
        if limit == len(starts):
            return clear, None
        if worst[limit] <= ALARM:
            return limit, int(ends[limit])
        at_rest = self._cusums[:limit, self._cusums[limit].argmax()] == 0
        return clear, int(ends[np.flatnonzero(np.r_[True, at_rest])[-1]])

    def split_at_change_point(self, new: "_TrackedCode") -> Words:
        """Splits the words of both where the sum of their scores is greatest, and returns ours."""
        ours, theirs = self.pending, new.pending
        before = np.searchsorted(ours.starts + self.tracker.framing.length, theirs.starts, "right")
        totals = np.r_[0, np.cumsum(ours.scores * ours.fits)][before]
        first = int(np.argmax(totals + np.cumsum((theirs.scores * theirs.fits)[::-1])[::-1]))
        new.take(first)
        return ours[: before[first]][ours.fits[: before[first]]]

    def take(self, count: int) -> Words:
        taken, self.pending, self._cusums = (
            self.pending[:count],
            self.pending[count:],
            self._cusums[count:],
        )
        return taken

    def accept_before(self, stop: int) -> Words:
        """Takes the words before `stop` as they are, and judges the later ones afresh."""
        taken = self.take(int(np.searchsorted(self.pending.starts, stop)))
        rest = self.take(len(self.pending))
        if self.detector:
            self.detector.reset()
        self._add(rest)
        return taken


class StreamingRecognizer:
    """`feed` and `finish` yield the outcome of each search, each change of code, and its words.

    No later word or change starts before `settled`. Words trail by `hold`, or else only while they
    are in doubt. With `marked`, words start at the marks that are fed. With `framed` there is no
    search, and else `known` is as for `recognize_polar`.
    """

    def __init__(
        self,
        marked: bool = False,
        window: int = DEFAULT_WINDOW,
        hold: int = 0,
        framed: FramedCode | None = None,
        **known: Any,
    ) -> None:
        space = search_space(**known)
        shortest = space.period or space.sent_bits or space.lengths[0]
        check_range("window", window, max(_FIRST_SEARCH, 8 * shortest), LARGEST_WINDOW)
        check_range("hold", hold, 0, 4096)
        if marked and space.period:
            raise ValueError("give a word tag or a period, not both")
        self._known, self._marked, self._window, self._hold = known, marked, window, hold
        self._first_search = min(window, max(_FIRST_SEARCH, (_EARLY_WORDS + 1) * shortest))
        self._lookback = max(_LOOKBACK, window)
        self._history = History(self._lookback + 2 * _PIECE)
        self._tracked: _TrackedCode | None = None
        self._shown: Recognition | Words | None = None
        self._searches = framed is None
        self.settled = self._worked = self._released = 0
        # The end of the latest search that saw no sign of a code.
        self._empty_to = 0
        # The end of the latest whole window that was searched for rate-matched codes.
        self._searched_fully = -_LOOKBACK
        self._search_from(0)
        if framed:
            found = Recognition.of(FOUND, "", framed, offset=0, confidence=1.0)
            self._tracked = _TrackedCode(found, self._history, 0, marked)

    @property
    def examined(self) -> int:
        return self._history.size

    @property
    def hard(self) -> bool:
        return self._history.hard

    @property
    def profile(self) -> Floats:
        """Recent evidence at each position, in bits a word: 1 if frozen, and at least -1."""
        shown, evidence = self._shown, np.empty(0)
        if isinstance(shown, Recognition):
            evidence = shown.position_evidence / shown.words
        elif shown and self._tracked:
            tracker = self._tracked.tracker
            words = tracker.soft(shown.starts, shown.readings)
            scale = next(likely_scales(words.ravel()), 1.0)
            evidence = frozen_evidence(trace(tracker.code, words, scale, FIT_INLIER_PROB)).mean(
                axis=1
            )
        return np.maximum(evidence / math.log(2), -1).astype(np.float32)

    def feed(
        self, samples: NDArray[Any], marks: ArrayLike = (), eager: bool = True
    ) -> Iterator[Event]:
        """Unless `eager`, samples may wait for more, which is faster."""
        indices = np.asarray(marks, np.int64)
        for at in range(0, len(samples), _PIECE):
            piece, first = samples[at : at + _PIECE], self.examined
            self._history.append(
                piece, indices[(indices >= first) & (indices < first + len(piece))]
            )
            if eager or self.examined - self._worked >= _PIECE // 2:
                yield from self._work(final=False)

    def finish(self) -> Iterator[Event]:
        """For a stream that ends or pauses. More may be fed afterwards."""
        yield from self._work(final=True)
        self._history.keep_from(self.settled - _FIRST_SEARCH)

    def _search_from(self, origin: int) -> None:
        """No code explains the samples from `origin` on, and no search has covered them."""
        self._origin, self._search_size = origin, self._first_search

    def _work(self, final: bool) -> Iterator[Event]:
        """Takes turns at passing on words and at searching what they leave, until both wait."""
        self._worked = self.examined
        if self._tracked:
            self._tracked.read(self.examined, final)
        while (stop := (yield from self._pass_on(final))) is not None:
            before = self._tracked, self._origin, self._search_size
            closed = final or stop < self.examined
            now = self._origin + (self._window if closed else self._search_size)
            if now > stop and not (closed and stop > self._origin):
                break
            last = closed or self._search_size >= self._window
            yield from self._search(min(now, stop), last, final and now >= self.examined)
            if self._tracked and self._tracked is not before[0]:
                self._tracked.read(self.examined, final)
            elif before[1:] == (self._origin, self._search_size):
                break
        oldest = self.examined - self._lookback
        if self._tracked and not self._searches and not self._marked:
            oldest = self._tracked.tracker.settled
        self.settled = max(self.settled, oldest)

    def _pass_on(self, final: bool) -> Generator[Event, None, int | None]:
        """Yields the words that are beyond doubt. Returns the end of any stretch to search."""
        tracked = self._tracked
        if not tracked:
            return self.examined
        gap = max(self._first_search, _EARLY_WORDS * tracked.tracker.framing.length)
        clear, onset = tracked.alarm(self._origin, gap)
        overdue = np.searchsorted(tracked.pending.starts, self.examined - self._window)
        count = len(tracked.pending) if final and onset is None else max(clear - self._hold, 0)
        yield from self._release(tracked.take(max(count, min(int(overdue), clear))))
        if onset is None:
            waiting = tracked.pending.starts[-1:] + tracked.tracker.framing.length
            onset = max([self._origin, *waiting.tolist()])
            if not self._searches or self.examined - onset < gap:
                return None
        if onset > self._origin:
            self._search_from(onset)
        later = tracked.pending.starts[tracked.pending.starts >= onset]
        return int(later[0]) if len(later) and later[0] - onset >= gap else self.examined

    def _release(self, words: Words) -> Iterator[Event]:
        tracked = self._tracked
        if not (len(words) and tracked):
            return
        first, framing = int(words.starts[0]), tracked.tracker.framing
        if not tracked.announced:
            tracked.announced = True
            # The tail of a cut word is not worth a decoder's warning about dropped input.
            cut = not self.settled and first < framing.step
            yield Change(self.settled if cut else first, replace(tracked.found, offset=first))
        yield words
        self._shown = words[-_SHOWN_WORDS:]
        self.settled = max(self.settled, int(words.starts[-1]) + 1)
        self._released = int(words.starts[-1]) + framing.length
        if self._released > self._origin:
            self._search_from(self._released)

    def _search(self, now: int, last: bool, final: bool) -> Iterator[Event]:
        """Searches up to `now`. The `last` search of a stretch may accept less confidence, and
        the `final` one of the stream is as thorough as the command's."""
        start, old = self._origin, self._tracked
        # Rate-matched codes take ten times as long to search, so most searches leave them out. One
        # that goes on is still met before its start can no longer be traced.
        due = now - start >= self._window >= _LOOKBACK - (now - self._searched_fully)
        thorough = THOROUGH_WINDOWS if final else int(due or now - start in _THOROUGH_SIZES)
        self._searched_fully = now if due else self._searched_fully
        found = self._recognize(start, now, thorough)
        self._shown = found if found.words else self._shown
        sure = found.confidence >= _EARLY_CONFIDENCE and found.words >= _EARLY_WORDS
        if found.detected and not (sure or last):
            found = replace(found, verdict=TOO_LITTLE, reason="waiting for more words to confirm")
        yield found
        self._empty_to = self._empty_to if found.framed else now
        same = old and found.framed and found.framed.code == old.tracker.code and len(old.pending)
        if found.detected and not same and (new := self._track(found, start, now)):
            if old:
                yield from self._release(old.split_at_change_point(new))
                yield from self._end(old, int(new.pending.starts[0]))
            self._tracked = new
            self._search_from(max(self._origin, min(self._empty_to, int(new.pending.starts[0]))))
        elif last or found.detected:
            excused = old.accept_before(now) if old else Words.join()
            yield from self._release(excused)
            if old and not len(excused) and not len(old.pending):
                yield from self._end(old, now)
            # At the end of the stream, or at a pause, what was too little may yet grow.
            if now - start >= self._window or old:
                self._search_from(max(now, self._origin))
                self._search_size = (
                    self._window if now - start >= self._window else self._first_search
                )
        else:
            self._search_size = min(2 * self._search_size, self._window)

    def _end(self, tracked: _TrackedCode, next_start: int) -> Iterator[Change]:
        """Says that a code has ended, unless the next one follows at once."""
        if tracked.announced and next_start - self._released >= tracked.tracker.framing.step:
            tracked.announced = False
            yield Change(self._released)

    def _track(self, found: Recognition, start: int, stop: int) -> _TrackedCode | None:
        """None if the code's words cannot be told from noise."""
        first = max(self.settled, self._released)
        tracked = _TrackedCode(found, self._history, first, self._marked)
        tracked.read(stop)
        sample = tracked.pending[tracked.pending.starts >= start]
        if not len(sample):
            return None
        tracked.detect_changes(sample[-4 * _SHOWN_WORDS :])
        return tracked

    def _recognize(self, start: int, stop: int, thorough: int) -> Recognition:
        starts = self._history.marks(start, stop) - start if self._marked else None
        try:
            symbols = Symbols(self._history.span(start, stop))
            found = recognize_symbols(
                symbols, starts=starts, thorough_windows=thorough, **self._known
            )
        except ValueError as error:  # The settings were checked, so samples or marks are too few.
            return Recognition(TOO_LITTLE, str(error))
        if not found.framed:
            return found
        framing = replace(found.framed.framing, offset=found.framed.framing.offset + start)
        framed = replace(found.framed, framing=framing)
        return replace(found, framed=framed, offset=start + (found.offset or 0))
