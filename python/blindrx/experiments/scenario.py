"""Random packets through a channel: the source of every simulated experiment."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..phy.cell import Cell, load_link_or_cell
from ..phy.channel import Channel, TrueChannel
from ..phy.impairments import Impairments
from ..phy.link import Link
from ..phy.profiles import Profile


@dataclass(frozen=True)
class Scenario:
    """Packets take the `profiles` in turn. `options` are further arguments of `Channel`.

    A run of packets depends only on the seed and on its first packet's number. Runs that do not
    overlap are independent.
    """

    #: A `Cell` only for a `CellSweep`.
    link: Any
    profiles: tuple[Profile, ...] = ("eva",)
    antennas: int = 2
    seed: int = 0
    options: dict[str, Any] = field(default_factory=dict)
    #: Of each device's transmitter. The SNR is that of an ideal one.
    impairments: Impairments | None = None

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
        if self.impairments:
            link, rng = self.link, np.random.default_rng([self.seed, first, 2 + transmission])
            devices = sent.reshape(len(sent), link.users, link.layers // link.users, sent.shape[2])
            impaired = self.impairments.apply(devices, link.sample_rate, rng, 1 / link.layers)
            sent = impaired.reshape(sent.shape)
        profiles = len(self.channels)
        return _interleave(
            [
                channel.apply(sent[i::profiles], snr_db, first, transmission)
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
            "profiles": [p if isinstance(p, str) else p.describe() for p in self.profiles],
            "antennas": self.antennas,
            "seed": self.seed,
            **{name: _plain(value) for name, value in self.options.items()},
            **({"impairments": asdict(self.impairments)} if self.impairments else {}),
        }


def scenarios(
    link: Any, profile: Any, antennas: Any, impairments: Any, seed: int, options: dict[str, Any]
) -> list[Scenario]:
    """One for each combination, where the first four may be lists."""
    links = [
        each if isinstance(each, Link | Cell) else load_link_or_cell(each) for each in listed(link)
    ]
    mixes = [tuple(p.split(",")) if isinstance(p, str) else (p,) for p in listed(profile)]
    return [
        Scenario(own, mix, int(count), seed, options, faults)
        for own, mix, count, faults in product(links, mixes, listed(antennas), listed(impairments))
    ]


def listed(values: Any) -> list[Any]:
    if not isinstance(values, list | tuple | range | np.ndarray):
        return [values]
    if not len(values):
        raise ValueError("a list of things to compare must not be empty")
    return list(values)


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    values = np.asarray(value)
    return (values.astype(str) if values.dtype.kind == "c" else values).tolist()


def _interleave(parts: list[NDArray[Any]]) -> NDArray[Any]:
    if len(parts) == 1:
        return parts[0]
    whole = np.empty((sum(map(len, parts)), *parts[0].shape[1:]), parts[0].dtype)
    for i, part in enumerate(parts):
        whole[i :: len(parts)] = part
    return whole
