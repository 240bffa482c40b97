"""From a recognised code to its information bits.

The codebook shows neither the polarity of the soft bits nor whether the encoder was systematic.
Only a CRC can settle those, so each standard CRC is tried on all four readings.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..blindrx_python import kernels
from ..phy.polar import Bits, PolarCode
from .soft import Floats

_TRIAL_WORDS = 128
_FALSE_MATCH = 1e-7


@dataclass(frozen=True, eq=False)
class Payloads:
    """`bits` has one row a word, without the CRC. `code` decodes the soft bits, negated if
    `inverted`. Where no CRC matched, `crc_ok` is None and the bits are unverified: polarity
    and systematic form are then only assumed.
    """

    bits: Bits
    crc_ok: NDArray[np.bool_] | None
    code: PolarCode
    inverted: bool

    @property
    def crc(self) -> str | None:
        return self.code.crc

    @property
    def verified(self) -> bool:
        return self.crc is not None

    def as_dict(self) -> dict[str, Any]:
        """All but the bits, in plain types for JSON."""
        return {
            "words": len(self.bits),
            "bits_per_word": self.code.payload_bits,
            "verified": self.verified,
            "crc": self.crc,
            "systematic": self.code.systematic,
            "inverted": self.inverted,
            "failed_words": None if self.crc_ok is None else np.flatnonzero(~self.crc_ok).tolist(),
        }

    def __str__(self) -> str:
        size = f"{len(self.bits)} words of {self.code.payload_bits} bits"
        if self.crc_ok is None:
            return f"{size}, unverified: no standard CRC matches"
        form = ", systematic" * self.code.systematic + ", inverted" * self.inverted
        return f"{size}; {self.crc} holds in {self.crc_ok.sum()}{form}"


def recover(code: PolarCode, words: Floats, list_size: int, systematic: bool) -> Payloads:
    code, inverted = find_crc(code, words) or (_variant(code, systematic=systematic), False)
    bits, crc_ok = code.decode_checked(-words if inverted else words, list_size)
    return Payloads(bits, crc_ok if code.crc else None, code, inverted)


def find_crc(code: PolarCode, words: Floats) -> tuple[PolarCode, bool] | None:
    """`code` with the CRC and the form that the words bear out, and whether they are inverted."""
    if not len(words):
        return None
    strongest = np.argsort(-np.abs(words[: 8 * _TRIAL_WORDS]).sum(axis=1))[:_TRIAL_WORDS]
    best, least = None, math.log(_FALSE_MATCH)
    for reading, inverted in _readings(code):
        decoded = reading.decode(words[strongest] * (-1 if inverted else 1), list_size=4)
        # Zeros pass every CRC, and a repeated word is no new evidence.
        distinct = {row.tobytes(): row for row in decoded if row.any()}.values()
        for name in kernels.crc.names():
            crc = kernels.crc.named(name)
            if crc.width < code.info_bits:
                passed = sum(crc.of_bits(row) == 0 for row in distinct)
                chance = _log_chance(passed, len(distinct), crc.width)
                if chance < least:
                    best, least = (_variant(reading, crc=name), inverted), chance
    return best


def _log_chance(passed: int, words: int, width: int) -> float:
    """An upper bound on the chance that so many random words pass."""
    return math.log(math.comb(words, passed)) - passed * width * math.log(2)


def _readings(code: PolarCode) -> Iterator[tuple[PolarCode, bool]]:
    """Inverting a word flips the last bit of u, so if that bit is frozen its value flips."""
    flipped = code.frozen_values.copy()
    if code.info_positions[-1] != code.length - 1:
        flipped[-1] ^= 1
    for systematic in False, True:
        for inverted in False, True:
            values = flipped if inverted else code.frozen_values
            try:
                reading = _variant(code, frozen_values=values, systematic=systematic)
            except ValueError:  # Not every set has a systematic form.
                continue
            yield reading, inverted


def _variant(code: PolarCode, **changes: Any) -> PolarCode:
    names = ("length", "info_positions", "bit_reversed", "frozen_values", "systematic", "crc")
    return PolarCode(**{name: changes.get(name, getattr(code, name)) for name in names})
