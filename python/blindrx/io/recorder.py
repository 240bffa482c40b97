"""Writes recordings."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from .annotations import write_metadata
from .formats import SampleFormat
from .sigmf_files import ARCHIVE, DATA, META
from .streams import Output, open_outputs

# Converted at a time, so that they are still in the cache when they are written.
_PIECE_SAMPLES = 1 << 15


class Recorder:
    """Takes samples of all antennas. `open_recorder` makes one."""

    def __init__(self, outputs: list[Output], sample_format: SampleFormat) -> None:
        self.outputs = outputs
        self.format = sample_format
        self.samples = 0
        #: False gives the files names like a.partial.sigmf-meta.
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
    names = [files_of(path) for path in paths]
    meta_names = [name for pair in names for name in pair[1:]]
    with open_outputs([*meta_names, *(pair[0] for pair in names)]) as outputs:
        recorder = Recorder(outputs[len(meta_names) :], sample_format)
        yield recorder
        outputs[0].whole = recorder.whole
        for meta in outputs[: len(meta_names)]:
            metadata = {"global": about, "captures": recorder.captures}
            write_metadata(meta.file, metadata, recorder.annotations)
