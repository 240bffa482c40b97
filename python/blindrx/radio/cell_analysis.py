"""Runs a recording or an array through the analyser."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..analysis.analyzer import Analyzer, unknown_cell
from ..analysis.cell_tracker import CellTracker
from ..analysis.found_grants import FoundGrants
from ..analysis.summary import Summary
from ..blindrx_python import kernels
from ..files import StrPath
from ..io.recording import Recording
from ..phy.cell import Cell
from ..phy.grant_table import GrantTable
from .cell_listening import CellListener, receive_array
from .listening import Tuning
from .monitor import Monitor
from .occupancy import excerpt, loudest_sample
from .resampling import Resampling

NO_UPLINK = "no LTE uplink found"
#: LTE's sample rates and srsRAN's three quarters of them, in subcarriers.
_FFT_SIZES = 2048, 1024, 512, 256, 128, 1536, 768, 384
#: Stands for a rate that nothing gives.
_NO_RATE = 1e-3
#: The samples in which a rate is sought: 34 ms at the highest.
_SEARCHED = 1 << 20


def open_uplink(
    paths: Sequence[Path], cell: Cell | None, tuning: Tuning, *overrides: Any
) -> tuple[Recording, bool]:
    """The recording, and whether its rate had to be found. `overrides` are `Recording.open`'s."""
    recording = Recording.open(paths, cell.sample_rate if cell else _NO_RATE, 1, *overrides)
    if recording.sample_rate != _NO_RATE:
        return recording, False
    if any(file.is_pipe for file in recording.files):
        raise ValueError("a pipe does not say its sample rate: give --rate")
    for size in _FFT_SIZES:
        tried = recording.read_as(None, None, 15e3 * size)
        loud = loudest_sample(tried, round(tuning.start * tried.sample_rate))
        iq = excerpt(tried, max(0, loud - 15 * size), _SEARCHED)
        widest = unknown_cell(tried.sample_rate)
        if abs(tuning.freq_offset) < tried.sample_rate / 2:
            resampling = Resampling(widest, tried.sample_rate, tuning.freq_offset, tuning.mirror)
            tracker = CellTracker(widest, False, len(iq), tuning.max_offset)
            if tracker.push(list(resampling.apply(iq)), True):
                return tried, True
    raise ValueError(
        f"{paths[0]}: {NO_UPLINK} at any of LTE's sample rates. Give its --rate, and its --format "
        "if the name does not tell that"
    )


def new_analyzer(
    cell: Cell | None, rntis: Iterable[int], sample_rate: float, antennas: int, max_offset: float
) -> tuple[Analyzer, Cell]:
    """It is for the returned cell's sample rate. The RNTIs join those of a known cell."""
    if cell:
        users = [{"rnti": rnti} for rnti in dict.fromkeys(rntis) if rnti not in cell.devices]
        own = Cell.load(cell, user=cell.settings["user"] + users).at_rate(sample_rate)
    else:
        own = unknown_cell(sample_rate, rntis)
    return Analyzer(own, bool(cell), antennas, max_offset), own


def analyze_recording(
    recording: Recording,
    cell: Cell | None,
    rntis: Iterable[int],
    tuning: Tuning,
    stop: threading.Event,
    consumers: Iterable[Callable[[list[Any]], None]],
    tick: Callable[[int], None] = lambda _: None,
) -> Analyzer:
    """`consumers` get each list of measurements, and `tick` the samples so far."""
    about = recording.sample_rate, recording.antennas, tuning.max_offset
    analyzer, own = new_analyzer(cell, rntis, *about)
    monitor = Monitor(recording.sample_rate, False)
    listener = CellListener(analyzer, own, monitor, tuning, stop)
    listener.consumers += consumers
    listener.play(recording, lambda: tick(monitor.samples))
    return analyzer


@dataclass(frozen=True)
class Analysis:
    """`transmissions` has a `Measurement` for each PUSCH, in order of time."""

    cell: Cell
    #: Whether a CRC has proved the cell id. If not, `delta_ss` is taken to be 0.
    confirmed: bool
    transmissions: list[Any]

    @property
    def devices(self) -> dict[int | None, dict[str, Any]]:
        """The transmissions summed up by RNTI, or None for those without one."""
        return Summary(self.transmissions).devices

    def grants(self) -> GrantTable:
        """Of the transmissions whose RNTI and size are known. The frame numbers are arbitrary."""
        found = FoundGrants()
        found.add(self.transmissions)
        return found.table(self.cell)

    def plot(self, title: str = "") -> Any:
        """A Matplotlib figure."""
        from ..analysis.plot import plot_analysis

        return plot_analysis(self.transmissions, title)


def analyze(
    source: StrPath | ArrayLike,
    rntis: Iterable[int] = (),
    cell: Cell | StrPath | None = None,
    sample_rate: float | None = None,
    max_offset: float = kernels.default_max_offset,
) -> Analysis:
    """Finds and measures each PUSCH in a recording or in (antennas, samples), and decodes for the
    `rntis`. An array needs a `sample_rate` or a `cell`. Raises a ValueError if there is none.
    """
    known = Cell.load(cell) if cell else None
    tuning = Tuning(max_offset=max_offset)
    found: list[Any] = []
    if isinstance(source, str | PathLike):
        recording, _ = open_uplink([Path(source)], known, tuning, None, None, sample_rate)
        analyzer = analyze_recording(
            recording, known, rntis, tuning, threading.Event(), [found.extend]
        )
    elif rate := sample_rate or (known and known.sample_rate):
        iq = np.atleast_2d(source)
        analyzer, own = new_analyzer(known, rntis, rate, len(iq), max_offset)
        found = receive_array(analyzer, own, iq, rate)
    else:
        raise ValueError("an array needs a sample_rate or a cell")
    if not (found and analyzer.cell):
        raise ValueError(NO_UPLINK)
    return Analysis(analyzer.cell, analyzer.is_confirmed, found)
