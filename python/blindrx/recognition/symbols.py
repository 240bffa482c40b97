"""From what a demodulator wrote to a stream of soft bits, a stretch at a time."""

import math
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .soft import Floats, checked

IQ = ("i", "q", "both")

_CHUNK = 1 << 18
# A constellation's symmetry is measured over blocks, so that a short burst shows. In noise the
# statistic of a block is exponential with mean 1, and passes the limit once in 3000 blocks.
_BLOCK, _SYMMETRIC = 1024, 8.0
# Below this many radians, turning the symbols back gains under 0.05 dB.
_NEGLIGIBLE_TURN = 0.1


class Values(Protocol):
    """A flat array, or a file that is read like one."""

    @property
    def size(self) -> int: ...

    @property
    def dtype(self) -> Any: ...

    def __getitem__(self, stretch: slice, /) -> NDArray[Any]: ...


class Symbols:
    """Signed float32 of no particular scale, where 0 is an erasure.

    NaN is an erasure, and so is each sample that `mask` flags. Values that are all 0 or 1 are hard
    bits, and other unsigned ones lie around their type's midpoint. Complex values give one soft
    bit each, or if they are `paired` two. `iq` says which, or else their constellation does.
    """

    def __init__(
        self,
        values: Values,
        iq: str | None = None,
        invert: bool = False,
        mask: NDArray[np.bool_] | None = None,
    ) -> None:
        kind = values.dtype.kind
        if iq not in (None, *IQ):
            raise ValueError(f"iq must be {', '.join(IQ)} or None, not {iq!r}")
        if iq and kind != "c":
            raise ValueError("iq is for complex symbols, and the input is real")
        if not values.size:
            raise ValueError("the input is empty")
        self._values, self._mask = values, mask
        self._centre, self.paired = 0.0, False
        self._factor: complex = 1.0
        lowest, highest, self.hard = self._value_range()
        peak = max(-lowest, highest)
        self.quantized = kind in "bu" or self.hard
        # What the values are multiplied by, so that their squares and products fit a float32.
        self.gain = 1 / peak if peak and not 1e-6 < peak < 1e6 and not self.quantized else 1.0
        if self.hard:
            self._centre, self._factor = 0.5, 2.0
        elif kind == "u" and highest:
            self._centre = self._midpoint(lowest, highest)
        self._factor *= self.gain
        if kind == "c":
            self.paired, turn = self._constellation() if iq is None else (iq == "both", 1)
            self._factor *= -1j if iq == "q" else turn
        self._factor *= -1 if invert else 1
        self.size: int = values.size * (1 + self.paired)

    @classmethod
    def of(cls, soft: "ArrayLike | Symbols", iq: str | None = None, **options: Any) -> "Symbols":
        return soft if isinstance(soft, Symbols) else cls(checked(soft).ravel(), iq, **options)

    def span(self, start: int, stop: int) -> Floats:
        width, stop = 1 + self.paired, min(stop, self.size)
        stretch = slice(start // width, -(-stop // width))
        values = self._scaled(self._values[stretch])
        if self._mask is not None:
            values = np.where(self._mask[stretch], 0, values)
        soft = values.astype(np.complex64).view(np.float32) if self.paired else values.real
        return np.ascontiguousarray(soft[start % width :][: max(0, stop - start)], np.float32)

    def _scaled(self, values: NDArray[Any]) -> NDArray[Any]:
        if self._centre:
            values = values.astype(np.float32) - np.float32(self._centre)
        if self._factor != 1:
            values = values * np.array([self._factor])
        missing = np.isnan(values)
        return np.where(missing, 0, values) if missing.any() else values

    def _chunks(self) -> Iterator[tuple[int, NDArray[Any]]]:
        return ((at, self._values[at : at + _CHUNK]) for at in range(0, self._values.size, _CHUNK))

    def _value_range(self) -> tuple[float, float, bool]:
        """The range, and whether the values are hard bits. Zeros alone are erasures."""
        lowest, highest, hard = math.inf, -math.inf, True
        for at, chunk in self._chunks():
            parts = (
                np.maximum(abs(chunk.real), abs(chunk.imag)) if chunk.dtype.kind == "c" else chunk
            )
            low, high = float(np.fmin.reduce(parts)), float(np.fmax.reduce(parts))
            if math.inf in (-low, high):
                raise ValueError(
                    f"the input holds non-finite values, the first an infinity at sample "
                    f"{at + np.isinf(parts).argmax()}; write 0 or NaN for a bit that is unknown"
                )
            lowest, highest = min(lowest, low), max(highest, high)
            hard = hard and not (low < 0 or high > 1 or ((parts > 0) & (parts < 1)).any())
        real = self._values.dtype.kind != "c"
        if highest < lowest:
            return 0, 0, False
        return lowest, highest, hard and highest == 1 and real

    def _midpoint(self, lowest: float, highest: float) -> float:
        middle = 2.0 ** (8 * self._values.dtype.itemsize - 1)
        # Soft values with so many levels have small ones less often than packed bits, or none.
        counts = np.bincount(self._values[:_CHUNK].astype(np.uint8) >> 4, minlength=16)
        packed = middle == 128 and counts.sum() > 1000 and counts.max() < 1.5 * counts.min()
        if packed or not lowest < middle <= highest:
            raise ValueError(
                f"the input is unsigned and runs from {lowest:g} to {highest:g}, but not as soft "
                f"values around {middle:g} do: unpack bytes to bits, or subtract the midpoint"
            )
        return middle

    def _constellation(self) -> tuple[bool, complex]:
        """Whether the symbols are QPSK, and the turn that puts them on their axes.

        The squares of BPSK share a phase, and the fourth powers of QPSK. Differences are squared,
        because an idle link repeats one symbol of either kind.
        """
        strengths, sums, real = np.zeros(2), np.zeros(2, complex), True
        for _, chunk in self._chunks():
            symbols = self._scaled(chunk).astype(complex)
            real = real and not symbols.imag.any()
            powers = np.stack([np.diff(symbols, prepend=symbols[0]) ** 2, -(symbols**4)])
            edges = np.arange(0, len(symbols), _BLOCK)
            blocks = np.add.reduceat(powers, edges, axis=1)
            ratios = abs(blocks) ** 2 / (np.add.reduceat(abs(powers) ** 2, edges, axis=1) + 1e-300)
            strengths += np.maximum(ratios - _SYMMETRIC, 0).sum(axis=1)
            sums += (blocks * (ratios > _SYMMETRIC)).sum(axis=1)
        # BPSK's squares are always the stronger, but for the zeros among its differences.
        paired = not real and strengths[0] <= max(strengths[1] / 4, _SYMMETRIC)
        angle = float(np.angle(sums[int(paired)])) / (4 if paired else 2)
        clear = strengths[int(paired)] > 4 * _SYMMETRIC and abs(angle) > _NEGLIGIBLE_TURN
        return bool(paired), complex(np.exp(-1j * angle)) if clear else 1
