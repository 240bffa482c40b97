"""What recognition returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..files import StrPath
from ..phy.polar import Bits, PolarCode
from ..phy.rate_matching import RateMatching
from .arrays import Flags, Indices
from .framed_code import FramedCode
from .framing import word_starts
from .markers import sync_text
from .payloads import Payloads, Tally
from .soft import checked
from .symbols import Symbols
from .tracker import Words
from .word_score import without_crc

FOUND = "polar code found"
NO_CODE = "no polar code found"
TOO_LITTLE = "too little evidence"
POOR_FIT = "poor fit"


def _no_indices() -> Indices:
    return np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class InputLayout:
    """What the user said of the input, which decoding it needs again."""

    iq: str | None = None
    skipped: int = 0
    starts: Indices | None = None
    mask: Flags | None = None
    # Whether each period holds a word, as the rows of a matrix do.
    pinned: bool = False


@dataclass(frozen=True, eq=False)
class Recognition:
    """A verdict, and the code.

    After "too little evidence" or "poor fit", the fields hold the best guess if there is one, and
    `code` is None. docs/recognition.md describes each field.
    """

    verdict: str
    reason: str = ""
    choices: tuple[str, ...] = ()
    length: int | None = None
    sent_bits: int | None = None
    rate_matching: RateMatching | None = None
    offset: int | None = None
    period: int | None = None
    words_per_frame: int = 1
    sync: str = ""
    bit_reversed: bool = False
    info_positions: Indices = field(default_factory=_no_indices)
    frozen_values: Bits = field(default_factory=lambda: np.empty(0, np.uint8))
    erased: Indices = field(default_factory=_no_indices)
    constructions: tuple[str, ...] = ()
    confidence: float = 0.0
    snr_db: float | None = None
    llr_scale: float = 1.0
    words: int = 0
    stray_words: Indices = field(default_factory=_no_indices)
    slips: int = 0
    stretch: tuple[int, int] | None = None
    evidence: float = 0.0
    position_confidence: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    position_evidence: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    length_evidence: dict[int, float] = field(default_factory=dict)
    framed: FramedCode | None = field(default=None, metadata={"json": False})
    # The usual score of a word, by which a tracker notices a slip.
    word_score: float = field(default=0.0, metadata={"json": False})
    layout: InputLayout = field(default=InputLayout(), metadata={"json": False})

    @classmethod
    def of(cls, verdict: str, reason: str, framed: FramedCode, **rest: Any) -> "Recognition":
        code, framing = framed.code, framed.framing
        return cls(
            verdict,
            reason,
            length=code.length,
            sent_bits=code.sent_bits,
            rate_matching=code.rate_matching,
            period=framing.period or None,
            words_per_frame=framing.words,
            sync=sync_text(framing.sync),
            bit_reversed=code.bit_reversed,
            info_positions=code.info_positions.astype(np.int64),
            frozen_values=code.frozen_values,
            erased=np.array(framed.erased, np.int64),
            framed=framed,
            **rest,
        )

    @property
    def detected(self) -> bool:
        return self.verdict == FOUND

    @property
    def construction(self) -> str | None:
        """The first of `constructions`. Short codes often match several."""
        return self.constructions[0] if self.constructions else None

    @property
    def code(self) -> PolarCode | None:
        return self.best_guess if self.detected else None

    @cached_property
    def best_guess(self) -> PolarCode | None:
        """The likeliest codebook, whatever the verdict. `framed.code` has its CRC and form too."""
        return without_crc(self.framed.code) if self.framed else None

    def decode(
        self,
        soft: ArrayLike,
        list_size: int = 8,
        starts: ArrayLike | None = None,
        systematic: bool = False,
        most_words: int | None = None,
    ) -> Payloads:
        """The payload of every word in `soft`, which is read as the recognised input was.

        `systematic` is the form to assume if no CRC tells.
        """
        framed, values, layout = self._accepted(), checked(soft), self.layout
        if systematic and not framed.code.crc:
            framed = replace(framed, code=framed.code.replace(systematic=True))
        fitting = layout.mask is not None and layout.mask.size == values.size
        symbols = Symbols.of(values, layout.iq, mask=layout.mask if fitting else None)
        if starts is not None:
            layout = replace(layout, starts=word_starts(starts) + layout.skipped)
        batches = replace(self, framed=framed, layout=layout).batches(symbols, list_size)
        return framed.collect(batches, most_words)

    def batches(self, symbols: Symbols, list_size: int) -> Iterator[tuple[Words, Bits]]:
        """The words and payloads of the recognised input, by the best guess."""
        assert self.framed
        tracker = self.framed.tracker(symbols, self.layout.skipped, self.word_score)
        return self.framed.batches(tracker, list_size, self._listed_starts(symbols.size))

    def with_word_counts(self, symbols: Symbols) -> "Recognition":
        """With the fields that describe the whole input."""
        if not self.framed:
            return self
        tally = Tally(self.framed.code, self.framed.framing)
        tracker = self.framed.tracker(symbols, self.layout.skipped, self.word_score)
        for words in self.framed.words(tracker, self._listed_starts(symbols.size)):
            tally.add(words)
        return self.with_tally(tally, symbols.size)

    def with_tally(self, tally: Tally, size: int) -> "Recognition":
        if not tally.stretch or self.layout.starts is not None:
            return replace(self, stray_words=np.array(tally.strays, np.int64))
        start, stop = tally.stretch
        partial = self.period and max(start - self.layout.skipped, size - stop) >= 2 * self.period
        return replace(
            self,
            offset=start,
            stray_words=np.array(tally.strays, np.int64),
            slips=tally.slips,
            stretch=tally.stretch if partial else None,
        )

    def save(self, path: StrPath) -> None:
        """Writes code, rate matching, framing and CRC, for `load_code` and `blindrx decode`."""
        self._accepted().save(path)

    def _accepted(self) -> FramedCode:
        if not (self.detected and self.framed):
            raise ValueError(f"there is no code to decode with: {self}")
        return self.framed

    def _listed_starts(self, size: int) -> Indices | None:
        if self.framed and self.layout.pinned and self.layout.starts is None:
            return self.framed.framing.starts(self.layout.skipped, size)
        return self.layout.starts

    def as_dict(self) -> dict[str, Any]:
        """The fields, in plain types for JSON."""
        record = {"detected": self.detected, "construction": self.construction}
        for each in (each for each in fields(self) if each.metadata.get("json", True)):
            value = getattr(self, each.name)
            record[each.name] = value.tolist() if isinstance(value, np.ndarray) else value
        name = self.framed and self.framed.code.name
        return record | {
            "rate_matching": self.rate_matching and str(self.rate_matching),
            "name": name or None,
        }

    def __str__(self) -> str:
        if not (self.detected and self.framed):
            return f"{self.verdict}: {self.reason}"
        code = self.framed.code
        traits = [f"({self.length}, {self.info_positions.size})"]
        traits += [code.name or " or ".join(self.constructions) or "no standard construction"]
        traits += [str(code.rate_matching)] * (str(code.rate_matching) != "none")
        traits += ["with frozen values"] * bool(self.frozen_values.any())
        traits += [f"offset {self.offset}", f"confidence {self.confidence:.4f}"]
        still_open = f". Still open: {'; '.join(self.choices)}" * bool(self.choices)
        return f"{self.verdict}: {', '.join(traits)}{still_open}"

    def __repr__(self) -> str:
        return f"<Recognition, {self}>"
