"""Delay profiles and impulse responses of multipath channels."""

from __future__ import annotations

import hashlib
import tokenize
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..blindrx_python import kernels
from ..files import StrPath

# Of an impulse response: 33 µs at the highest usual rate, and far beyond any prefix.
_MOST_TAPS = 1024


@dataclass(frozen=True)
class DelayProfile:
    """Rayleigh-fading paths. Their powers are scaled to add up to 1.

    With `line_of_sight` the first path does not fade. It has a random phase between each pair of
    antennas, and 0.7 of the largest Doppler shift.
    """

    delays_ns: Sequence[float]
    powers_db: Sequence[float]
    doppler_hz: float = 0
    line_of_sight: bool = False

    def __str__(self) -> str:
        return f"{len(self.delays_ns)} paths over {np.ptp(self.delays_ns):g} ns"

    def describe(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in asdict(self).items()}


class ImpulseResponses:
    """(realisations, antennas, layers, taps) at the link's sample rate. Each packet draws one.

    Unless `normalize` is off, they are scaled together, to a mean power of 1 between two antennas.
    """

    def __init__(self, taps: ArrayLike, name: str = "responses", normalize: bool = True) -> None:
        given = np.asarray(taps)
        if given.ndim != 4 or not given.size or given.shape[3] > _MOST_TAPS:
            raise ValueError(
                "impulse responses must have shape (realisations, antennas, layers, "
                f"1 to {_MOST_TAPS} taps), not {given.shape}"
            )
        if given.dtype.kind not in "cfi" or not np.isfinite(given).all():
            raise ValueError("impulse responses must be finite numbers")
        if normalize:
            if not given.any():
                raise ValueError("impulse responses must not be all zero")
            given = given / np.abs(given.astype(complex)).max()
            given = given / np.sqrt(np.mean(np.abs(given) ** 2) * given.shape[3])
        self.taps: NDArray[np.complex64] = given.astype(np.complex64)
        self.name = name

    @classmethod
    def load(cls, path: StrPath) -> ImpulseResponses:
        """From a file of `numpy.save`."""
        return cls(load_array(path), Path(path).stem)

    def __str__(self) -> str:
        return self.name

    def describe(self) -> str:
        return f"responses {self._digest}"

    @cached_property
    def _digest(self) -> str:
        return hashlib.sha256(self.taps.tobytes()).hexdigest()


Profile = str | DelayProfile | ImpulseResponses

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
PROFILE_NAMES = (
    f"{', '.join(PROFILES)}, or tdl-a to tdl-e with a delay spread in ns as in tdl-c:300"
)
# TR 38.901 table 7.7.3-1 calls this spread nominal. It sets no Doppler shift, so that is EVA's.
_TDL_SPREAD_NS, _TDL_DOPPLER_HZ = 100, 70


def named_profile(name: str) -> DelayProfile:
    key = str(name).strip().lower()
    if key in PROFILES:
        return PROFILES[key]
    model, has_spread, spread = key.partition(":")
    table = files(__package__).joinpath("tdl_profiles.txt").read_text("utf-8")
    rows = [line.split()[1:] for line in table.splitlines() if line.startswith(f"{model} ")]
    if len(rows) != 2 or (has_spread and not spread.replace(".", "", 1).isdecimal()):
        raise ValueError(f"profile must be one of {PROFILE_NAMES}, not {name!r}")
    delays, powers = np.array(rows, float)
    delays *= float(spread or _TDL_SPREAD_NS)
    return DelayProfile(
        delays.tolist(), powers.tolist(), _TDL_DOPPLER_HZ, model in ("tdl-d", "tdl-e")
    )


def load_array(path: StrPath) -> NDArray[Any]:
    with Path(path).open("rb") as file:
        try:
            return np.lib.format.read_array(file)
        except (ValueError, tokenize.TokenError, SyntaxError) as error:
            raise ValueError(f"{path} is not an array from numpy.save: {error}") from error
