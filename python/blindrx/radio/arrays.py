"""From a recording to aligned packets, over NumPy arrays."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..blindrx_python import kernels
from ..files import StrPath
from ..io.recording import Recording
from ..phy.cell import Carrier
from ..phy.link import Link
from .resampling import Resampling


class Arrivals(NamedTuple):
    """What `synchronize` finds, with a row for each packet."""

    iq: NDArray[np.complex64]
    """(packets, antennas, samples), with the frequency offset removed."""
    numbers: NDArray[np.int64]
    """What `first_packet` takes. On an LTE link they count subframes, with gaps for absent ones."""
    starts: NDArray[np.int64]
    """The sample at which each packet's first cyclic prefix starts."""
    freq_offsets: NDArray[Any]
    """In Hz."""


def read_recording(
    source: StrPath | Sequence[StrPath],
    link: Carrier,
    *,
    format: str | None = None,
    channels: int | None = None,
    sample_rate: float | None = None,
    start: float = 0,
    duration: float | None = None,
) -> NDArray[np.complex64]:
    """Any file that `blindrx rx` reads, or one for each antenna, as (antennas, samples).

    It is resampled to the rate of `link`, which may be a cell. `format`, `channels` and
    `sample_rate` overrule the metadata. `start` and `duration` are in seconds.
    """
    if not (start >= 0 and (duration is None or duration >= 0)):
        raise ValueError("start and duration must not be negative")
    paths = [Path(path) for path in ([source] if isinstance(source, str | PathLike) else source)]
    recording = Recording.open(paths, link.sample_rate, link.layers, format, channels, sample_rate)
    rate = recording.sample_rate
    resampling = Resampling(link, rate)
    chunks = recording.chunks(
        round(start * rate), np.inf if duration is None else round(duration * rate)
    )
    iq = np.hstack([np.empty((recording.antennas, 0), np.complex64), *map(np.array, chunks)])
    return iq if resampling.ratio == 1 else resampling.apply(iq)


def synchronize(
    link: Link, iq: ArrayLike, max_offset: float = kernels.default_max_offset
) -> Arrivals:
    """Finds the packets in (antennas, samples), searching `max_offset` Hz to each side."""
    packets, found = kernels.synchronize(Link.load(link), np.atleast_2d(iq), max_offset)
    return Arrivals(packets, found["packet"].astype(np.int64), found["start"], found["freq_offset"])
