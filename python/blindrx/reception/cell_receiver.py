"""The receiver for a cell's grants, over NumPy arrays and as one block."""

from collections import namedtuple
from collections.abc import Sequence
from threading import Lock
from typing import Any

import numpy as np
from gnuradio import gr
from numpy.typing import NDArray

from ..blindrx_python import burst_sync, kernels, pusch_receiver, scfdma_demodulator
from ..files import StrPath
from ..phy.grant_table import GrantTable
from ..routing.router import cell_estimator

#: What became of one grant. docs/cells.md explains the fields, and unknown ones are None.
Transmission = namedtuple("Transmission", (*kernels.transmission_fields, "payload"))  # type: ignore[misc]


class StreamReceiver:
    """Takes a cell's samples piece by piece. Threads may share one."""

    def __init__(self, antennas: int) -> None:
        self.antennas = antennas
        self.backlog = False
        self._lock, self._has_ended = Lock(), False

    def push(self, iq: NDArray[Any] | Sequence[NDArray[Any]], last: bool = False) -> list[Any]:
        """The next (antennas, samples) in, and a `Transmission` out for each grant now decided.

        The `last` ones end the stream, and bring out the rest.
        """
        with self._lock:
            if self._has_ended:
                raise ValueError("the stream has ended: make a new CellReceiver for another")
            rows = iq if isinstance(iq, list | tuple) else list(np.atleast_2d(iq))
            if len(rows) != self.antennas or any(np.ndim(row) != 1 for row in rows):
                raise ValueError(
                    f"iq must have shape ({self.antennas}, samples), not {np.shape(iq)}"
                )
            self._has_ended = last
            return self._receive(rows, last)

    def finish(self) -> list[Any]:
        """Ends the stream."""
        return self.push(np.empty((self.antennas, 0), np.complex64), last=True)

    def _receive(self, antennas: Sequence[NDArray[Any]], last: bool) -> list[Any]:
        raise NotImplementedError


class CellReceiver(StreamReceiver):
    """Finds where `grants` lie in a stream at their cell's sample rate, and decodes them.

    `policy` is "cascade", "fixed:K", or "adaptive" with the `model`, `budget` and `loss` of
    `Receiver`. `max_offset` is in Hz. A wide cell uses up to four `threads` unless told otherwise.
    With `live`, "adaptive" sheds load while the attribute `backlog` is true, which is for the
    caller to set while it cannot keep up. Unless it sheds, the results do not depend on how the
    stream is cut up.
    """

    def __init__(
        self,
        grants: GrantTable,
        antennas: int = 1,
        policy: str = "cascade",
        *,
        max_offset: float = kernels.default_max_offset,
        turbo_iterations: int = 4,
        threads: int | None = None,
        model: StrPath = "pilot",
        budget: float | None = None,
        loss: float | None = None,
        live: bool = False,
    ) -> None:
        chosen, success = kernels.policy(policy, budget, loss, live), cell_estimator(model)
        self._kernel = kernels.cell_receiver(
            grants, antennas, max_offset, chosen, turbo_iterations, threads, success
        )
        super().__init__(antennas)

    def _receive(self, antennas: Sequence[NDArray[Any]], last: bool) -> list[Any]:
        return list(map(Transmission._make, self._kernel.receive(antennas, last, self.backlog)))


class cell_receiver(gr.hier_block2):
    """One stream for each antenna in, at `grants.cell.sample_rate`.

    Each transport block comes out of "pdus" once, and every grant gives a PDU on "reports". Their
    metadata are the fields of a `Transmission`. The other arguments are those of `CellReceiver`,
    and `live` is that of `packet_receiver`.
    """

    def __init__(
        self,
        grants: GrantTable,
        antennas: int = 1,
        policy: str = "cascade",
        max_offset: float = kernels.default_max_offset,
        model: StrPath = "pilot",
        budget: float | None = None,
        loss: float | None = None,
        live: bool = False,
    ) -> None:
        sync = burst_sync(grants, antennas, max_offset)
        demodulator = scfdma_demodulator(grants, antennas)
        decoder = pusch_receiver(
            grants,
            antennas,
            policy,
            budget=budget,
            loss=loss,
            live=live,
            success=cell_estimator(model),
        )
        super().__init__(
            "cell_receiver",
            gr.io_signature(antennas, antennas, gr.sizeof_gr_complex),
            gr.io_signature(0, 0, 0),
        )
        for antenna in range(antennas):
            self.connect((self, antenna), (sync, antenna), (demodulator, antenna))
        self.connect(demodulator, decoder)
        self.connect((sync, antennas), (decoder, 1))
        for port in ("pdus", "reports"):
            self.message_port_register_hier_out(port)
            self.msg_connect(decoder, port, self, port)
