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
from ..python_block import keep_alive
from ..reception.cell_receiver import StreamReceiver, Transmission
from .follower import Follower


class BlindReceiver(StreamReceiver):
    """Finds each PUSCH in a stream at the cell's sample rate, and decodes those of its users.

    It is used as a `CellReceiver` is. A transmission comes out up to 60 ms after its subframe.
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
        self._follower = Follower(
            Cell.load(cell), True, antennas, max_offset, policy, turbo_iterations
        )

    def _receive(self, antennas: Sequence[NDArray[Any]], last: bool) -> list[Any]:
        return [Transmission._make(each.record) for each in self._follower.push(antennas, last)]


class blind_receiver(kernels.durable_sink):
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
        self._new_receiver = lambda: BlindReceiver(cell, antennas, policy, max_offset=max_offset)
        self._receiver: BlindReceiver | None = self._new_receiver()
        super().__init__("blind_receiver", gr.sizeof_gr_complex, antennas)
        keep_alive(self)
        self._pdus, self._reports = pmt.intern("pdus"), pmt.intern("reports")
        self._keys = [pmt.intern(name) for name in kernels.transmission_fields]
        self.message_port_register_out(self._pdus)
        self.message_port_register_out(self._reports)

    def take_items(self, *antennas: NDArray[np.uint8]) -> None:
        self._receiver = self._receiver or self._new_receiver()
        self._publish(self._receiver.push([each.view(np.complex64) for each in antennas]))

    def ended(self) -> None:
        receiver, self._receiver = self._receiver, None
        self._publish(receiver.finish() if receiver else [])

    def _publish(self, transmissions: list[Any]) -> None:
        for each in transmissions:
            metadata = pmt.make_dict()
            for key, name, value in zip(self._keys, each._fields, each, strict=False):
                if value is not None:
                    metadata = pmt.dcons(pmt.cons(key, _to_pmt(name, value)), metadata)
            payload = list(each.payload or b"")
            pdu = pmt.cons(metadata, pmt.init_u8vector(len(payload), payload))
            if each.crc_ok and not each.repeat:
                self.message_port_pub(self._pdus, pdu)
            self.message_port_pub(self._reports, pdu)


_CONVERTERS = {bool: pmt.from_bool, int: pmt.from_long, float: pmt.from_double, str: pmt.intern}


def _to_pmt(name: str, value: Any) -> Any:
    if name in ("ack", "ri", "cqi"):
        return pmt.init_u8vector(len(value), list(map(int, value)))
    return _CONVERTERS[type(value)](value)
