"""Polar codes over NumPy arrays."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..blindrx_python import kernels
from .constructions import CHANNEL_CONSTRUCTIONS, LENGTHS, reliability_order
from .rate_matching import RateMatching, indices

Bits = NDArray[np.uint8]
LIST_SIZES = range(1, 33)


class PolarCode:
    """The code x = u F^(kron n) of `length` bits, 8 to 32768. Threads may share one.

    The payload and then its CRC fill `info_positions` in ascending order: positions of u, or of x
    if `systematic`. `frozen_values` has one bit for each other position, ascending; the default is
    zeros. `bit_reversed` sends x in bit-reversed order, as gr-fec does. `crc` is a name such as
    "crc11", "crc16" or "crc24c", or a polynomial with its highest term, such as "0x11021".

    The keyword arguments add steps, in this order. `filler_bits` zeros go before the payload, which
    is cut into `segments` with a CRC and a transform each. `crc_mask` is added to the CRC, first
    bit highest; with `crc_reflected` that reads each payload byte backwards. Information position
    k takes bit `interleaver[k]` of payload and CRC.
    `parity_positions` take NR's parity-check bits. `rate_matching` picks the `sent_bits` from the
    coded bits of all segments, and `scrambler` is added to them. `name` is for people.
    """

    def __init__(
        self,
        length: int,
        info_positions: ArrayLike,
        bit_reversed: bool = False,
        frozen_values: ArrayLike | None = None,
        systematic: bool = False,
        crc: str | None = None,
        *,
        filler_bits: int = 0,
        segments: int = 1,
        crc_mask: int = 0,
        crc_reflected: bool = False,
        interleaver: ArrayLike | None = None,
        parity_positions: ArrayLike = (),
        rate_matching: RateMatching | Mapping[str, Any] | None = None,
        scrambler: ArrayLike | None = None,
        name: str = "",
    ) -> None:
        if length not in LENGTHS:
            raise ValueError(f"length must be a power of two from 8 to 32768, not {length!r}")
        self.length = int(length)
        self.info_positions = _positions(info_positions, "info_positions", self.length)
        self.info_bits = len(self.info_positions)
        self.systematic = bool(systematic)
        self.crc = crc or None
        self.filler_bits = _count(filler_bits, "filler_bits", 2**31)
        self.segments = _count(segments, "segments", 2**31)
        self.crc_mask = _count(crc_mask, "crc_mask", 2**32)
        self.crc_reflected = bool(crc_reflected)
        order = () if interleaver is None else interleaver
        self.interleaver = indices(order, "interleaver", self.info_bits)
        self.parity_positions = _positions(parity_positions, "parity_positions", self.length)
        self.rate_matching = _matching(rate_matching, self.length, self.segments, bit_reversed)
        self.sent_bits = self.rate_matching.sent_bits
        self.bit_reversed = self.rate_matching == _whole_word(self.length, True)
        self.scrambler = _own_bits(scrambler, "scrambler")
        self.name = name

        values = _own_bits(frozen_values, "frozen_values")
        chain = self._chain()
        self.kernel = kernels.polar_code(
            self.length,
            self.info_positions,
            self.bit_reversed and not len(chain["sources"]),
            values,
            self.systematic,
            crc or "",
            kernels.polar_chain(**chain),
        )
        self.payload_bits: int = self.kernel.payload_bits
        self.frozen_values: Bits = np.zeros(self.length - self.info_bits, np.uint8)
        self.frozen_values[: len(values)] = values
        self.frozen_values.flags.writeable = False
        self._idle_decoders: dict[tuple[int, bool], list[Any]] = {}

    def _chain(self) -> dict[str, Any]:
        """The kernel's steps. It is faster without `sources`, which a whole word does not need."""
        whole = self.rate_matching == _whole_word(self.length, self.bit_reversed)
        direct = whole and not len(self.scrambler) and not self.filler_bits
        return {
            "filler_bits": self.filler_bits,
            "segments": self.segments,
            "crc_mask": self.crc_mask,
            "crc_reflected": self.crc_reflected,
            "interleaver": self.interleaver,
            "parity_positions": self.parity_positions,
            "sources": self.rate_matching.sources[: 0 if direct else None],
            "shortened": self.rate_matching.shortened,
            "scrambler": self.scrambler,
        }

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
        matching: str | None = None,
    ) -> PolarCode:
        """The `info_bits` best positions by "ga", "5g", "bec", "rm" or "pw".

        `info_bits` counts the CRC. `design_snr_db` is the Eb/N0 for "ga" and "bec". `length` is
        that of a word as sent. If it is no power of two, `matching` names the scheme of
        `RateMatching.plain` that makes it from the next one up, or down for "repeat".
        """
        if not isinstance(length, Integral) or not LENGTHS[0] <= length <= LENGTHS[-1]:
            raise ValueError(f"length must be 8 to 32768, not {length!r}")
        scheme = matching or _usual_scheme(construction, info_bits, length)
        coded = 1 << (int(length // 2) if scheme == "repeat" else int(length - 1)).bit_length()
        most = min(length, coded)
        if not isinstance(info_bits, Integral) or not 1 <= info_bits <= most:
            raise ValueError(f"info_bits must be 1 to the length {most}, not {info_bits!r}")
        sent = RateMatching.plain(coded, length, scheme, bit_reversed)
        order = reliability_order(coded, construction, design_snr_db, info_bits / length, sent)
        best = order[-info_bits:]
        return cls(coded, best, False, frozen_values, systematic, crc, rate_matching=sent)

    @property
    def frozen_positions(self) -> NDArray[np.int32]:
        return np.delete(np.arange(self.length, dtype=np.int32), self.info_positions)

    def encode(self, bits: ArrayLike) -> Bits:
        """(..., payload_bits) of 0 and 1 -> (..., sent_bits)."""
        return self.kernel.encode(_bits(bits, "bits"))

    def decode(self, soft: ArrayLike, list_size: int = 1, adaptive: bool = True) -> Bits:
        """(..., sent_bits) soft bits -> (..., payload_bits).

        Soft bits are floats of any scale, or int8. Positive means 1; 0 and NaN are erasures.
        `list_size` is 1 (plain SC) to 32. With a CRC of 16 bits or more, only the words that fail
        SC go to the list, unless `adaptive` is false.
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

        chain = self._chain()
        fields = {
            "length": self.length,
            "offset": 0,
            "period": self.sent_bits,
            "info_positions": self.info_positions,
            "bit_reversed": self.bit_reversed and not len(chain["sources"]),
            "frozen_values": self.frozen_values,
            "systematic": self.systematic,
            "crc": self.crc or "",
            **{key: value for key, value in chain.items() if np.size(value)},
            **framing,
        }
        return pmt.to_pmt(
            {k: v.item() if isinstance(v, np.generic) else v for k, v in fields.items()}
        )

    def settings(self) -> dict[str, Any]:
        """The constructor's arguments as plain values for a file, without the defaults."""
        whole = self.rate_matching == _whole_word(self.length, self.bit_reversed)
        given = {
            "length": self.length,
            "info_positions": self.info_positions.tolist(),
            "bit_reversed": self.bit_reversed,
            "frozen_values": self.frozen_values.any() and self.frozen_values.tolist(),
            "systematic": self.systematic,
            "crc": self.crc,
            "filler_bits": self.filler_bits,
            "segments": self.segments > 1 and self.segments,
            "crc_mask": self.crc_mask,
            "crc_reflected": self.crc_reflected,
            "interleaver": self.interleaver.tolist(),
            "parity_positions": self.parity_positions.tolist(),
            "scrambler": self.scrambler.tolist(),
            "name": self.name,
            "rate_matching": not whole and self.rate_matching.settings(),
        }
        return {key: value for key, value in given.items() if value}

    def replace(self, **changes: Any) -> PolarCode:
        """This code with some of the constructor's arguments changed."""
        kept = self.settings()
        if "rate_matching" in changes:
            kept.pop("bit_reversed", None)
        return type(self)(**{**kept, **changes})

    def _key(self) -> tuple[Any, ...]:
        steps = [np.asarray(step).tobytes() for step in self._chain().values()]
        positions = self.info_positions.tobytes(), self.frozen_values.tobytes()
        return self.rate_matching, *positions, self.systematic, self.crc, *steps

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self.settings()), ()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PolarCode) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        traits = {
            self.name: self.name,
            self.rate_matching.name: self.rate_matching != _whole_word(self.length, False),
            "with frozen values": self.frozen_values.any(),
            "systematic": self.systematic,
            self.crc: self.crc,
            "scrambled": self.scrambler.any(),
        }
        named = "".join(f", {name}" for name, holds in traits.items() if holds)
        return f"<PolarCode ({self.length}, {self.info_bits}){named}>"


