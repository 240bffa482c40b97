"""The receiver for a cell whose grants are not known, over NumPy arrays and as a block."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pmt
from gnuradio import gr
from numpy.typing import NDArray

from ..blindrx_python import kernels
from ..files import StrPath
from ..phy.cell import Cell
from ..python_block import Ports, Sink
from ..reception.cell_receiver import StreamReceiver, Transmission
from .cell_tracker import CellTracker, Found


class BlindReceiver(StreamReceiver):
    """Finds each PUSCH in a stream at the cell's sample rate, and decodes those of its users.

    It is used as a `CellReceiver` is. A transmission comes out up to 70 ms after its subframe.
    """

    def __init__(
        self,
        cell: Cell | StrPath,
        antennas: int = 1,
        policy: str = "cascade",
        *,
        max_offset: float = kernels.default_max_offset,
        turbo_iterations: int = 4,
    ) -> None:
        super().__init__(antennas)
        self._tracker = CellTracker(
            Cell.load(cell), True, antennas, max_offset, policy, turbo_iterations
        )

    def _receive(self, antennas: Sequence[NDArray[Any]], last: bool) -> list[Any]:
        return [Transmission._make(each.record) for each in self._tracker.push(antennas, last)]


class blind_receiver(Sink):
    """One stream for each antenna in, at `cell.sample_rate`.

    Its ports are those of `cell_receiver`, and its arguments those of `BlindReceiver`.
    """

    def __init__(
        self,
        cell: Cell | StrPath,
        antennas: int = 1,
        policy: str = "cascade",
        max_offset: float = kernels.default_max_offset,
    ) -> None:
        cell = Cell.load(cell)
        self._new_tracker = lambda: CellTracker(
            cell, True, antennas, max_offset, policy, makes_pdus=True
        )
        self._tracker: CellTracker | None = self._new_tracker()
        super().__init__("blind_receiver", gr.sizeof_gr_complex, antennas, tells_end=True)
        self._antennas = antennas
        self._pdus, self._reports = pmt.intern("pdus"), pmt.intern("reports")
        self.message_port_register_out(self._pdus)
        self.message_port_register_out(self._reports)

    def take_items(self, ports: Ports) -> None:
        self._tracker = self._tracker or self._new_tracker()
        self._publish(self._tracker.push([each.view(np.complex64) for each in ports], False))

    def ended(self) -> None:
        tracker, self._tracker = self._tracker, None
        if tracker:
            self._publish(tracker.push([np.empty(0)] * self._antennas, True))

    def _publish(self, found: list[Found]) -> None:
        for each in found:
            transmission: Any = Transmission._make(each.record)
            if transmission.crc_ok and not transmission.repeat:
                self.message_port_pub(self._pdus, each.pdu)
            self.message_port_pub(self._reports, each.pdu)
