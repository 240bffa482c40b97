"""Runs a recording or a USRP through the receiver for a cell's grants."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..blindrx_python import kernels
from ..files import StrPath
from ..io.recording import Recording
from ..phy.cell import Cell
from ..phy.grant_table import GrantTable
from ..reception.cell_receiver import CellReceiver, StreamReceiver
from .listening import Listener, Tuning
from .monitor import Monitor
from .resampling import Resampling

FITS_NOWHERE = (
    "the grant table fits nowhere in the recording: it is of another time, or the sample rate or "
    "the cell's bandwidth_prb, cell_id, cyclic_shift, delta_ss or hopping is wrong"
)
NO_PUSCH = (
    "no PUSCH of this cell was found: the sample rate or the cell's bandwidth_prb, cell_id, "
    "delta_ss or hopping is wrong, or nobody sent"
)


# Seconds that the receiver may fall behind its input before that is a backlog: more than a first
# search or a busy moment takes. The most that counts is about what a USRP's buffers hold, since the
# rest is lost to an overflow.
_BACKLOG_SECONDS, _MOST_LAG_SECONDS = 0.03, 0.1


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


def cell_receiver_for(
    grants: GrantTable | Cell, sample_rate: float, antennas: int, **decoding: Any
) -> tuple[StreamReceiver, Cell]:
    """By the table, or else by the grants that it finds. It takes the returned cell's rate."""
    own = grants.at_rate(sample_rate)
    if isinstance(own, GrantTable):
        return CellReceiver(own, antennas, **decoding), own.cell
    from ..analysis.blind_receiver import BlindReceiver

    return BlindReceiver(own, antennas, **decoding), own


class CellListener(Listener):
    """One run of a receiver for `cell`."""

    def __init__(
        self,
        receiver: StreamReceiver,
        cell: Cell,
        monitor: Monitor,
        tuning: Tuning,
        stop: threading.Event,
    ) -> None:
        super().__init__(cell, receiver.antennas, monitor, tuning, stop)
        self.tally = CellTally()
        #: Each is called with every list of transmissions.
        self.consumers = [self.tally.add]
        self._receiver, self._sample_rate, self._lag = receiver, cell.sample_rate, 0.0

    def _make_receiver(self) -> Any:
        def push(*antennas: np.ndarray) -> None:
            start = time.monotonic()
            self._take(self._receiver.push(antennas))
            lag = self._lag + time.monotonic() - start - len(antennas[0]) / self._sample_rate
            self._lag = min(max(lag, 0), _MOST_LAG_SECONDS)
            self._receiver.backlog = self._lag > _BACKLOG_SECONDS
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


def receive_array(
    receiver: StreamReceiver, cell: Cell, iq: NDArray[Any], sample_rate: float
) -> list[Any]:
    """All of (antennas, samples) through a receiver for `cell`."""
    if iq.ndim != 2 or iq.dtype.kind != "c":
        raise ValueError(f"iq must be complex (antennas, samples), not {iq.dtype} {iq.shape}")
    resampling = Resampling(cell, sample_rate)
    if resampling.ratio == 1:
        return receiver.push(iq, last=True)
    found = receiver.push(resampling.apply(iq.astype(np.complex64)), last=True)
    return [each._replace(sample=round(each.sample / resampling.ratio)) for each in found]


def decode_cell(
    source: StrPath | ArrayLike,
    grants: GrantTable | Cell,
    sample_rate: float | None = None,
    max_offset: float = kernels.default_max_offset,
    **decoding: Any,
) -> list[Any]:
    """A `Transmission` for each of the grants that lie in a recording or in (antennas, samples).

    Given a `Cell` in place of a table, it finds the grants. Without a `sample_rate`, it is that of
    the recording's metadata, or else the cell's. `decoding` are the options of `CellReceiver` or of
    `BlindReceiver`.
    """
    found: list[Any] = []
    has_table = isinstance(grants, GrantTable)
    usual_rate = (grants.cell if isinstance(grants, GrantTable) else grants).sample_rate
    decoding["max_offset"] = max_offset
    if isinstance(source, str | PathLike):
        recording = Recording.open([Path(source)], usual_rate, 1, sample_rate=sample_rate)
        receiver = cell_receiver_for(grants, recording.sample_rate, recording.antennas, **decoding)
        monitor = Monitor(recording.sample_rate, False)
        listener = CellListener(*receiver, monitor, Tuning(), threading.Event())
        listener.consumers.append(found.extend)
        listener.play(recording, lambda: None)
    else:
        iq, rate = np.atleast_2d(source), sample_rate or usual_rate
        found = receive_array(*cell_receiver_for(grants, rate, len(iq), **decoding), iq, rate)
    if not any(each.status != "absent" for each in found):
        raise ValueError(FITS_NOWHERE if has_table else NO_PUSCH)
    return found
