"""Received packets for a data set, simulated in chunks that depend on their numbers alone."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..phy.profiles import DelayProfile
from .impairments import random_options, random_profile, spoil_guard_band
from .scenario import Scenario

_RUN_SAMPLES = 1 << 17
_CHUNK_SAMPLES = 1 << 22
_MOST_TAPS = 1024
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
    neighbours. `responses`, of shape (realisations, antennas, layers, taps) at the link's sample
    rate, take the place of the profiles. They are scaled together, to a mean power of 1.
    """

    scenario: Scenario
    snrs_db: Sequence[float]
    varied: bool = False
    responses: NDArray[Any] | None = None

    def __post_init__(self) -> None:
        if self.responses is None:
            return
        shape, wanted = self.responses.shape, (self.scenario.antennas, self.scenario.link.layers)
        if len(shape) != 4 or shape[1:3] != wanted or not 0 < shape[3] <= _MOST_TAPS:
            raise ValueError(
                f"impulse responses must have shape (realisations, {wanted[0]}, {wanted[1]}, "
                f"1 to {_MOST_TAPS} taps), not {shape}"
            )
        if self.responses.dtype.kind not in "cfi" or not 0 < self._response_power < np.inf:
            raise ValueError("impulse responses must be finite numbers, and not all zero")

    @cached_property
    def _response_power(self) -> float:
        assert self.responses is not None
        return float(np.mean(np.abs(self.responses) ** 2.0))

    def describe(self) -> dict[str, Any]:
        record = self.scenario.describe() | {"snrs_db": list(self.snrs_db), "varied": self.varied}
        if self.responses is not None:
            record["profiles"] = [
                f"responses {hashlib.sha256(self.responses.tobytes()).hexdigest()}"
            ]
        return record

    @property
    def chunk_packets(self) -> int:
        """A multiple of the number of SNRs and of profiles."""
        turn = len(self.snrs_db) * len(self.scenario.profiles)
        return turn * max(1, _CHUNK_SAMPLES // self.scenario.link.packet_samples // turn)

    def runs(self, first: int, count: int) -> Iterator[Packets]:
        turn = len(self.scenario.profiles)
        size = _RUN_SAMPLES // self.scenario.link.packet_samples // (4 if self.varied else 1)
        size = 4 if self.responses is not None else turn * max(1, size // turn)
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
            scenario = _with_response(scenario, self.responses[index] / self._response_power**0.5)
        iq = scenario.received(scenario.payloads(first, len(numbers)), snr_db, first)

        unit_noise = scenario.channels[0].unit_noise
        noise = unit_noise * 10 ** (-snr_db / 10)
        parts = iq.view(np.float32).reshape(len(iq), -1)
        signal = 2 * np.einsum("pi,pi->p", parts, parts) / parts.shape[1] - noise
        isnr_db = snr_db + 10 * np.log10(np.maximum(signal, 1e-3))
        if unusual:
            iq = spoil_guard_band(link, iq, noise, rng)
        return Packets(iq, numbers, realisation, snr_db, isnr_db)


def _with_response(scenario: Scenario, response: NDArray[Any]) -> Scenario:
    taps = response.shape[-1]
    delays_ns = np.arange(taps) * 1e9 / scenario.link.sample_rate
    return replace(
        scenario,
        profiles=(DelayProfile(delays_ns.tolist(), [0] * taps),),
        options=scenario.options | {"gains": np.moveaxis(response, -1, 0)},
    )
