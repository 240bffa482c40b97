"""Runs a recording or a USRP through the receiver for a cell's grants."""

import threading
from collections import Counter
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..blindrx_python import kernels
from ..files import StrPath
from ..io.recording import Recording
from ..phy.grant_table import GrantTable
from ..reception.cell_receiver import CellReceiver
from .listening import Listener, Tuning
from .monitor import Monitor
from .resampling import Resampling

FITS_NOWHERE = (
    "the grant table fits nowhere in the recording: it is of another time, or the sample rate or "
    "the cell's bandwidth_prb, cell_id, cyclic_shift, delta_ss or hopping is wrong"
)


class CellTally:
    """Totals over a run. `delivered` counts each transport block once."""

    def __init__(self) -> None:
        self.statuses: Counter[str] = Counter()
        self.delivered = 0

    def add(self, transmissions: list[Any]) -> None:
        self.statuses.update(each.status for each in transmissions)
        self.delivered += sum(each.crc_ok and not each.repeat for each in transmissions)

    def __str__(self) -> str:
        counts = self.statuses
        shed = f"{counts['shed']:,} shed, " if counts["shed"] else ""
        return (
            f"{counts.total():,} grants: {counts['delivered']:,} passed their CRC, "
            f"{counts['failed']:,} failed, {shed}{counts['absent']:,} absent; "
            f"{self.delivered:,} blocks delivered"
        )


class CellListener(Listener):
    """One run of a `CellReceiver`, whose options `decoding` are."""

    def __init__(
        self,
        grants: GrantTable,
        antennas: int,
        monitor: Monitor,
        tuning: Tuning,
        stop: threading.Event,
        **decoding: Any,
    ) -> None:
        grants = grants.at_rate(monitor.sample_rate)
        super().__init__(grants.cell, antennas, monitor, tuning, stop)
        self.tally = CellTally()
        #: Each is called with every list of transmissions.
        self.consumers = [self.tally.add]
        self._receiver = CellReceiver(grants, antennas, max_offset=tuning.max_offset, **decoding)

    def _make_receiver(self) -> Any:
        def push(*antennas: np.ndarray) -> None:
            self._take(self._receiver.push(antennas))
            self._let_gather(len(antennas[0]))

        return self._flow.sink(push, [np.complex64] * self._antennas)

    def _run(self, tick: Callable[[], None]) -> None:
        try:
            super()._run(tick)
        finally:
            self._take(self._receiver.finish())

    def _take(self, transmissions: list[Any]) -> None:
        if not transmissions:
            return
        starts = self._stored_samples(np.array([each.sample for each in transmissions])).tolist()
        for index, (each, start) in enumerate(zip(transmissions, starts, strict=True)):
            if start != each.sample or self._tuning.freq_offset:
                offset = each.freq_offset
                offset = None if offset is None else offset + self._tuning.freq_offset
                transmissions[index] = each._replace(sample=start, freq_offset=offset)
        for consume in self.consumers:
            consume(transmissions)


def decode_cell(
    source: StrPath | ArrayLike,
    grants: GrantTable,
    sample_rate: float | None = None,
    max_offset: float = kernels.default_max_offset,
    **decoding: Any,
) -> list[Any]:
    """A `Transmission` for each of the grants that lie in a recording or in (antennas, samples).

    Without a `sample_rate`, it is that of the recording's metadata, or else the cell's. `decoding`
    are the options of `CellReceiver`.
    """
    found: list[Any] = []
    usual_rate = grants.cell.sample_rate
    if isinstance(source, str | PathLike):
        recording = Recording.open([Path(source)], usual_rate, 1, sample_rate=sample_rate)
        monitor, tuning = Monitor(recording.sample_rate, False), Tuning(max_offset=max_offset)
        listener = CellListener(
            grants, recording.antennas, monitor, tuning, threading.Event(), **decoding
        )
        listener.consumers.append(found.extend)
        listener.play(recording, lambda: None)
    else:
        iq = np.atleast_2d(source)
        if iq.ndim != 2 or iq.dtype.kind != "c":
            raise ValueError(f"iq must be complex (antennas, samples), not {iq.dtype} {iq.shape}")
        grants = grants.at_rate(sample_rate or usual_rate)
        resampling = Resampling(grants.cell, sample_rate or usual_rate)
        receiver = CellReceiver(grants, len(iq), max_offset=max_offset, **decoding)
        if resampling.ratio == 1:
            found = receiver.push(iq, last=True)
        else:
            resampled = receiver.push(resampling.apply(iq.astype(np.complex64)), last=True)
            found = [
                each._replace(sample=round(each.sample / resampling.ratio)) for each in resampled
            ]
    if not any(each.status != "absent" for each in found):
        raise ValueError(FITS_NOWHERE)
    return found
