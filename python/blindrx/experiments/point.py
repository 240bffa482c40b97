"""The counts behind one point of an error-rate curve."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields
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
    """Counts for one policy at one SNR. `errors` and `transmissions` have an entry for each user.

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
    #: Payload bits that arrived in packets without error, and the air time of all transmissions.
    delivered_bits: int = 0
    seconds: float = 0
    #: Where bits are counted: those of the payloads, the wrong ones, and the first transmissions'.
    payload_bits: int = 0
    bit_errors: int = 0
    coded_bits: int = 0
    #: After each pass of the first transmissions: wrong payloads, payload bits and coded bits.
    pass_errors: list[int] = field(default_factory=list)
    pass_bit_errors: list[int] = field(default_factory=list)
    pass_coded_errors: list[int] = field(default_factory=list)

    def add(self, other: Point) -> None:
        for name in (each.name for each in fields(self)[2:]):
            setattr(self, name, np.add(getattr(self, name) or 0, getattr(other, name)).tolist())

    def summary(self) -> dict[str, Any]:
        """Rates are over all users, or None if not counted. `throughput` is a share of the peak."""
        trials, errors = self.packets * len(self.errors), sum(self.errors)
        coded = [each / self.coded_bits for each in self.pass_coded_errors]
        return {
            "policy": self.policy,
            "snr_db": self.snr_db,
            "packets": self.packets,
            "errors": self.errors,
            "undetected": self.undetected,
            "per": errors / trials,
            "per_interval": self._interval(errors, trials),
            "user_per": [each / self.packets for each in self.errors],
            "ber": self.bit_errors / self.payload_bits if self.payload_bits else None,
            "coded_ber": coded[0] if coded else None,
            "mean_passes": self.passes / self.packets,
            "throughput": (trials - errors) / sum(self.transmissions),
            "throughput_mbps": self.delivered_bits / self.seconds / 1e6 if self.seconds else None,
            "pass_per": [each / trials for each in self.pass_errors],
            "pass_ber": [each / self.payload_bits for each in self.pass_bit_errors],
            "pass_coded_ber": coded,
        }

    def _interval(self, errors: int, trials: int) -> tuple[float, float]:
        """Errors that come together are fewer independent trials, by the ratio of their variance
        to the binomial one.

        Few errors cannot show that they come together. So the ratio starts from the worst case,
        that a whole group fails at once, and that counts for less with each error that is seen.
        """
        size, weight = trials / self.groups, 1 / (1 + min(errors, trials - errors))
        variance = self.squared_errors - errors**2 / self.groups
        binomial = errors - errors**2 / trials
        design_effect = (variance + weight * size**2) / (binomial + weight * size)
        design_effect = min(max(design_effect, 1), size)
        return wilson_interval(errors / design_effect, trials / design_effect)
