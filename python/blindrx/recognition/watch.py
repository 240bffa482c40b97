"""Recognition on an endless stream: search until sure, follow the code, and search again.

Every decision falls at an index that the samples alone determine, so the outcome does not depend
on the sizes in which they arrive.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..phy.polar import PolarCode
from .follower import Follower, Lock, ending, handover
from .history import History
from .payload import find_crc
from .recognize import check_range, erased_positions, recognize_polar, search_lengths
from .result import TOO_LITTLE, Recognition
from .soft import Floats, is_hard

DEFAULT_WINDOW, LARGEST_WINDOW = 1 << 19, 1 << 22
DEFAULT_HOLD = 128

# How far back a code's start is traced. A polar_decoder holds twice as much by default.
_LOOKBACK = 1 << 21
_PIECE = 1 << 17
_FIRST_LOOK = 1 << 11
# A search that may yet get more words must have these, since each look is a chance to be wrong.
_EARLY_CONFIDENCE, _EARLY_WORDS = 0.9999, 32
_CRC_WORDS = 1024


@dataclass(frozen=True)
class Change:
    """From index `start` on, the stream holds `code`, or with None no known code."""

    start: int
    code: PolarCode | None = None
    inverted: bool = False
    found: Recognition | None = None


Event = Change | Recognition


class Watch:
    """`feed` and `finish` yield the outcome of each search, and each change of code.

    No later change starts before `settled`, which trails by `hold` words while a code is followed.
    With `marked`, words start at the marks that are fed.
    """

    def __init__(
        self,
        length: int | None = None,
        period: int | None = None,
        marked: bool = False,
        erased: ArrayLike | None = None,
        bit_reversed: bool | None = None,
        min_length: int = 8,
        max_length: int = 4096,
        window: int = DEFAULT_WINDOW,
        try_crcs: bool = True,
        hold: int = DEFAULT_HOLD,
    ) -> None:
        lengths = search_lengths(length, period, min_length, max_length)
        shortest = period or lengths[0]
        check_range("window", window, max(_FIRST_LOOK, 8 * shortest), LARGEST_WINDOW)
        check_range("hold", hold, 0, 4096)
        self._hold = hold
        if marked and period:
            raise ValueError("give a word tag or a period, not both")
        self._erased = erased_positions(erased, lengths[-1])
        self._known: dict[str, Any] = {
            "length": length,
            "period": period,
            "erased": self._erased,
            "bit_reversed": bit_reversed,
            "min_length": min_length,
            "max_length": max_length,
        }
        self._marked, self._window, self._try_crcs = marked, window, try_crcs
        self._first_look = min(window, max(_FIRST_LOOK, (_EARLY_WORDS + 1) * shortest))
        self._lookback = max(_LOOKBACK, window)
        self._history = History(self._lookback + 2 * _PIECE)
        self._follower: Follower | None = None
        self._profile = np.empty(0)
        self.settled = 0
        self._search_from(0)

    @property
    def examined(self) -> int:
        return self._history.end

    @property
    def released(self) -> int:
        """As `settled`, but with a `hold` of 0 it waits for no group of words to fill."""
        return self.examined if not (self._hold or self._searching) else self.settled

    @property
    def profile(self) -> Floats:
        """Recent evidence at each position, in bits a word: 1 if frozen, and at least -1."""
        return np.maximum(self._profile / math.log(2), -1).astype(np.float32)

    def feed(
        self, samples: NDArray[Any], marks: ArrayLike = (), eager: bool = True
    ) -> Iterator[Event]:
        """Unless `eager`, a code is followed in large steps, which is faster."""
        indices = np.asarray(marks, np.int64)
        for at in range(0, len(samples), _PIECE):
            piece, first = samples[at : at + _PIECE], self._history.end
            self._history.append(
                piece, indices[(indices >= first) & (indices < first + len(piece))]
            )
            followed = 0 if self._searching or not self._follower else self._follower.position
            if eager or self._searching or self._history.end - followed >= _PIECE // 2:
                yield from self._work(final=False)

    def finish(self) -> Iterator[Event]:
        yield from self._work(final=True)
        self.settled = self._history.end

    def _search_from(self, origin: int) -> None:
        self._searching, self._origin, self._next_look = True, origin, origin + self._first_look

    def _work(self, final: bool) -> Iterator[Event]:
        while True:
            if self._follower and not self._searching:
                alarm = self._follower.advance(final)
                self._profile = self._follower.profile
                held = min(self._hold * self._follower.lock.framing.period, self._lookback)
                self.settled = max(self.settled, self._follower.position - held)
                if alarm is None:
                    return
                self._search_from(max(alarm, self.settled))
            elif self._next_look <= self._history.end:
                yield from self._look(self._next_look, last=False)
            else:
                if final and self._history.end:
                    yield from self._look(self._history.end, last=True)
                if self._searching:
                    return

    def _look(self, now: int, last: bool) -> Iterator[Event]:
        start = max(self._origin, now - self._window, self._history.first)
        full = last or now - start >= self._window
        self._next_look = min(2 * now - self._origin, start + self._window * (1 + full))
        self.settled = max(self.settled, now - self._lookback)
        found, stop = self._search(start, now)
        if found.words:
            self._profile = found.position_evidence / found.words
        sure = found.confidence >= _EARLY_CONFIDENCE and found.words >= _EARLY_WORDS
        if found.detected and not (sure or full):
            found = replace(found, verdict=TOO_LITTLE, reason="waiting for more words to confirm")
        yield found
        if found.detected:
            yield from self._adopt(found, start, stop)
        elif full and self._follower:
            yield from self._give_up(self._follower, now)

    def _search(self, start: int, stop: int) -> tuple[Recognition, int]:
        """Where a code fills only part of the stretch, searches that part. Returns its end too."""
        found = self._recognize(start, stop)
        if not found.stretch:
            return found, stop
        first, last = (start + each for each in found.stretch)
        if self._marked:
            marks, size = self._history.marks(start, stop), found.framing.period
            first, last = (
                marks[found.stretch[0] // size],
                marks[found.stretch[1] // size - 1] + size,
            )
        return self._recognize(int(first), int(last)), int(last)

    def _recognize(self, start: int, stop: int) -> Recognition:
        starts = self._history.marks(start, stop) - start if self._marked else None
        try:
            found = recognize_polar(self._history.span(start, stop), starts=starts, **self._known)
        except ValueError as error:  # The settings were checked, so samples or marks are too few.
            return Recognition(TOO_LITTLE, str(error))
        if found.offset is None or not found.period or self._marked:
            return found
        return replace(found, offset=(start + found.offset) % found.period)

    def _follow(self, found: Recognition, start: int, stop: int) -> Follower:
        code = found.best_guess
        assert code
        framing = found.framing
        hard = is_hard(self._history.span(start, stop))
        lock = Lock(code, framing, self._marked)
        return Follower(lock, self._history, found.llr_scale, hard, self._erased)

    def _adopt(self, found: Recognition, start: int, stop: int) -> Iterator[Change]:
        old, new = self._follower, self._follow(found, start, stop)
        end, first = handover(old, new, self.settled, stop)
        if end is not None or not old or old.lock != new.lock:
            if end is not None:
                yield Change(end)
            # The tail of a cut word is not worth a decoder's warning about dropped input.
            if not old and first - self.settled < new.lock.framing.period:
                first = self.settled
            code = new.lock.code
            match = self._try_crcs and find_crc(code, new.words(first, stop, _CRC_WORDS))
            yield Change(first, *(match or (code, False)), found)
            self.settled = first
        new.resume(stop)
        self._follower, self._searching = new, False

    def _give_up(self, old: Follower, now: int) -> Iterator[Change]:
        """No other code is there. The old one stays if its checks hold, as on an idle link."""
        end = ending(old, self.settled, now)
        if end is None:
            old.resume(now)
            self._searching = False
        else:
            self._follower, self.settled = None, end
            yield Change(end)
