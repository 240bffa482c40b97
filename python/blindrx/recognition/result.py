"""What recognition returns."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..phy.polar import Bits, PolarCode
from .framing import Framing, words_at
from .payload import Payloads, recover
from .soft import as_soft, without

FOUND = "polar code found"
NO_CODE = "no polar code found"
TOO_LITTLE = "too little evidence"
POOR_FIT = "poor fit"


@dataclass(frozen=True, eq=False)
class Recognition:
    """A verdict, and the code.

    After "too little evidence" or "poor fit", the fields hold the best guess if there is one, and
    `code` is None. docs/recognition.md describes each field.
    """

    verdict: str
    reason: str = ""
    length: int | None = None
    offset: int | None = None
    period: int | None = None
    bit_reversed: bool = False
    info_positions: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    frozen_values: Bits = field(default_factory=lambda: np.empty(0, np.uint8))
    erased: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    constructions: tuple[str, ...] = ()
    confidence: float = 0.0
    snr_db: float | None = None
    llr_scale: float = 1.0
    words: int = 0
    stray_words: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    stretch: tuple[int, int] | None = None
    evidence: float = 0.0
    position_confidence: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    position_evidence: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    length_evidence: dict[int, float] = field(default_factory=dict)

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
        """The likeliest code, whatever the verdict."""
        if self.length is None or not self.info_positions.size:
            return None
        return PolarCode(self.length, self.info_positions, self.bit_reversed, self.frozen_values)

    @property
    def framing(self) -> Framing:
        return Framing(self.length or 0, self.offset or 0, self.period or 0, self.bit_reversed)

    def decode(
        self,
        soft: ArrayLike,
        list_size: int = 8,
        starts: ArrayLike | None = None,
        systematic: bool = False,
        most_words: int | None = None,
    ) -> Payloads:
        """The information bits of every whole word of `soft`, framed as in recognition.

        Tries the standard CRCs with both polarities, systematic and not. `systematic` is the form
        to assume if none matches.
        """
        if self.code is None:
            raise ValueError(f"there is no code to decode with: {self}")
        stream, framing = as_soft(soft).ravel(), self.framing
        if starts is None:
            words = framing.words(stream)
        else:
            words = words_at(stream[framing.offset :], starts, framing.length)
        words = without(words[:most_words], self.erased)
        return recover(self.code, words, list_size, systematic)

    def as_dict(self) -> dict[str, Any]:
        """Every field, in plain types for JSON."""
        record = {"detected": self.detected, "construction": self.construction}
        for each in fields(self):
            value = getattr(self, each.name)
            record[each.name] = value.tolist() if isinstance(value, np.ndarray) else value
        return record

    def __str__(self) -> str:
        if not self.detected:
            return f"{self.verdict}: {self.reason}"
        traits = [f"({self.length}, {self.info_positions.size})"]
        traits += [" or ".join(self.constructions) or "no standard construction"]
        traits += ["bit-reversed"] * self.bit_reversed
        traits += ["with frozen values"] * bool(self.frozen_values.any())
        traits += [f"offset {self.offset}", f"confidence {self.confidence:.4f}"]
        return f"{self.verdict}: {', '.join(traits)}"

    def __repr__(self) -> str:
        return f"<Recognition, {self}>"
