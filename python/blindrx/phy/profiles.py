"""Delay profiles of multipath channels."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..blindrx_python import kernels


@dataclass(frozen=True)
class DelayProfile:
    """Rayleigh-fading paths. Their powers are scaled to add up to 1."""

    delays_ns: Sequence[float]
    powers_db: Sequence[float]
    doppler_hz: float = 0


_DOPPLER_HZ = {"epa": 5, "eva": 70, "etu": 70}

# TS 36.104 annex B.2, with the paper's Doppler shifts. "awgn" passes each layer to its own antenna.
PROFILES = {
    "awgn": DelayProfile([0], [0]),
    "flat": DelayProfile([0], [0]),
    **{
        name: DelayProfile(delays_ns, powers_db, _DOPPLER_HZ[name])
        for name, (delays_ns, powers_db) in kernels.lte_profiles.items()
    },
}
