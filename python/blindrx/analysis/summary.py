"""Measurements summed up for each device, in constant memory."""

from collections import Counter
from collections.abc import Callable, Iterable
from math import log10, sqrt
from typing import Any

#: A picture shows this many subframes from the first transmission on.
PLOTTED_SUBFRAMES = 60
_Pair = tuple[Callable[[float], float], Callable[[float], float]]
_PLAIN: _Pair = (float, float)
_POWER: _Pair = (lambda db: 10 ** (db / 10), lambda mean: 10 * log10(mean))
#: Each figure: what is averaged of it, and the way back.
AVERAGES: dict[str, _Pair] = {
    "evm": (lambda evm: evm**2, sqrt),
    "snr_db": _POWER,
    "freq_offset": _PLAIN,
    "timing_error_us": _PLAIN,
    "leakage_dbc": _POWER,
    "image_dbc": _POWER,
    "ripple_db": _PLAIN,
    "emission_db": _POWER,
}


class Summary:
    """The transmissions whose RNTI is not known count as one device, None."""

    def __init__(self, measurements: Iterable[Any] = ()) -> None:
        self._counts: dict[int | None, Counter[str]] = {}
        self._sums: dict[int | None, dict[str, float]] = {}
        self.add(measurements)

    def add(self, measurements: Iterable[Any]) -> None:
        for each in measurements:
            counts = self._counts.setdefault(each.rnti, Counter())
            sums = self._sums.setdefault(each.rnti, dict.fromkeys(AVERAGES, 0.0))
            counts["transmissions"] += 1
            counts["crc_ok"] += each.crc_ok
            counts["blocks"] += each.crc_ok and not each.repeat
            for name, (forward, _) in AVERAGES.items():
                if (value := getattr(each, name)) is not None:
                    counts[name] += 1
                    sums[name] += forward(value)

    @property
    def devices(self) -> dict[int | None, dict[str, Any]]:
        """By RNTI: its `transmissions`, those with `crc_ok`, its `blocks`, and the mean figures."""
        return {
            rnti: {name: counts[name] for name in ("transmissions", "crc_ok", "blocks")}
            | {
                name: back(self._sums[rnti][name] / counts[name]) if counts[name] else None
                for name, (_, back) in AVERAGES.items()
            }
            for rnti, counts in sorted(self._counts.items(), key=lambda e: (e[0] is None, e[0]))
        }
