"""A MIMO fading channel in the time domain, with noise."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..blindrx_python import kernels
from .cell import Carrier
from .correlation import mixing
from .link import HARQ_ROUND_TRIP, Link
from .profiles import PROFILES, DelayProfile, ImpulseResponses, Profile, named_profile

# Half the length of the pulse that makes a fractional delay, in samples.
_PULSE_REACH = 6
_LONGEST_DELAY_US = 1000


class TrueChannel(NamedTuple):
    """What `Receiver.decode` takes in place of its own estimate, as a reference."""

    response: NDArray[np.complex64]
    """(packets, symbols, antennas, layers, subcarriers): the mean over each symbol."""
    noise: NDArray[np.float32]
    """(packets, symbols, antennas), with the interference of a change within the symbol."""


class Channel(kernels.fading_spec):
    """From the layers of `link` to `antennas`. Threads may share one.

    `profile` is a name such as "eva" or "tdl-c:300", a `DelayProfile` or `ImpulseResponses`. Fixed
    `gains`, of shape (paths, antennas, layers), multiply the paths' amplitudes in place of its
    fading. `power_db`, `delay_us` and `offset_hz` have one value for all layers or one for each,
    which on an LTE link are the users. Packets fade independently, unless the channel is
    `continuous`: then those of one call are the turns of one HARQ process, 8 packets apart on one
    fading process.

    `correlation` is "low", "medium" or "high"; or that between the outer receive antennas and that
    between one device's layers, as one number for both or as two; or the matrix E[h h^H] of the
    receive antennas, or of all pairs in the order antenna * layers + layer.

    The SNR is signal over noise on an occupied subcarrier of one antenna, summed over the layers
    and averaged over the fading, so `power_db` only shifts power between layers.
    """

    def __init__(
        self,
        link: Carrier,
        profile: Profile = "eva",
        antennas: int = 2,
        *,
        doppler_hz: float | None = None,
        correlation: str | ArrayLike = "low",
        gains: ArrayLike | None = None,
        power_db: ArrayLike = 0,
        delay_us: ArrayLike = 0,
        offset_hz: ArrayLike = 0,
        continuous: bool = False,
        seed: int = 0,
    ) -> None:
        if antennas not in range(1, 5):
            raise ValueError(f"antennas must be 1 to 4, not {antennas}")
        paths, gains = _paths(link, profile, antennas, gains)
        _check(paths, seed)
        doppler = paths.doppler_hz if doppler_hz is None else doppler_hz
        if not 0 <= doppler <= 5000:
            raise ValueError(f"doppler_hz must be 0 to 5000, not {doppler}")

        power = 10 ** (_per_layer(link, power_db, "power_db", 200) / 10)
        late_us = _per_layer(link, delay_us, "delay_us", _LONGEST_DELAY_US)
        delays = np.add.outer(late_us * 1e-6, np.multiply(paths.delays_ns, 1e-9))
        taps, pulses = _pulses(delays * link.sample_rate)
        path_power = 10 ** (np.asarray(paths.powers_db) / 10)
        amplitude = np.sqrt(np.outer(power / power.mean(), path_power / path_power.sum()))
        super().__init__(
            layers=link.layers,
            antennas=antennas,
            paths=len(path_power),
            delays=taps,
            pulses=(pulses * amplitude[..., None]).ravel(),
            mixing=mixing(antennas, link, correlation),
            fixed_gains=[] if gains is None else gains,
            doppler=doppler / link.sample_rate,
            offsets=_per_layer(link, offset_hz, "offset_hz", 2000) / link.sample_rate,
            unit_noise=link.fft_size / link.subcarriers,
            seed=seed,
            line_of_sight=paths.line_of_sight,
        )
        self.link = link
        self.continuous = continuous

    def apply(
        self, sent: ArrayLike, snr_db: float, first_packet: int = 0, transmission: int = 0
    ) -> NDArray[np.complex64]:
        """(packets, layers, samples) -> (packets, antennas, samples), still aligned.

        Fading and noise depend on the seed and the packet numbers alone.
        A later HARQ `transmission` meets the same fading process 8 packets further on.
        """
        samples = np.asarray(sent, np.complex64)
        if samples.ndim != 3 or samples.shape[1] != self.layers:
            raise ValueError(
                f"sent must have shape (packets, {self.layers}, samples), not {samples.shape}"
            )
        if not snr_db > -200:
            raise ValueError(f"snr_db must be a number above -200, not {snr_db}")
        return kernels.fade(
            self, samples, snr_db, *self._when(len(samples), first_packet, transmission)
        )

    def apply_stream(
        self, sent: ArrayLike, snr_db: float, realisation: int = 0, first_sample: int = 0
    ) -> NDArray[np.complex64]:
        """(layers, samples) -> (antennas, samples): a stretch of one fading process."""
        return kernels.fade(self, np.asarray(sent)[None], snr_db, [realisation], [first_sample])[0]

    def truth(
        self, packets: int, snr_db: float, first_packet: int = 0, transmission: int = 0
    ) -> TrueChannel:
        """The channel that `apply` gives the same packets of a link."""
        link = self.link
        assert isinstance(link, Link)
        realisations, starts = self._when(packets, first_packet, transmission)
        # Gauss-Legendre's two nodes give a symbol's mean, and the variance of a steady change.
        ends = np.array([link.symbol_start(s + 1) for s in range(link.symbols)])
        nodes = np.rint(ends[:, None] - link.fft_size * (1 + np.array([1, -1]) / np.sqrt(3)) / 2)
        taps = kernels.fading_taps(self, realisations, np.add.outer(starts, nodes.ravel()))
        tones = (link.first_subcarrier + 0.5 + np.arange(link.subcarriers)) / link.fft_size
        to_subcarriers = np.exp(-2j * np.pi * np.outer(self.delays, tones))
        to_subcarriers = (to_subcarriers * np.sqrt(self.unit_noise / link.layers)).astype(
            np.complex64
        )
        early, late = taps[:, ::2], taps[:, 1::2]
        change = np.abs((late - early) / 2 @ to_subcarriers) ** 2
        noise = self.unit_noise * 10 ** (-snr_db / 10) + change.mean(axis=-1).sum(axis=-1)
        return TrueChannel((early + late) / 2 @ to_subcarriers, noise.astype(np.float32))

    def _when(self, packets: int, first: int, transmission: int) -> tuple[Any, Any]:
        """Each packet's realisation of the fading, and its first sample there."""
        round_trips = np.arange(packets) * self.continuous
        realisations = (first + np.arange(packets) - round_trips).astype(np.uint64)
        return realisations, (
            round_trips + transmission
        ) * HARQ_ROUND_TRIP * self.link.packet_samples


