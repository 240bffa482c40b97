"""Writes recordings, and packets as SigMF annotations."""

import heapq
import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .. import __version__
from .formats import SampleFormat
from .recording import ARCHIVE, DATA, META
from .streams import Output, open_output

_EXTENSION = {"name": "blindrx", "version": "1.0.0", "optional": True}
# Converted at a time, so that they are still in the cache when they are written.
_PIECE_SAMPLES = 1 << 15


class Annotations(ExitStack):
    """Annotations in the order of their first samples. They wait on disk, to keep memory flat."""

    def __init__(self) -> None:
        super().__init__()
        self._spool = self.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115

    def add(self, first: int, count: int, label: str, fields: dict[str, Any]) -> None:
        entry = {"core:sample_start": first, "core:sample_count": count, "core:label": label}
        entry |= {f"blindrx:{name}": value for name, value in fields.items()}
        print(json.dumps(entry), file=self._spool)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        self._spool.seek(0)
        return map(json.loads, self._spool)


def _start(annotation: Any) -> float:
    start = annotation.get("core:sample_start") if isinstance(annotation, dict) else None
    if not isinstance(start, int | float):
        raise ValueError(f"a SigMF annotation has no number as core:sample_start: {annotation}")
    return start


def write_metadata(file: BinaryIO, metadata: dict[str, Any], packets: Iterable[Any] = ()) -> None:
    """Writes SigMF metadata, with `packets` among its own annotations."""
    about = metadata["global"]
    others = [each for each in about.get("core:extensions", []) if each != _EXTENSION]
    head = {**metadata, "global": {**about, "core:extensions": [*others, _EXTENSION]}}
    merged = heapq.merge(sorted(head.pop("annotations", []), key=_start), packets, key=_start)
    file.write(json.dumps(head, indent=2).removesuffix("\n}").encode() + b',\n  "annotations": [')
    for index, annotation in enumerate(merged):
        file.write(f"{',' if index else ''}\n    {json.dumps(annotation)}".encode())
    file.write(b"\n  ]\n}\n")
    file.flush()


class Recorder:
    """Takes samples of all antennas. `open_recorder` makes one."""

    def __init__(self, outputs: list[Output], sample_format: SampleFormat) -> None:
        self.outputs = outputs
        self.format = sample_format
        self.samples = 0
        #: False keeps this recording from replacing an earlier one.
        self.whole = True
        self.captures: list[dict[str, Any]] = [{"core:sample_start": 0}]
        self.annotations: Iterable[dict[str, Any]] = ()

    def write(self, antennas: Sequence[np.ndarray]) -> None:
        each = len(antennas) // len(self.outputs)
        for index, output in enumerate(self.outputs):
            for first in range(0, len(antennas[0]), _PIECE_SAMPLES):
                ours = antennas[index * each : (index + 1) * each]
                piece = [antenna[first : first + _PIECE_SAMPLES] for antenna in ours]
                output.file.write(self.format.encode(piece).data)
            output.file.flush()
        self.samples += len(antennas[0])

    def mark_gap(self, sample: int, lost_so_far: int) -> None:
        self.captures.append(
            {
                **self.captures[0],
                "core:sample_start": sample,
                "core:global_index": sample + lost_so_far,
            }
        )


def files_of(path: Path) -> list[Path]:
    """The files that recording to `path` writes, the samples first."""
    if path.suffix == ARCHIVE:
        raise ValueError(f"{path}: SigMF archives are read but not written; use {META}")
    return (
        [path.with_suffix(DATA), path.with_suffix(META)] if path.suffix in (DATA, META) else [path]
    )


@contextmanager
def open_recorder(
    paths: Sequence[Path], format: str | None, antennas: int, sample_rate: float, link_name: str
) -> Iterator[Recorder]:
    """One path for all antennas, or one for each. A SigMF suffix gives SigMF, any other raw IQ."""
    if len(paths) not in (1, antennas):
        raise ValueError(f"give one output, or one for each of the {antennas} antennas")
    sample_format = SampleFormat.named(format) if format else SampleFormat.of_path(paths[0])
    about = {
        "core:datatype": sample_format.name,
        "core:num_channels": antennas // len(paths),
        "core:sample_rate": sample_rate,
        "core:version": "1.2.0",
        "core:recorder": f"gr-blindrx {__version__}",
        "blindrx:link": link_name,
    }
    with ExitStack() as stack:
        names = [files_of(path) for path in paths]
        metas = [stack.enter_context(open_output(name)) for pair in names for name in pair[1:]]
        data = [stack.enter_context(open_output(pair[0])) for pair in names]
        recorder = Recorder(data, sample_format)
        yield recorder
        for output in data + metas:
            output.whole = recorder.whole
        for meta in metas:
            metadata = {"global": about, "captures": recorder.captures}
            write_metadata(meta.file, metadata, recorder.annotations)
