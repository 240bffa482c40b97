"""The receiver over NumPy arrays."""

from dataclasses import dataclass
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..blindrx_python import kernels
from ..phy.channel import TrueChannel
from ..phy.front_end import FrontEnd, checked_iq
from ..phy.link import Link, packet_numbers
from .result import Result


@dataclass
class _Chain:
    front: FrontEnd
    scheduler: Any


class Receiver:
    """Decodes aligned packets of `link`, with any of 1 to 4 antennas.

    `policy` is "cascade", which makes passes until the CRC holds, or "fixed:K", which always makes
    K + 1. Each pass runs up to `turbo_iterations`. Calls from several threads take turns, so give
    each thread its own receiver.
    """

    def __init__(self, link: Link, policy: str = "cascade", *, turbo_iterations: int = 4) -> None:
        self.link = Link.load(link)
        self.policy = policy
        self._policy = kernels.policy(policy)
        self._turbo_iterations = turbo_iterations
        self._chains: dict[int, _Chain] = {}
        self._lock = Lock()

    def decode(
        self,
        iq: ArrayLike,
        first_packet: int = 0,
        *,
        earlier: Result | None = None,
        truth: TrueChannel | None = None,
    ) -> Result:
        """(packets, antennas, samples) -> a `Result`.

        Packet n of an LTE link is subframe `first_subframe` + n. If the link lists several rv,
        pass a result as `earlier` with the same packets' next transmission, and the same
        `first_packet`: their soft bits are combined, and what was delivered stays so.
        `truth` replaces the channel estimate.
        """
        samples = checked_iq(self.link, iq)
        transmission = 0 if earlier is None else earlier.next_transmission(len(samples))
        numbers = packet_numbers(first_packet, len(samples), transmission)
        with self._lock:
            chain = self._chain(samples.shape[1])
            before = None if earlier is None else earlier.soft_buffer
            combined = None
            if transmission + 1 < self.link.transmissions:
                combined = np.zeros((len(samples), chain.scheduler.harq_floats), np.float32)
                # A packet that gets no pass keeps what it had.
                combined[:] = 0 if before is None else before
            reports = [
                chain.scheduler.receive(
                    items, [], transmission, _part(before, part), _part(combined, part)
                )
                for part, items in chain.front.batches(samples, numbers, truth)
            ]
        return Result(self.link.reports(np.concatenate(reports)), combined, earlier)

    def _chain(self, antennas: int) -> _Chain:
        if antennas not in self._chains:
            front = FrontEnd(self.link, antennas)
            scheduler = kernels.scheduler(front.layout, self._policy, self._turbo_iterations)
            self._chains[antennas] = _Chain(front, scheduler)
        return self._chains[antennas]


def _part(buffer: NDArray[np.float32] | None, part: slice) -> NDArray[np.float32] | None:
    return None if buffer is None else buffer[part]
