"""What decoding returns: the payloads, and counts over the words."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..phy.polar import Bits, PolarCode
from . import readings
from .arrays import Flags, Indices
from .framing import Framing
from .tracker import Words


@dataclass(frozen=True, eq=False)
class Payloads:
    """`bits` has one row a word, without the CRC, and `starts` each word's first sample.

    A word is `ok` if its CRC holds, or without a CRC if it fits the code better than noise does.
    The bits are then unverified: polarity and systematic form are only assumed.
    """

    bits: Bits
    ok: Flags
    starts: Indices
    readings: Indices
    code: PolarCode

    @property
    def crc(self) -> str | None:
        return self.code.crc

    @property
    def verified(self) -> bool:
        return self.crc is not None

    @property
    def crc_ok(self) -> Flags | None:
        return self.ok if self.verified else None

    @property
    def inverted(self) -> bool:
        return self.tally().reading == readings.INVERTED

    def tally(self) -> "Tally":
        tally = Tally(self.code)
        tally.add(Words(self.starts, self.readings, np.ones(len(self.ok), np.float32), self.ok))
        return tally

    def as_dict(self) -> dict[str, Any]:
        """All but the bits, in plain types for JSON."""
        return self.tally().as_dict()

    def __str__(self) -> str:
        return str(self.tally())


@dataclass
class Tally:
    """Counts over the words of an input, which need not be kept."""

    code: PolarCode
    framing: Framing | None = None
    words: int = 0
    failed: list[int] = field(default_factory=list)
    strays: list[int] = field(default_factory=list)
    slips: int = 0
    # The first word's start, and the last word's end.
    stretch: tuple[int, int] | None = None
    _readings: Indices = field(default_factory=lambda: np.zeros(len(readings.READINGS), np.int64))
    _last_reading: int = 0

    def add(self, words: Words) -> None:
        if not len(words):
            return
        self.failed += (self.words + np.flatnonzero(~words.fits)).tolist()
        self.strays += (self.words + np.flatnonzero((words.scores <= 0) & ~words.fits)).tolist()
        self._readings += np.bincount(words.readings, minlength=len(self._readings))
        length, first = self.code.sent_bits, int(words.starts[0])
        if self.framing and self.framing.period:
            steps = np.diff(
                words.starts, prepend=self.stretch[1] - length if self.stretch else first
            )
            moved = ~self.framing.expects(steps)
            before = self._last_reading if self.stretch else words.readings[0]
            self.slips += int(np.sum(moved | (np.diff(words.readings, prepend=before) != 0)))
        self.stretch = self.stretch[0] if self.stretch else first, int(words.starts[-1]) + length
        self.words, self._last_reading = self.words + len(words), int(words.readings[-1])

    @property
    def reading(self) -> int:
        return int(self._readings.argmax())

    def as_dict(self) -> dict[str, Any]:
        return {
            "words": self.words,
            "bits_per_word": self.code.payload_bits,
            "verified": self.code.crc is not None,
            "crc": self.code.crc,
            "systematic": self.code.systematic,
            "inverted": self.reading == readings.INVERTED,
            "reading": readings.NAMES[self.reading],
            "failed_words": self.failed,
        }

    def __str__(self) -> str:
        code, size = self.code, f"{self.words} words of {self.code.payload_bits} bits"
        if not code.crc:
            lost = f", of which {len(self.failed)} fit no better than noise" * bool(self.failed)
            return f"{size}{lost}, unverified: no CRC matches"
        traits = [f"{code.crc} holds in {self.words - len(self.failed)}"]
        traits += [f"with the mask {code.crc_mask:#x}"] * bool(code.crc_mask)
        traits += ["systematic"] * code.systematic + [readings.NAMES[self.reading]] * bool(
            self.reading
        )
        return f"{size}; {', '.join(traits)}"
