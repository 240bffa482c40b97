"""What a search looks at: a stretch of the input, and what the user knows about it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .bursts import burst_scores, energy_burst, parity_burst
from .soft import Floats
from .tracker import Source

# A window has so many samples, or so many of the longest words if that is more.
WINDOW_SAMPLES, WINDOW_WORDS = 1 << 17, 32
# The sigmas of `burst_scores` from which a window is searched as closely as the first.
_STANDS_OUT = 4.0


@dataclass(frozen=True)
class SearchSpace:
    """What is left to search. A period of None means that the user gave none.

    If `aligned`, a word starts at sample 0. If `pinned`, the period is that of a matrix or of
    listed starts, so that no word can lie elsewhere.
    """

    lengths: Sequence[int]
    period: int | None = None
    aligned: bool = False
    orders: Sequence[bool] = (False, True)
    sent_bits: int | None = None
    pinned: bool = False
    erased: tuple[int, ...] = ()
    sync: tuple[int, ...] = ()
    # A polynomial with its highest term; 0 for no CRC; None to try the common ones.
    crc: int | None = None
    systematic: bool = False
    # Words that follow one another without gaps have a multiple of so many bits.
    size_step: int = 1

    def cost(self, length: int) -> float:
        """The log of the number of grids, with all lengths weighted alike."""
        offsets = 1 if self.aligned else self.period or length
        return math.log(offsets * len(self.lengths) * len(self.orders))

    @property
    def length(self) -> int | None:
        """The code's, if only one is possible."""
        return self.lengths[0] if len(self.lengths) == 1 else None

    @property
    def longest(self) -> int:
        return self.period or self.sent_bits or self.lengths[-1]


@dataclass(frozen=True, eq=False)
class Window:
    """`soft` starts at sample `origin` of the input. A window that is a part of another has that as
    its `parent`, and what is found in the part is weighed on the whole."""

    soft: Floats
    space: SearchSpace
    paired: bool = False
    origin: int = 0
    parent: "Window | None" = None
    # Whether it is the input's start, or likelier to hold a burst than the start or the rest are.
    stands_out: bool = True
    # The screen's best net evidence at each length, for the plot.
    by_length: dict[int, float] = field(default_factory=dict)

    @property
    def whole(self) -> "Window":
        return self.parent or self

    @property
    def shift(self) -> int:
        return self.origin - self.whole.origin

    @property
    def size(self) -> int:
        return len(self.soft)

    @property
    def head(self) -> Floats:
        return self.soft[: max(WINDOW_SAMPLES, WINDOW_WORDS * self.space.longest)]

    def span(self, start: int, stop: int) -> Floats:
        return self.soft[start:stop]

    def part(self, start: int, stop: int) -> "Window":
        start -= start % (2 * (self.space.period or 1))
        space = replace(self.space, aligned=self.space.aligned and bool(self.space.period))
        return replace(
            self,
            soft=self.soft[start:stop],
            space=space,
            origin=self.origin + start,
            parent=self.whole,
        )

    def with_size_step(self, step: int) -> "Window":
        return replace(self, space=replace(self.space, size_step=step)) if step > 1 else self

    def parts(self, count: int) -> list["Window"]:
        edges = np.linspace(0, self.size, count + 1).astype(int).tolist()
        return [self.part(*edges[at : at + 2]) for at in range(count)]

    @cached_property
    def burst(self) -> "Window | None":
        """The part that is louder or cleaner than the rest, if there is one."""
        stretch = None if self.space.pinned else energy_burst(self.soft)
        return self.part(*stretch) if stretch else None

    @cached_property
    def coded_part(self) -> "Window | None":
        """The part that meets parity checks, if only they set it apart."""
        stretch = None if self.space.pinned or self.burst else parity_burst(self.soft)
        return self.part(*stretch) if stretch else None


def window_at(source: Source, space: SearchSpace, start: int, size: int, first: int) -> Window:
    """The samples from about `start`, in step with the symbols and with the word at `first`."""
    start = max(first, min(start, source.size - size))
    start -= (start - first) % (2 * (space.period or space.longest * space.aligned or 1))
    paired = source.paired and not start % 2
    return Window(source.span(start, start + size), space, paired, start)


def search_windows(source: Source, space: SearchSpace, first: int = 0) -> Iterator[Window]:
    """The input from `first` on, in pieces: its start, those likeliest to hold a burst, its end,
    and then others that halve the gaps, so that a code which begins late is met early."""
    size = max(WINDOW_SAMPLES, WINDOW_WORDS * space.longest)
    yield window_at(source, space, first, size, first)
    starts = range(first, source.size - size // 64, size)
    if len(starts) < 2:
        return
    scores = burst_scores(window_at(source, space, at, size, first).soft for at in starts)[1:]
    stands_out = scores > _STANDS_OUT
    from_end = np.arange(len(scores))[::-1]
    spread = np.where(from_end, from_end & -from_end, len(scores))
    for index in np.lexsort((-spread, -scores * stands_out)):
        window = window_at(source, space, starts[1 + index], size, first)
        yield replace(window, stands_out=bool(stands_out[index]))
