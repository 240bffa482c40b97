"""Reads recordings and pipes, interleaved or with one file for each antenna."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..blindrx_python import kernels
from .formats import SampleFormat
from .other_files import describe_other
from .sample_file import SampleFile
from .sigmf_files import describe_sigmf

MAX_ANTENNAS: int = kernels.max_antennas


@dataclass(frozen=True)
class Recording:
    """Samples are counted as they are played: from the first that all files have, and with zeros
    in place of those that the radio lost.
    """

    files: tuple[SampleFile, ...]
    sample_rate: float

    @classmethod
    def open(
        cls,
        paths: Sequence[Path],
        usual_rate: float,
        usual_antennas: int,
        format: str | None = None,
        channels: int | None = None,
        sample_rate: float | None = None,
    ) -> "Recording":
        """The last three overrule the metadata. The usual ones hold where nothing else says."""
        given = SampleFormat.named(format) if format else None
        each = usual_antennas if len(paths) == 1 else 1
        found = [
            file
            for path in paths
            for file in describe_sigmf(path) or [describe_other(path, each, given)]
        ]
        rates = {rate for file in found if (rate := sample_rate or file.sample_rate)}
        if len(rates) > 1:
            raise ValueError("the recordings have different sample rates")
        rate = rates.pop() if rates else usual_rate
        recording = cls(tuple(found), rate).read_as(given, channels, rate)
        if recording.antennas > MAX_ANTENNAS:
            raise ValueError(
                f"{paths[0]}: {recording.antennas} channels, but the receiver takes "
                f"{MAX_ANTENNAS} antennas at most"
            )
        return recording

    def read_as(
        self, format: SampleFormat | None, channels: int | None, sample_rate: float
    ) -> "Recording":
        files = (
            replace(
                file,
                format=format or file.format,
                channels=channels or file.channels,
                sample_rate=sample_rate,
            )
            for file in self.files
        )
        return Recording(tuple(files), sample_rate)

    def replayable(self) -> "Recording":
        """With what its pipes began with in place of the pipes."""
        return replace(self, files=tuple(file.replayable() for file in self.files))

    @property
    def antennas(self) -> int:
        return sum(file.channels for file in self.files)

    @property
    def paths(self) -> list[Path]:
        return [path for file in self.files for path in (file.path, *file.companions)]

    @property
    def length(self) -> float:
        """Infinite for a pipe."""
        pairs = zip(self.files, self._skipped, strict=True)
        return max(0, min(file.length - skipped for file, skipped in pairs))

    def stored_index(self, played: np.ndarray, file: int = 0) -> np.ndarray:
        """Where played samples lie in one of the files."""
        return self.files[file].stored_index(played + self._skipped[file])

    def played_index(self, stored: np.ndarray) -> np.ndarray:
        """The inverse, for the first file."""
        return self.files[0].played_index(stored) - self._skipped[0]

    @property
    def _skipped(self) -> list[int]:
        """The samples of each file that come before the last one's start."""
        firsts = [file.global_index for file in self.files if file.global_index is not None]
        if len(firsts) < len(self.files):
            return [0] * len(self.files)
        return [max(firsts) - first for first in firsts]

    def chunks(
        self, first: int = 0, count: float = math.inf, stop: threading.Event | None = None
    ) -> Iterator[list[np.ndarray]]:
        """One array for each antenna, until the shortest file ends."""
        readers = [
            file.chunks(first + skipped, stop or threading.Event())
            for file, skipped in zip(self.files, self._skipped, strict=True)
        ]
        unread: list[Any] = [np.empty((0, 0))] * len(readers)
        with ExitStack() as cleanup:
            for reader in readers:
                cleanup.callback(reader.close)  # type: ignore[attr-defined]
            while count > 0:
                unread = [
                    rest if rest.size else next(reader, None)
                    for rest, reader in zip(unread, readers, strict=True)
                ]
                if any(rest is None for rest in unread):
                    return
                length = int(min(count, *(rest.shape[1] for rest in unread)))
                yield [antenna for rest in unread for antenna in rest[:, :length]]
                unread = [rest[:, length:] for rest in unread]
                count -= length
