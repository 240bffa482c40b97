"""Sample formats, by their SigMF names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..blindrx_python import kernels

COMMON_FORMATS = ("cf32", "ci16", "ci8", "cu8")
_SUFFIXES = {"cs16": "ci16", "sc16": "ci16", "cs8": "ci8", "sc8": "ci8"}
_SUFFIXES |= {name: name for name in COMMON_FORMATS}


@dataclass(frozen=True)
class SampleFormat:
    """Interleaved I and Q. Integers span -1 to 1, and unsigned ones are centred on their middle."""

    name: str
    part: np.dtype
    #: Low bytes of a little-endian `part` that are not stored: 1 in a WAV file of 24 bits.
    omitted: int = 0

    @classmethod
    def named(cls, name: str) -> "SampleFormat":
        """Any complex SigMF datatype. Without `_le` or `_be` it is little-endian."""
        found = re.fullmatch(r"c(f32|f64|[iu](?:8|16|32))(_le|_be)?", name.lower())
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
        return 2 * (self.part.itemsize - self.omitted)

    @property
    def is_integer(self) -> bool:
        return self.part.kind != "f"

    def decode(self, raw: np.ndarray, channels: int, room: np.ndarray) -> np.ndarray:
        """The bytes of whole samples to (channels, samples), which lie in the complex64 `room`."""
        if self.omitted:
            raw = np.pad(raw.reshape(-1, self.bytes // 2), ((0, 0), (self.omitted, 0))).ravel()
        parts = raw.view(self.part).astype(self.part.newbyteorder("="), copy=False)
        samples = room[: len(parts) // 2].reshape(channels, -1)
        kernels.unpack_samples(parts, samples)
        return samples

    def encode(self, channels: Sequence[np.ndarray]) -> np.ndarray:
        """One complex64 array a channel to the values to write. Integers saturate."""
        parts = np.empty(2 * len(channels) * len(channels[0]), self.part.newbyteorder("="))
        kernels.pack_samples(list(channels), parts)
        return parts.astype(self.part, copy=False)
