"""What a search looks at: a stretch of the input, and what the user knows about it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from .framing import longest_run
from .soft import Floats
from .tracker import Source

# A window has so many samples, or so many of the longest words. The candidates come from no more.
WINDOW_SAMPLES, WINDOW_WORDS = 1 << 17, 32
# Loudness and shape are measured over blocks, in which noise varies them by about 4% and 1.3%.
_BLOCK = 1024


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

    def cost(self, length: int) -> float:
        """The log of the number of grids, with all lengths weighted alike."""
        offsets = 1 if self.aligned else self.period or length
        return math.log(offsets * len(self.lengths) * len(self.orders))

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
    # Whether it is the input's start, or differs from that or from the rest in loudness or shape.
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

    def parts(self, count: int) -> list["Window"]:
        edges = np.linspace(0, self.size, count + 1).astype(int).tolist()
        return [self.part(*edges[at : at + 2]) for at in range(count)]

    def burst(self) -> "Window | None":
        """The longest stretch that is much louder, or much more like two levels, than the rest."""
        loudness, shape = _block_traits(self.soft, _BLOCK // 4)
        for values, contrast in (loudness, 0.4), (shape, 0.08):
            if len(values) < 4:
                break
            # A median of three bridges single blocks that dip.
            values = np.median(
                np.lib.stride_tricks.sliding_window_view(np.pad(values, 1, "edge"), 3), axis=1
            )
            low, high = np.quantile(values, 0.1), values.max()
            first, size = longest_run(loud := values > (low + high) / 2)
            if high - low > contrast and max(3, loud.sum() / 8) <= size < 0.8 * len(values):
                return self.part(first * _BLOCK // 4, (first + size) * _BLOCK // 4)
        return None


def window_at(source: Source, space: SearchSpace, start: int, size: int, first: int) -> Window:
    """The samples from about `start`, in step with the symbols and with the word at `first`."""
    start = max(first, min(start, source.size - size))
    start -= (start - first) % (2 * (space.period or space.longest * space.aligned or 1))
    paired = source.paired and not start % 2
    return Window(source.span(start, start + size), space, paired, start)


def search_windows(source: Source, space: SearchSpace, first: int = 0) -> Iterator[Window]:
    """The input from `first` on, in pieces: its start, and then the likeliest to hold a burst."""
    size = max(WINDOW_SAMPLES, WINDOW_WORDS * space.longest)
    yield window_at(source, space, first, size, first)
    starts = range(first, source.size - size // 64, size)
    if len(starts) < 2:
        return
    traits = [[each.max() for each in _block_traits(source.span(at, at + size))] for at in starts]
    # One unit is the scatter of a block of noise.
    usual = np.minimum(np.median(traits, axis=0), traits[0])
    promise = ((traits[1:] - usual) / (0.04, 0.013)).max(axis=1)
    for index in np.argsort(-promise, kind="stable"):
        window = window_at(source, space, starts[1 + index], size, first)
        yield replace(window, stands_out=bool(promise[index] > 3))


def _block_traits(soft: Floats, size: int = _BLOCK) -> NDArray[np.float64]:
    """Each block's log RMS, and mean magnitude over RMS: 0.8 in noise, 1 for clean bits."""
    blocks = np.abs(soft[: len(soft) // size * size], dtype=float).reshape(-1, size)
    rms = np.sqrt(np.mean(blocks**2, axis=1)) + 1e-30
    return np.stack([np.log(rms), blocks.mean(axis=1) / rms])
