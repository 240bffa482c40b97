"""The counts behind one point of an error-rate curve."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np


def wilson_interval(errors: float, trials: float) -> tuple[float, float]:
    """The 95% confidence interval of a proportion."""
    z = 1.96
    centre, scale = errors + z * z / 2, trials + z * z
    reach = z * math.sqrt(errors * (1 - errors / trials) + z * z / 4)
    return max(0.0, (centre - reach) / scale), min(1.0, (centre + reach) / scale)


@dataclass
class Point:
    """Counts for one policy at one SNR. The lists have one entry for each user.

    `drawn` is the number of packet numbers used up: with HARQ, retransmissions take some. Errors
    come in `groups` that are independent of each other. A group is a packet or, with HARQ, a run
    on one fading process, and `squared_errors` is summed over them. The `undetected` errors
    are the wrong payloads that passed their CRC.
    """

    policy: str
    snr_db: float
    packets: int = 0
    drawn: int = 0
    passes: int = 0
    groups: int = 0
    squared_errors: int = 0
    errors: list[int] = field(default_factory=list)
    transmissions: list[int] = field(default_factory=list)
    undetected: int = 0

    def add(self, other: Point) -> None:
        for name in ("packets", "drawn", "passes", "undetected", "groups", "squared_errors"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.errors = np.add(self.errors or 0, other.errors).tolist()
        self.transmissions = np.add(self.transmissions or 0, other.transmissions).tolist()

    def summary(self) -> dict[str, Any]:
        """With the PER over all users, and throughput as a share of the peak."""
        trials, errors = self.packets * len(self.errors), sum(self.errors)
        # Errors that come together are fewer independent trials.
        variance = self.squared_errors - errors**2 / self.groups
        bunching = max(1, variance / (errors - errors**2 / trials)) if 0 < errors < trials else 1
        return {
            "policy": self.policy,
            "snr_db": self.snr_db,
            "packets": self.packets,
            "errors": self.errors,
            "undetected": self.undetected,
            "per": errors / trials,
            "per_interval": wilson_interval(errors / bunching, trials / bunching),
            "user_per": [each / self.packets for each in self.errors],
            "mean_passes": self.passes / self.packets,
            "throughput": (trials - errors) / sum(self.transmissions),
        }
