"""A code together with its framing: all that it takes to decode a new capture."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..files import StrPath
from ..phy.polar import Bits, PolarCode
from . import readings
from .arrays import Indices
from .framing import Framing, word_starts
from .payloads import Payloads
from .symbols import Symbols
from .tracker import Tracker, Words

_BATCH_SAMPLES = 1 << 18


@dataclass(frozen=True, eq=False)
class FramedCode:
    """`code` is whole, with its CRC. `erased` lists the bits of each word to ignore, and `reading`
    is the turn of the soft bits to assume where no CRC or sync word tells."""

    code: PolarCode
    framing: Framing
    reading: int = readings.AS_IS
    erased: tuple[int, ...] = ()

    def decode(
        self,
        soft: ArrayLike,
        list_size: int = 8,
        starts: ArrayLike | None = None,
        iq: str | None = None,
    ) -> Payloads:
        """Finds the words in `soft`, unless their `starts` are given, and decodes them."""
        listed = None if starts is None else word_starts(starts)
        return self.collect(self.batches(self.tracker(Symbols.of(soft, iq)), list_size, listed))

    def tracker(self, source: Any, first: int = 0, typical: float | None = None) -> Tracker:
        return Tracker(self.code, self.framing, source, self.reading, self.erased, first, typical)

    def words(self, tracker: Tracker, starts: Indices | None = None) -> Iterator[Words]:
        if starts is None:
            return tracker.advance()
        groups = np.flatnonzero(np.diff(starts // _BATCH_SAMPLES)) + 1
        return (words for each in np.split(starts, groups) if len(words := tracker.at(each)))

    def batches(
        self, tracker: Tracker, list_size: int, starts: Indices | None = None
    ) -> Iterator[tuple[Words, Bits]]:
        """The words and their payloads, so few at a time that memory does not grow."""
        for words in self.words(tracker, starts):
            soft = tracker.soft(words.starts, words.readings)
            bits, passed = self.code.decode_checked(soft, list_size)
            fits = passed & (words.fits | bool(self.code.crc))
            yield Words(words.starts, words.readings, words.scores, fits), bits

    def collect(self, batches: Iterable[tuple[Words, Bits]], most: int | None = None) -> Payloads:
        parts, rows, count = [], [np.empty((0, self.code.payload_bits), np.uint8)], 0
        for words, bits in batches:
            parts.append(words)
            rows.append(bits)
            count += len(words)
            if most is not None and count >= most:
                break
        every = Words.join(*parts)[:most]
        return Payloads(np.vstack(rows)[:most], every.fits, every.starts, every.readings, self.code)

    def save(self, path: StrPath) -> None:
        """As the TOML file that `load_code` reads."""
        from .code_file import save_code

        save_code(path, self)

    def export(self, path: StrPath) -> None:
        """The frozen set for gr-fec (.py), AFF3CT (.pc) or MATLAB (.m)."""
        from .code_file import export_frozen_set

        export_frozen_set(path, self.code)
