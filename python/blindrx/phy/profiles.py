"""Delay profiles of multipath channels."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class DelayProfile:
    """Rayleigh-fading paths. Their powers are scaled to add up to 1."""

    delays_ns: Sequence[float]
    powers_db: Sequence[float]
    doppler_hz: float = 0


# TS 36.104 annex B.2, with the paper's Doppler shifts. "awgn" passes each layer to its own antenna.
PROFILES = {
    "awgn": DelayProfile([0], [0]),
    "flat": DelayProfile([0], [0]),
    "epa": DelayProfile([0, 30, 70, 90, 110, 190, 410], [0, -1, -2, -3, -8, -17.2, -20.8], 5),
    "eva": DelayProfile(
        [0, 30, 150, 310, 370, 710, 1090, 1730, 2510],
        [0, -1.5, -1.4, -3.6, -0.6, -9.1, -7, -12, -16.9],
        70,
    ),
    "etu": DelayProfile(
        [0, 50, 120, 200, 230, 500, 1600, 2300, 5000], [-1, -1, -1, 0, 0, 0, -3, -5, -7], 70
    ),
}
