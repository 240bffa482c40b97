"""What a real transmitter does to its signal."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

_LIMITS = {
    "backoff_db": (-20, 100),
    "smoothness": (0.5, 10),
    "linewidth_hz": (0, 1e6),
    "iq_gain_db": (-20, 20),
    "iq_phase_deg": (-45, 45),
    "leakage_dbc": (-200, 20),
}


@dataclass(frozen=True)
class Impairments:
    """An I/Q modulator, its oscillator and a power amplifier, in this order. Each is ideal
    unless it is set.

    The Q branch is `iq_gain_db` stronger than the I branch and `iq_phase_deg` out of quadrature,
    and the carrier leaks at `leakage_dbc`. The oscillator's phase is a random walk, whose spectrum
    has a full width of `linewidth_hz` at -3 dB. The amplifier is Rapp's, with this `smoothness`: it
    has a gain of 1 for small signals, and saturates `backoff_db` above the mean input power.
    """

    backoff_db: float | None = None
    smoothness: float = 3
    linewidth_hz: float = 0
    iq_gain_db: float = 0
    iq_phase_deg: float = 0
    leakage_dbc: float | None = None

    def __post_init__(self) -> None:
        for name, (least, most) in _LIMITS.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise ValueError(f"{name} must be {least:g} to {most:g}, not {value}")

    def apply(
        self,
        samples: ArrayLike,
        sample_rate: float,
        rng: np.random.Generator | None = None,
        power: float = 1,
    ) -> NDArray[np.complex64]:
        """(samples) or (..., chains, samples), each chain with a nominal mean `power`.

        The chains of one device share an oscillator, and each leading index has its own.
        """
        signal = np.asarray(samples, np.complex64)
        if self.iq_gain_db or self.iq_phase_deg:
            q = 10 ** (self.iq_gain_db / 20) * np.exp(1j * np.radians(self.iq_phase_deg))
            direct, image = np.array([1 + q, 1 - q]) / np.sqrt(2 + 2 * abs(q) ** 2)
            signal = complex(direct) * signal + complex(image) * signal.conj()
        if self.leakage_dbc is not None:
            signal = signal + float(power * 10 ** (self.leakage_dbc / 10)) ** 0.5
        if self.linewidth_hz:
            shape = (*signal.shape[:-2], *(1,) * (signal.ndim > 1), signal.shape[-1])
            steps = np.random.default_rng(rng).standard_normal(shape, np.float32)
            steps *= np.sqrt(2 * np.pi * self.linewidth_hz / sample_rate)
            phase = steps.cumsum(axis=-1, dtype=float).astype(np.float32)
            signal = (
                signal * np.stack([np.cos(phase), np.sin(phase)], -1).view(np.complex64)[..., 0]
            )
        if self.backoff_db is not None:
            load = (signal.real**2 + signal.imag**2) / float(power * 10 ** (self.backoff_db / 10))
            signal = signal * (1 + load**self.smoothness) ** (-0.5 / self.smoothness)
        return signal
