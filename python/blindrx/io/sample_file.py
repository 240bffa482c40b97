"""Where the samples lie in one file or pipe, and how to read them."""

import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from io import BytesIO, FileIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .formats import SampleFormat
from .streams import STANDARD_STREAM, open_input, read_some

# Read at a time: enough to hide the cost of a call, and few enough to stay in the cache.
_CHUNK_SAMPLES = 1 << 16
# Kept of a pipe, to find out later why it did not decode: 16 ms of two antennas at 30.72 Msps.
_HEAD_BYTES = 8 << 20
# A longer gap is shortened by whole LTE frames, so that a triggered recording is quick to play.
_LONGEST_GAP_SECONDS, _FRAME_SECONDS = 1.0, 0.01


class Capture(NamedTuple):
    """A stretch of consecutive samples, as in SigMF."""

    #: Its first sample among those that the file holds.
    start: int = 0
    #: Bytes before it that are not samples.
    header_bytes: int = 0
    #: Samples that the radio lost before it.
    lost: int = 0


@dataclass(frozen=True)
class SampleFile:
    """Zeros are played in place of lost samples, so that what follows them keeps its time."""

    path: Path
    format: SampleFormat
    channels: int
    sample_rate: float | None = None
    captures: tuple[Capture, ...] = (Capture(),)
    end_byte: float = math.inf
    #: The radio's count of the first sample, if the file gives it.
    global_index: int | None = None
    #: Other files that describe this one.
    companions: tuple[Path, ...] = ()
    #: SigMF's metadata file, if there is one that can be annotated, and its global object.
    meta_path: Path | None = None
    about: dict[str, Any] = field(default_factory=dict)
    #: The bytes, if they are in memory and `path` is only their name.
    content: bytes | memoryview | None = None
    _head: bytearray = field(default_factory=bytearray)

    @property
    def stride(self) -> int:
        return self.channels * self.format.bytes

    @property
    def is_pipe(self) -> bool:
        return self.content is None and (self.path == STANDARD_STREAM or not self.path.is_file())

    def replayable(self) -> "SampleFile":
        """Itself, or of a pipe the first bytes that were read."""
        return replace(self, content=bytes(self._head)) if self.is_pipe else self

    @property
    def length(self) -> float:
        """The samples that are played. A pipe's is infinite."""
        headers = sum(capture.header_bytes for capture in self.captures)
        stored = max(0, self._last_byte - headers)
        return stored if math.isinf(stored) else stored // self.stride + sum(self._zeros)

    def stored_index(self, played: np.ndarray) -> np.ndarray:
        """From an index among the played samples to one among those in the file."""
        starts, zeros = self._steps
        capture = np.searchsorted(starts[1:] + zeros[:-1], played, "right")
        stored = played - zeros[capture]
        return np.where(capture > 0, np.maximum(stored, starts[capture]), stored)

    def played_index(self, stored: np.ndarray) -> np.ndarray:
        starts, zeros = self._steps
        return stored + zeros[np.searchsorted(starts[1:], stored, "right")]

    def chunks(self, first: int, stop: threading.Event) -> Iterator[np.ndarray]:
        """(channels, samples) from played sample `first` on, each valid until the next is taken."""
        buffer = np.empty(_CHUNK_SAMPLES * self.stride, np.uint8)
        samples = np.empty(_CHUNK_SAMPLES * self.channels, np.complex64)
        ends = [*(capture.start for capture in self.captures[1:]), math.inf]
        headers, last_byte = 0, self._last_byte
        with open_input(self.path) if self.content is None else BytesIO(self.content) as file:
            cursor = _Cursor(file, stop, self._head if self.is_pipe else None)
            for capture, end, zeros in zip(self.captures, ends, self._zeros, strict=True):
                headers += capture.header_bytes
                if headers + capture.start * self.stride >= last_byte:
                    return
                for done in range(first, zeros, _CHUNK_SAMPLES):
                    yield np.zeros((self.channels, min(_CHUNK_SAMPLES, zeros - done)), np.complex64)
                start = capture.start + max(0, first - zeros)
                first = int(max(0, start - end))
                span = headers + start * self.stride, min(headers + end * self.stride, last_byte)
                for raw in cursor.read(*span, buffer, self.stride):
                    yield self.format.decode(raw, self.channels, samples)

    @property
    def _last_byte(self) -> float:
        if self.is_pipe:
            return self.end_byte
        size = self.path.stat().st_size if self.content is None else len(self.content)
        return min(self.end_byte, size)

    @cached_property
    def _zeros(self) -> list[int]:
        """Those played before each capture."""
        rate = self.sample_rate or 0
        frame = max(1.0, rate * _FRAME_SECONDS)
        return [
            lost if lost <= rate * _LONGEST_GAP_SECONDS else round(lost % frame + frame)
            for _, _, lost in self.captures
        ]

    @cached_property
    def _steps(self) -> tuple[np.ndarray, np.ndarray]:
        """Each capture's start, and all the zeros that are played before it."""
        return np.array([capture.start for capture in self.captures]), np.cumsum(self._zeros)


class _Cursor:
    """Moves forward through a file or a pipe. The first bytes read are added to `head`."""

    def __init__(
        self, file: FileIO | BytesIO, stop: threading.Event, head: bytearray | None
    ) -> None:
        self._file, self._stop, self._head = file, stop, head
        self._position = 0

    def read(self, start: int, end: float, buffer: np.ndarray, stride: int) -> Iterator[np.ndarray]:
        """The bytes from `start` to `end`, in whole strides."""
        if self._head is None and start < end:
            self._position = self._file.seek(start)
        held = 0
        while start < end and self._position < end:
            limit = start if self._position < start else end
            room = buffer[held : int(min(len(buffer), held + limit - self._position))]
            if not (count := read_some(self._file, room.data, self._stop)):
                return
            self._position += count
            if self._position <= start:
                continue
            if self._head is not None and len(self._head) < _HEAD_BYTES:
                self._head += room[:count].data
            held += count
            if whole := held - held % stride:
                yield buffer[:whole]
                buffer[: held - whole] = buffer[whole:held]
                held -= whole
