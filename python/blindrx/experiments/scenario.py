"""Random packets through a channel: the source of every simulated experiment."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..phy.channel import Channel, TrueChannel
from ..phy.profiles import DelayProfile


@dataclass(frozen=True)
class Scenario:
    """Packets take the `profiles` in turn. `options` are further arguments of `Channel`.

    A run of packets depends only on the seed and on its first packet's number. Runs that do not
    overlap are independent.
    """

    #: A `Cell` only for a `CellSweep`.
    link: Any
    profiles: tuple[str | DelayProfile, ...] = ("eva",)
    antennas: int = 2
    seed: int = 0
    options: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def channels(self) -> list[Channel]:
        return [
            Channel(self.link, profile, self.antennas, seed=self.seed << 8 | i, **self.options)
            for i, profile in enumerate(self.profiles)
        ]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "channels"}

    def payloads(self, first: int, count: int) -> NDArray[np.uint8]:
        return self.link.random_payloads(count, np.random.default_rng([self.seed, first]))

    def received(
        self, payloads: NDArray[np.uint8], snr_db: float, first: int, transmission: int = 0
    ) -> NDArray[np.complex64]:
        """(packets, antennas, samples)"""
        sent = self.link.transmit(payloads, first, transmission)
        turns = len(self.channels)
        return _interleave(
            [
                channel.apply(sent[i::turns], snr_db, first, transmission)
                for i, channel in enumerate(self.channels)
            ]
        )

    def truth(self, count: int, snr_db: float, first: int, transmission: int = 0) -> TrueChannel:
        parts = [
            channel.truth(len(range(i, count, len(self.channels))), snr_db, first, transmission)
            for i, channel in enumerate(self.channels)
        ]
        return TrueChannel(*(_interleave(list(each)) for each in zip(*parts, strict=True)))

    def describe(self) -> dict[str, Any]:
        """For the record of a result."""
        return {
            "link": self.link.name,
            "link_settings": self.link.settings,
            "profiles": [p if isinstance(p, str) else asdict(p) for p in self.profiles],
            "antennas": self.antennas,
            "seed": self.seed,
            **self.options,
        }


def _interleave(parts: list[NDArray[Any]]) -> NDArray[Any]:
    if len(parts) == 1:
        return parts[0]
    whole = np.empty((sum(map(len, parts)), *parts[0].shape[1:]), parts[0].dtype)
    for i, part in enumerate(parts):
        whole[i :: len(parts)] = part
    return whole
