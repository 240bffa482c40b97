"""Received packets for a data set, simulated in chunks that depend on their numbers alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..phy.profiles import ImpulseResponses
from .impairments import random_options, random_profile, spoil_guard_band
from .scenario import Scenario

_RUN_SAMPLES = 1 << 17
_CHUNK_SAMPLES = 1 << 22
_UNUSUAL_SHARE = 0.55


@dataclass
class Packets:
    """(packets, antennas, samples), and for each its number and what is known of its channel.

    Packets with the same `realisation` met the same fading, or nearly so.
    """

    iq: NDArray[np.complex64]
    numbers: NDArray[Any]
    realisation: NDArray[Any]
    snr_db: float = np.nan
    isnr_db: NDArray[Any] | float = np.nan


@dataclass(frozen=True)
class Traffic:
    """Equal shares of packets at each SNR.

    `varied` gives many short runs other surroundings: delays, Doppler, offsets, filters and
    neighbours. If the scenario's profile is `ImpulseResponses`, each short run meets one of them.
    """

    scenario: Scenario
    snrs_db: Sequence[float]
    varied: bool = False

    @property
    def responses(self) -> NDArray[Any] | None:
        profile = self.scenario.profiles[0]
        return profile.taps if isinstance(profile, ImpulseResponses) else None

    def describe(self) -> dict[str, Any]:
        return self.scenario.describe() | {"snrs_db": list(self.snrs_db), "varied": self.varied}

    @property
    def chunk_packets(self) -> int:
        """A multiple of the number of SNRs and of profiles."""
        cycle = len(self.snrs_db) * len(self.scenario.profiles)
        return cycle * max(1, _CHUNK_SAMPLES // self.scenario.link.packet_samples // cycle)

    def runs(self, first: int, count: int) -> Iterator[Packets]:
        cycle = len(self.scenario.profiles)
        size = _RUN_SAMPLES // self.scenario.link.packet_samples // (4 if self.varied else 1)
        size = 4 if self.responses is not None else cycle * max(1, size // cycle)
        shares = np.array_split(np.arange(first, first + count), len(self.snrs_db))
        for snr_db, numbers in zip(self.snrs_db, shares, strict=True):
            for start in range(0, len(numbers), size):
                yield self._run(numbers[start : start + size], snr_db)

    def _run(self, numbers: NDArray[Any], snr_db: float) -> Packets:
        scenario, link, first = self.scenario, self.scenario.link, int(numbers[0])
        rng = np.random.default_rng([scenario.seed, first, 1])
        realisation = numbers
        snr_db += rng.uniform(-1, 1) * self.varied
        unusual = self.varied and rng.random() < _UNUSUAL_SHARE
        if unusual:
            scenario = replace(scenario, options=scenario.options | random_options(link, rng))
            if rng.random() < 0.4:
                scenario = replace(scenario, profiles=(random_profile(rng),))
        if self.responses is not None:
            index = int(rng.integers(len(self.responses)))
            realisation = np.full(len(numbers), index)
            drawn = ImpulseResponses(self.responses[index, None], normalize=False)
            scenario = replace(scenario, profiles=(drawn,))
        iq = scenario.received(scenario.payloads(first, len(numbers)), snr_db, first)

        unit_noise = scenario.channels[0].unit_noise
        noise = unit_noise * 10 ** (-snr_db / 10)
        parts = iq.view(np.float32).reshape(len(iq), -1)
        signal = 2 * np.einsum("pi,pi->p", parts, parts) / parts.shape[1] - noise
        isnr_db = snr_db + 10 * np.log10(np.maximum(signal, 1e-3))
        if unusual:
            iq = spoil_guard_band(link, iq, noise, rng)
        return Packets(iq, numbers, realisation, snr_db, isnr_db)
