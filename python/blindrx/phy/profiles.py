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


# TS 36.104 annex B.2, with the paper's Doppler shifts. "awgn" passes each layer to its own antenna.
PROFILES = {
    "awgn": DelayProfile([0], [0]),
    "flat": DelayProfile([0], [0]),
    "epa": DelayProfile(*kernels.lte_profiles["epa"], 5),
    "eva": DelayProfile(*kernels.lte_profiles["eva"], 70),
    "etu": DelayProfile(*kernels.lte_profiles["etu"], 70),
}