def _usual_scheme(construction: str, info_bits: int, length: int) -> str:
    """Puncturing suits rates up to 7/16, as in TS 38.212, if the construction allows for the gaps.
    A fixed order of the positions loses least to evenly spread shortening."""
    if construction not in CHANNEL_CONSTRUCTIONS:
        return "shorten-reversed"
    return "puncture" if 16 * info_bits <= 7 * length else "shorten"


@cache
def _whole_word(length: int, bit_reversed: bool) -> RateMatching:
    return RateMatching.plain(length, bit_reversed=bit_reversed)


def _matching(
    given: RateMatching | Mapping[str, Any] | None, length: int, segments: int, bit_reversed: bool
) -> RateMatching:
    if given is not None and bit_reversed:
        raise ValueError("a rate_matching sets the order of the bits: leave bit_reversed out")
    matching = RateMatching(**given) if isinstance(given, Mapping) else given
    matching = matching or _whole_word(length, bool(bit_reversed))
    if not isinstance(matching, RateMatching) or matching.length != segments * length:
        raise ValueError(f"rate_matching must be a RateMatching of {segments * length} coded bits")
    return matching


def _count(value: int, name: str, end: int) -> int:
    if not isinstance(value, Integral) or not 0 <= value < end:
        raise ValueError(f"{name} must be a whole number from 0 to {end - 1}, not {value!r}")
    return int(value)


def _positions(values: ArrayLike, name: str, length: int) -> NDArray[np.int32]:
    """Sorted and read-only. The kernel refuses duplicates."""
    positions = np.sort(indices(values, name, length))
    positions.flags.writeable = False
    return positions


def _own_bits(values: ArrayLike | None, name: str) -> Bits:
    bits = _bits([] if values is None else values, name).flatten()
    bits.flags.writeable = False
    return bits


def _bits(values: ArrayLike, name: str) -> Bits:
    bits = np.asarray(values)
    valid = bits.max(initial=0) <= 1 if bits.dtype == np.uint8 else np.isin(bits, (0, 1)).all()
    if not valid:
        raise ValueError(f"{name} must be 0 or 1")
    return bits.astype(np.uint8, copy=False)