def _paths(
    link: Carrier, profile: Profile, antennas: int, gains: ArrayLike | None
) -> tuple[DelayProfile, ArrayLike | None]:
    """The paths, and their fixed gains if they do not fade."""
    if isinstance(profile, ImpulseResponses):
        shape = profile.taps.shape
        if shape[1:3] != (antennas, link.layers) or gains is not None:
            raise ValueError(
                f"impulse responses must have shape (realisations, {antennas} antennas, "
                f"{link.layers} layers, taps) and no gains beside them, not {shape}"
            )
        paths = DelayProfile(
            (np.arange(shape[3]) * 1e9 / link.sample_rate).tolist(), [0] * shape[3]
        )
        return paths, np.moveaxis(profile.taps, 3, 1) * shape[3] ** 0.5
    paths = profile if isinstance(profile, DelayProfile) else named_profile(profile)
    if gains is None:
        return paths, _direct_gains(antennas, link.layers) if paths is PROFILES["awgn"] else None
    if np.shape(gains) != (len(paths.delays_ns), antennas, link.layers):
        raise ValueError(f"gains must have shape (paths, antennas, layers), not {np.shape(gains)}")
    return paths, gains


def _check(paths: DelayProfile, seed: int) -> None:
    if not 0 < len(paths.delays_ns) == len(paths.powers_db) <= 1024:
        raise ValueError("a profile needs one power for each of 1 to 1024 delays")
    if not np.all(
        np.isfinite(paths.powers_db) & (np.abs(paths.delays_ns) <= 1e3 * _LONGEST_DELAY_US)
    ):
        raise ValueError(f"a profile needs finite powers, and delays within {_LONGEST_DELAY_US} us")
    if seed < 0:
        raise ValueError(f"seed must not be negative, not {seed}")


def _per_layer(link: Carrier, values: ArrayLike, name: str, limit: float) -> NDArray[np.float64]:
    given = np.asarray(values, float).ravel()
    if given.size not in (1, link.layers) or not np.all(np.abs(given) <= limit):
        raise ValueError(f"{name} needs one value or one for each layer, within +-{limit}")
    return np.broadcast_to(given, link.layers)


def _direct_gains(antennas: int, layers: int) -> NDArray[np.float64]:
    """Antennas take the layers in turn, and a lone one takes them all."""
    if antennas < layers:
        return np.ones((1, antennas, layers))
    return np.sqrt(layers) * np.eye(layers)[None, np.arange(antennas) % layers]


def _pulses(delays: NDArray[np.float64]) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The taps that delays in samples reach, and a windowed sinc over them for each delay."""
    taps = np.arange(int(delays.min()) - _PULSE_REACH, int(delays.max()) + _PULSE_REACH + 1)
    distance = taps - delays[..., None]
    inside = np.maximum(1 - (distance / _PULSE_REACH) ** 2, 0)
    pulses = np.sinc(distance) * np.i0(7 * np.sqrt(inside)) / np.i0(7) * (inside > 0)
    used = np.abs(pulses).max(axis=(0, 1)) > 1e-3
    return taps[used], pulses[..., used]
