"""Reads recordings: SigMF, raw IQ and pipes, interleaved or with one file for each antenna."""

import json
import math
import tarfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from .formats import SampleFormat
from .streams import STANDARD_STREAM, open_input, read_some

META, DATA, ARCHIVE = ".sigmf-meta", ".sigmf-data", ".sigmf"
MAX_ANTENNAS = 4
# Read as raw IQ, these would give no packet and no hint of why.
_CONTAINERS = (".csv", ".gz", ".h5", ".mat", ".npy", ".npz", ".txt", ".wav", ".xz", ".zip")
_CHUNK_SAMPLES = 1 << 16


@dataclass(frozen=True)
class SampleFile:
    """A file or pipe of samples. They lie between `first_byte` and `end_byte`."""

    path: Path
    format: SampleFormat
    channels: int
    sample_rate: float | None = None
    first_byte: int = 0
    end_byte: float = math.inf
    meta_path: Path | None = None
    metadata: dict[str, Any] = field(default_factory=dict)

    @property
    def stride(self) -> int:
        return self.channels * self.format.bytes

    def chunks(self, first: int, stop: threading.Event) -> Iterator[np.ndarray]:
        """(channels, samples) from sample `first` on. Each is valid until the next is taken."""
        buffer = np.empty(_CHUNK_SAMPLES * self.stride, np.uint8)
        samples = np.empty(_CHUNK_SAMPLES * self.channels, np.complex64)
        start = self.first_byte + first * self.stride
        with open_input(self.path) as file:
            position = file.seek(min(start, 1 << 40)) if self.path.is_file() else 0
            held = 0
            while position < self.end_byte:
                limit = start if position < start else self.end_byte
                room = buffer[held : int(min(len(buffer), held + limit - position))]
                if not (count := read_some(file, room.data, stop)):
                    return
                position += count
                held = held + count if position > start else 0
                if whole := held - held % self.stride:
                    yield self.format.decode(buffer[:whole], self.channels, samples)
                    buffer[: held - whole] = buffer[whole:held]
                    held -= whole


@dataclass(frozen=True)
class Recording:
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
        files = []
        for path in paths:
            file = _describe(path, usual_antennas if len(paths) == 1 else 1)
            chosen = SampleFormat.named(format) if format else file.format
            files.append(replace(file, format=chosen, channels=channels or file.channels))
        rates = {sample_rate or file.sample_rate for file in files} - {None}
        if len(rates) > 1:
            raise ValueError("the recordings have different sample rates")
        recording = cls(tuple(files), rates.pop() if rates else usual_rate)  # type: ignore[arg-type]
        if recording.antennas > MAX_ANTENNAS:
            raise ValueError(
                f"{paths[0]}: {recording.antennas} channels, but the receiver takes "
                f"{MAX_ANTENNAS} antennas at most"
            )
        return recording

    @property
    def antennas(self) -> int:
        return sum(file.channels for file in self.files)

    @property
    def paths(self) -> list[Path]:
        return [path for file in self.files for path in (file.path, file.meta_path) if path]

    def chunks(
        self, first: int = 0, count: float = math.inf, stop: threading.Event | None = None
    ) -> Iterator[list[np.ndarray]]:
        """One array for each antenna, until the shortest file ends."""
        readers = [file.chunks(first, stop or threading.Event()) for file in self.files]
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


def _describe(path: Path, usual_channels: int) -> SampleFile:
    if path.suffix == ARCHIVE:
        return _describe_archive(path)
    if path.suffix == META or (path.suffix == DATA and path.with_suffix(META).exists()):
        return _describe_pair(path.with_suffix(META))
    if path != STANDARD_STREAM:
        if not path.exists() and Path(f"{path}{META}").exists():
            return _describe_pair(Path(f"{path}{META}"))
        path.stat()
    if path.suffix.lower() in _CONTAINERS:
        raise ValueError(f"{path}: {path.suffix} files are not read; give SigMF or raw IQ")
    return SampleFile(path, SampleFormat.of_path(path), usual_channels)


def _describe_pair(meta_path: Path) -> SampleFile:
    file = _parse(meta_path, meta_path.read_bytes())
    about = file.metadata["global"]
    path = own_name = meta_path.with_suffix(DATA)
    if dataset := about.get("core:dataset"):
        # Renaming a pair of files leaves the old name in the metadata.
        named = meta_path.parent / Path(str(dataset)).name
        path = named if named.exists() or not own_name.exists() else own_name
    if not path.exists():
        raise OSError(f"{meta_path}: its data file {path} is missing")
    trailing = _number(meta_path, about, "core:trailing_bytes", 0)
    end = path.stat().st_size - trailing if trailing else math.inf
    return replace(file, path=path, end_byte=end, meta_path=meta_path)


def _describe_archive(path: Path) -> SampleFile:
    try:
        with tarfile.open(path, "r:") as archive:
            members = [member for member in archive if member.isfile()]
            (meta,) = (member for member in members if member.name.endswith(META))
            (data,) = (member for member in members if member.name.endswith(DATA))
            text = archive.extractfile(meta).read()  # type: ignore[union-attr]
    except (tarfile.TarError, ValueError) as error:
        raise ValueError(f"{path} is not a SigMF archive of one recording") from error
    start = data.offset_data
    return replace(_parse(path, text), first_byte=start, end_byte=start + data.size)


def _parse(path: Path, text: bytes) -> SampleFile:
    try:
        metadata = json.loads(text, object_hook=_without_our_annotations)
        about, captures = dict(metadata["global"]), list(map(dict, metadata.get("captures") or []))
        datatype = str(about["core:datatype"])
    except KeyError as error:
        raise ValueError(f"{path}: the SigMF metadata lack {error}") from error
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} is not SigMF metadata: {error}") from error
    headers = [_number(path, capture, "core:header_bytes", 0) for capture in captures] or [0]
    if any(headers[1:]):
        raise ValueError(f"{path}: core:header_bytes between captures is not supported")
    try:
        sample_format = SampleFormat.named(datatype)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    channels = int(_number(path, about, "core:num_channels", 1, least=1))
    rate = _number(path, about, "core:sample_rate", 0) or None
    return SampleFile(path, sample_format, channels, rate, int(headers[0]), metadata=metadata)


def _without_our_annotations(entry: dict[str, Any]) -> dict[str, Any] | None:
    """There may be millions, and annotating again replaces them."""
    if "annotations" in entry:
        entry["annotations"] = [each for each in entry["annotations"] or () if each]
    return None if "blindrx:packet" in entry else entry


def _number(path: Path, entry: dict[str, Any], key: str, default: int, least: int = 0) -> float:
    if (value := entry.get(key)) is None:
        return default
    if not isinstance(value, int | float) or not least <= value < math.inf:
        raise ValueError(f"{path}: {key} must be a number of {least} or more, not {value!r}")
    return value
