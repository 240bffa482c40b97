"""The LTE turbo code (TS 36.212 5.1.3.2) on NumPy arrays."""

import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..blindrx_python import kernels


class TurboResult(NamedTuple):
    """For each block: its payload, whether its CRC passed, and the iterations it began."""

    bits: NDArray[np.uint8]
    crc_ok: NDArray[np.bool_]
    iterations: NDArray[np.int32]


class _PerThread(threading.local):
    """A codec owns scratch memory, so each thread gets its own."""

    def __init__(self, block_size: int, crc: str) -> None:
        self.codec = kernels.turbo_codec(block_size, crc)


class TurboCode:
    """The rate-1/3 LTE turbo code for one of the 188 `block_sizes`, K.

    A `crc`, such as "crc24b", fills the last bits of each block: `encode` appends it, and `decode`
    stops a block as soon as it passes, if it has 16 bits or more. Without one, the payload is all K
    bits, and a block stops once it has converged.

    A coded block has shape (3, K + 4): the streams d0, d1 and d2. Soft values may also come flat,
    as (..., 3 (K + 4)). They are LLRs of any scale, positive for 1; zero and NaN are erasures, and
    an infinity is a known bit. Threads may share one object.
    """

    block_sizes: tuple[int, ...] = tuple(kernels.turbo_codec.block_sizes())

    def __init__(self, block_size: int, crc: str | None = None) -> None:
        self._local = _PerThread(block_size, crc or "")
        self.block_size = block_size
        self.crc = crc or None
        self.payload_size: int = self._local.codec.payload_size

    def __repr__(self) -> str:
        return f"TurboCode({self.block_size}, crc={self.crc!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return TurboCode, (self.block_size, self.crc)

    def encode(self, bits: ArrayLike) -> NDArray[np.uint8]:
        """Bits (..., payload_size) to coded bits (..., 3, K + 4)."""
        bits = np.asarray(bits)
        if bits.dtype != np.uint8 and not ((bits == 0) | (bits == 1)).all():
            raise ValueError("bits must be 0 or 1")
        coded: NDArray[np.uint8] = self._local.codec.encode(bits)
        return coded

    def decode(self, soft: ArrayLike, iterations: int = 6) -> NDArray[np.uint8]:
        """Soft values (..., 3, K + 4) to bits (..., payload_size)."""
        bits: NDArray[np.uint8] = self._decode(soft, iterations, checked=False)
        return bits

    def decode_checked(self, soft: ArrayLike, iterations: int = 6) -> TurboResult:
        """Like `decode`, and tells which blocks passed their CRC. An erased block does not."""
        if self.crc is None:
            raise ValueError("decode_checked needs a code with a crc")
        return TurboResult(*self._decode(soft, iterations, checked=True))

    def posterior(self, soft: ArrayLike, iterations: int = 6) -> NDArray[np.float32]:
        """A posteriori LLRs of all coded bits, in the shape and on the scale of `soft`.

        All iterations are run. The LLRs saturate at nine times the mean magnitude of a block's
        values, or down to three times in a punctured block.
        """
        result = self._local.codec.decode_jobs(_signed(soft), iterations)
        llrs: NDArray[np.float32] = result["posterior"]
        return llrs

    def _decode(self, soft: ArrayLike, iterations: int, checked: bool) -> Any:
        values, codec = _signed(soft), self._local.codec
        decode = codec.decode_int8 if values.dtype.char == "b" else codec.decode_float
        return decode(values, iterations, checked)


def _signed(soft: ArrayLike) -> NDArray[Any]:
    values = np.asarray(soft)
    if values.dtype.kind not in "fi":
        raise ValueError(
            f"soft must be real and signed, not {values.dtype}; for hard bits, pass 2.0 * bits - 1"
        )
    return values
