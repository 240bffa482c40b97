"""Sample formats, by their SigMF names."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

COMMON_FORMATS = ("cf32", "ci16", "ci8", "cu8")
_SUFFIXES = {"cs16": "ci16", "sc16": "ci16", "cs8": "ci8", "sc8": "ci8"}
_SUFFIXES |= {name: name for name in COMMON_FORMATS}


@dataclass(frozen=True)
class SampleFormat:
    """Interleaved I and Q. Integers span -1 to 1, and unsigned ones are centred on their middle."""

    name: str
    part: np.dtype

    @classmethod
    def named(cls, name: str) -> "SampleFormat":
        """Any complex SigMF datatype. Without `_le` or `_be` it is little-endian."""
        found = re.fullmatch(r"c(f32|f64|[iu](?:8|16|32))(_le|_be)?", name)
        if not found:
            raise ValueError(
                f"sample format {name!r} is not complex samples such as {', '.join(COMMON_FORMATS)}"
            )
        kind, size, order = found[1][0], int(found[1][1:]) // 8, found[2] or "_le"
        part = np.dtype(f"{'<' if order == '_le' else '>'}{kind}{size}")
        return cls(f"c{found[1]}{order if size > 1 else ''}", part)

    @classmethod
    def of_path(cls, path: Path) -> "SampleFormat":
        """What the suffix says, or else GNU Radio's own cf32."""
        return cls.named(_SUFFIXES.get(path.suffix[1:].lower(), "cf32"))

    @property
    def bytes(self) -> int:
        return 2 * self.part.itemsize

    @property
    def is_integer(self) -> bool:
        return self.part.kind != "f"

    @property
    def _full_scale(self) -> float:
        return 2.0 ** (8 * self.part.itemsize - 1)

    @property
    def _middle(self) -> float:
        return self._full_scale - 0.5 if self.part.kind == "u" else 0.0

    def decode(self, raw: np.ndarray, channels: int) -> np.ndarray:
        """Bytes to (channels, samples), complex64. A cut last sample is left out."""
        whole = raw[: len(raw) - len(raw) % (channels * self.bytes)].view(self.part)
        with np.errstate(all="ignore"):
            parts = whole.astype(np.float32, copy=False)
        if self.part.kind == "u":
            parts -= self._middle
        if self.is_integer:
            parts *= 1 / self._full_scale
        return parts.view(np.complex64).reshape(-1, channels).T

    def encode(self, channels: list[np.ndarray]) -> np.ndarray:
        """One complex64 array a channel to the values to write. Integers saturate."""
        parts = np.stack(channels, axis=1).view(np.float32)
        if self.is_integer:
            limits = np.iinfo(self.part)
            wide = parts.astype(np.promote_types(self.part, np.float32), copy=False)
            parts = np.rint(wide * self._full_scale + self._middle).clip(limits.min, limits.max)
        return parts.astype(self.part, copy=False)
