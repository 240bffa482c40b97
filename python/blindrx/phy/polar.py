"""Polar codes over NumPy arrays."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..blindrx_python import kernels
from .constructions import LENGTHS, reliability_order

Bits = NDArray[np.uint8]
LIST_SIZES = range(1, 33)


class PolarCode:
    """The code x = u F^(kron n) of `length` bits, 8 to 32768. Threads may share one.

    The payload and then its CRC fill `info_positions` in ascending order: positions of u, or of x
    if `systematic`. `frozen_values` has one bit for each other position, ascending; the default is
    zeros. `bit_reversed` sends x in bit-reversed order, as gr-fec does. `crc` is a name such as
    "crc11", "crc16" or "crc24c".
    """

    def __init__(
        self,
        length: int,
        info_positions: ArrayLike,
        bit_reversed: bool = False,
        frozen_values: ArrayLike | None = None,
        systematic: bool = False,
        crc: str | None = None,
    ) -> None:
        if length not in LENGTHS:
            raise ValueError(f"length must be a power of two from 8 to 32768, not {length!r}")
        self.length = int(length)
        self.info_positions = _positions(info_positions, self.length)
        self.bit_reversed = bool(bit_reversed)
        self.systematic = bool(systematic)
        self.crc = crc or None
        values = _bits([] if frozen_values is None else frozen_values, "frozen_values").ravel()
        self.kernel = kernels.polar_code(
            self.length, self.info_positions, self.bit_reversed, values, self.systematic, crc or ""
        )
        self.info_bits = len(self.info_positions)
        self.payload_bits: int = self.kernel.payload_bits
        self.frozen_values: Bits = np.zeros(self.length - self.info_bits, np.uint8)
        self.frozen_values[: len(values)] = values
        self.frozen_values.flags.writeable = False
        self._idle_decoders: dict[tuple[int, bool], list[Any]] = {}

    @classmethod
    def design(
        cls,
        length: int,
        info_bits: int,
        construction: str = "ga",
        crc: str | None = None,
        *,
        design_snr_db: float = 2.0,
        bit_reversed: bool = False,
        frozen_values: ArrayLike | None = None,
        systematic: bool = False,
    ) -> PolarCode:
        """The `info_bits` best positions by "ga", "5g", "bec", "rm" or "pw".

        `info_bits` counts the CRC. `design_snr_db` is the Eb/N0 for "ga" and "bec".
        """
        if not isinstance(info_bits, Integral) or not 1 <= info_bits <= length:
            raise ValueError(f"info_bits must be 1 to the length {length}, not {info_bits!r}")
        order = reliability_order(length, construction, design_snr_db, info_bits / length)
        return cls(length, order[-info_bits:], bit_reversed, frozen_values, systematic, crc)

    @property
    def frozen_positions(self) -> NDArray[np.int32]:
        return np.delete(np.arange(self.length, dtype=np.int32), self.info_positions)

    def encode(self, bits: ArrayLike) -> Bits:
        """(..., payload_bits) of 0 and 1 -> (..., length)."""
        return self.kernel.encode(_bits(bits, "bits"))

    def decode(self, soft: ArrayLike, list_size: int = 1, adaptive: bool = True) -> Bits:
        """(..., length) soft bits -> (..., payload_bits).

        Soft bits are floats of any scale, or int8. Positive means 1; 0 and NaN are erasures.
        `list_size` is 1 (plain SC) to 32. With a CRC, only the words that fail SC go to the list,
        unless `adaptive` is false.
        """
        return self._decode(np.asarray(soft), list_size, adaptive, None)

    def decode_checked(
        self, soft: ArrayLike, list_size: int = 1, adaptive: bool = True
    ) -> tuple[Bits, NDArray[np.bool_]]:
        """As `decode`, and whether each word's CRC holds.

        A word with fewer soft bits left than it has payload bits always fails. Without a CRC,
        every other word passes.
        """
        words = np.asarray(soft)
        crc_ok = np.empty(words.shape[:-1], bool)
        return self._decode(words, list_size, adaptive, crc_ok), crc_ok

    def _decode(
        self, words: NDArray[Any], list_size: int, adaptive: bool, crc_ok: NDArray[np.bool_] | None
    ) -> Bits:
        if words.dtype.kind not in "fi":
            raise ValueError(
                f"soft bits must be signed real numbers, not {words.dtype}; "
                "for hard bits, pass 2.0 * bits - 1"
            )
        idle = self._idle_decoders.setdefault((list_size, adaptive), [])
        try:
            decoder = idle.pop()
        except IndexError:
            if list_size not in LIST_SIZES:
                raise ValueError(f"list_size must be 1 to 32, not {list_size!r}") from None
            decoder = kernels.polar_decoder(self.kernel, int(list_size), adaptive)
        decode = decoder.decode_int8 if words.dtype.char == "b" else decoder.decode_float
        payloads: Bits = decode(words, crc_ok)
        idle.append(decoder)
        return payloads

    def message(self, **framing: Any) -> Any:
        """The PMT dictionary that gives this code to a `polar_decoder`.

        `framing` adds keys, such as `offset`, `period`, `word_tag`, `inverted` and `start`.
        """
        import pmt

        fields = {
            "length": self.length,
            "offset": 0,
            "period": self.length,
            "info_positions": self.info_positions,
            "bit_reversed": self.bit_reversed,
            "frozen_values": self.frozen_values,
            "systematic": self.systematic,
            "crc": self.crc or "",
            **framing,
        }
        return pmt.to_pmt(
            {k: v.item() if isinstance(v, np.generic) else v for k, v in fields.items()}
        )

    def _settings(self) -> tuple[Any, ...]:
        positions, values = tuple(self.info_positions.tolist()), tuple(self.frozen_values.tolist())
        return self.length, positions, self.bit_reversed, values, self.systematic, self.crc

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._settings()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PolarCode) and self._settings() == other._settings()

    def __hash__(self) -> int:
        return hash(self._settings())

    def __repr__(self) -> str:
        traits = {
            "bit-reversed": self.bit_reversed,
            "with frozen values": self.frozen_values.any(),
            "systematic": self.systematic,
            self.crc: self.crc,
        }
        named = "".join(f", {name}" for name, holds in traits.items() if holds)
        return f"<PolarCode ({self.length}, {self.info_bits}){named}>"


def _positions(info_positions: ArrayLike, length: int) -> NDArray[np.int32]:
    """Sorted and read-only. The kernel refuses an empty set and duplicates."""
    given = np.asarray(list(info_positions) if isinstance(info_positions, set) else info_positions)
    if given.dtype == bool:
        raise ValueError("info_positions must be integers, not a mask: use numpy.flatnonzero")
    if given.ndim != 1 or given.dtype.kind not in "iuf" or (given != np.round(given)).any():
        raise ValueError("info_positions must be a flat list of integers")
    outside = given[(given < 0) | (given >= length)]
    if outside.size:
        raise ValueError(
            f"info_positions holds {outside[0]}, which is out of range: "
            f"positions are 0 to {length - 1}"
        )
    positions = np.sort(given).astype(np.int32)
    positions.flags.writeable = False
    return positions


def _bits(values: ArrayLike, name: str) -> Bits:
    bits = np.asarray(values)
    valid = bits.max(initial=0) <= 1 if bits.dtype == np.uint8 else np.isin(bits, (0, 1)).all()
    if not valid:
        raise ValueError(f"{name} must be 0 or 1")
    return bits.astype(np.uint8, copy=False)
