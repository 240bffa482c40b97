"""Values that stay in their file and are read a stretch at a time, so that memory does not grow."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


@dataclass(frozen=True)
class Lazy:
    """Like a flat array that can be sliced. `row` is the width of a matrix that it holds row by
    row, and `by_columns` gives the same matrix column by column."""

    size: int
    dtype: Any
    read: Callable[[slice], NDArray[Any]]
    row: int | None = None
    by_columns: "Lazy | None" = None

    def __getitem__(self, stretch: slice) -> NDArray[Any]:
        return self.read(slice(*stretch.indices(self.size)[:2]))

    @classmethod
    def of(cls, load: Callable[[], NDArray[Any]]) -> "Lazy":
        """A vector or a matrix. A memory map that `load` makes anew each time keeps no pages."""
        values = load()
        shape = [size for size in values.shape if size != 1]
        if len(shape) > 2 or values.dtype.kind not in "biufc":
            raise ValueError(
                f"it must hold a vector or a matrix of numbers, not {values.dtype} {values.shape}"
            )

        def flat(turned: bool) -> Callable[[slice], NDArray[Any]]:
            def read(stretch: slice) -> NDArray[Any]:
                matrix = load().T if turned else load()
                return np.array(
                    (matrix.reshape(-1) if matrix.flags.c_contiguous else matrix.flat)[stretch]
                )

            return read

        if len(shape) < 2:
            return cls(values.size, values.dtype, flat(False))
        columns = cls(values.size, values.dtype, flat(True), shape[0])
        return cls(values.size, values.dtype, flat(False), shape[1], columns)

    @classmethod
    def mapped(cls, file: IO[bytes], dtype: DTypeLike, row: int = 1) -> "Lazy":
        """A cut last value is left out."""
        rows = file.seek(0, 2) // np.dtype(dtype).itemsize // row
        if not rows:
            raise ValueError("the file is empty")
        return cls.of(lambda: np.memmap(file, dtype, "r", shape=(rows, row)))

    @classmethod
    def spooled(
        cls, pieces: Iterable[bytes], scratch: IO[bytes], dtype: DTypeLike, row: int = 1
    ) -> "Lazy":
        """Writes the values to the empty file `scratch`, and maps that."""
        scratch.writelines(pieces)
        scratch.flush()
        return cls.mapped(scratch, dtype, row)

    def converted(self, convert: Callable[[NDArray[Any]], NDArray[Any]]) -> "Lazy":
        return Lazy(self.size, convert(self[:1]).dtype, lambda stretch: convert(self[stretch]))

    def as_pairs(self) -> "Lazy":
        """Each two values as the I and Q of one symbol. Unsigned ones lie around their midpoint."""
        middle = 2.0 ** (8 * self.dtype.itemsize - 1) - 0.5 if self.dtype.kind == "u" else 0

        def read(stretch: slice) -> NDArray[Any]:
            return (self[2 * stretch.start : 2 * stretch.stop].astype(float) - middle).view(complex)

        return Lazy(self.size // 2, np.dtype(complex), read)

    def as_bits(self, lsb_first: bool) -> "Lazy":
        def read(stretch: slice) -> NDArray[Any]:
            packed = self[stretch.start // 8 : -(-stretch.stop // 8)]
            bits = np.unpackbits(packed, bitorder="little" if lsb_first else "big")
            return bits[stretch.start % 8 :][: stretch.stop - stretch.start]

        return Lazy(8 * self.size, self.dtype, read, self.row and 8 * self.row)
