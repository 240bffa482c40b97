"""Decoded bits, written as they come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from ..files import atomic
from ..phy.polar import Bits
from .soft_files import format_of


@contextmanager
def payload_writer(path: Path, width: int, packed: bool) -> Iterator[Callable[[Bits], None]]:
    """Takes (words, width) bits. A .npy or text file gets one row a word, and any other one bit a
    byte, or eight if `packed`."""
    form = "packed" if packed else format_of(path)
    separator = {".csv": ",", ".tsv": "\t"}.get(path.suffix.lower(), "")
    words, waiting = 0, np.empty(0, np.uint8)

    def write(bits: Bits) -> None:
        nonlocal words, waiting
        words += len(bits)
        if form == "packed":
            whole, waiting = np.split(joined := np.append(waiting, bits), [joined.size & ~7])
            file.write(np.packbits(whole).tobytes())
        elif form == "text":
            np.savetxt(file, bits, "%d", separator)
        else:
            file.write(bits.tobytes())

    with atomic(path) as draft, draft.open("wb") as file:
        if form == "npy":
            _npy_header(file, 0, width)
        yield write
        file.write(np.packbits(waiting).tobytes())
        if form == "npy":
            file.seek(0)
            _npy_header(file, words, width)


def _npy_header(file: IO[bytes], words: int, width: int) -> None:
    """NumPy pads it to 128 bytes, for any shape that a disk can hold."""
    about = {"descr": "|u1", "fortran_order": False, "shape": (words, width)}
    np.lib.format.write_array_header_1_0(file, about)
