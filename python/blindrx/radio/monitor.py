"""Watches the samples as they come from a radio or a file."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..io.recorder import Recorder

# From this share of full scale on a value counts as clipped, as a radio's filters round it off.
_RAIL = 0.98
# A peak that this share of the values sits on exactly is a rail, whatever the scale.
_FLAT_TOP = 2e-3
# Of each chunk, only so many runs of samples are measured.
_RUNS, _RUN_SAMPLES = 32, 128


class ClipMeter:
    """The share of I and Q values at full scale. Floats from a file have none that is known."""

    def __init__(self, has_full_scale: bool) -> None:
        self._has_full_scale = has_full_scale
        self._rail = _RAIL if has_full_scale else 0.0
        self._values = self._at_rail = 0

    def add(self, antennas: Sequence[np.ndarray]) -> None:
        runs = max(1, min(_RUNS, len(antennas[0]) // _RUN_SAMPLES))
        whole = len(antennas[0]) // runs * runs
        seen = [each[:whole].reshape(runs, -1)[:, :_RUN_SAMPLES] for each in antennas]
        sizes = np.abs(np.concatenate(seen).view(np.float32))
        sizes = sizes[np.isfinite(sizes)]
        if not self._has_full_scale and (peak := sizes.max(initial=0)) > self._rail:
            self._rail, self._at_rail = peak, 0
        self._values += len(sizes)
        self._at_rail += np.count_nonzero(sizes >= self._rail) if self._rail else 0

    @property
    def share(self) -> float:
        share = self._at_rail / max(1, self._values)
        is_rail = self._has_full_scale or (share > _FLAT_TOP and self._at_rail > 8)
        return share if is_rail else 0.0


class Monitor:
    """Counts samples, clipping and overflows, and feeds a recorder."""

    def __init__(self, sample_rate: float, has_full_scale: bool) -> None:
        self.sample_rate = sample_rate
        self.samples = self.overflows = self.lost_samples = 0
        self.clipping = ClipMeter(has_full_scale)
        self.recorder: Recorder | None = None
        self._first_time: tuple[int, float] | None = None

    def add(self, *antennas: np.ndarray) -> None:
        self.samples += len(antennas[0])
        self.clipping.add(antennas)
        if self.recorder:
            self.recorder.write(antennas)

    def add_overflow(self, lost: int) -> None:
        self.overflows += 1
        self.lost_samples += lost

    def add_tag(self, tag: Any) -> None:
        """A USRP tags `rx_time` after a retune too, so only a jump in it is an overflow."""
        if tag.key != "rx_time":
            return
        seconds, fraction = tag.value
        if self._first_time is None:
            self._first_time = seconds, fraction - tag.offset / self.sample_rate
        elapsed = (seconds - self._first_time[0]) + (fraction - self._first_time[1])
        lost = round(elapsed * self.sample_rate) - tag.offset
        if lost > self.lost_samples:
            self.add_overflow(lost - self.lost_samples)
            if self.recorder:
                self.recorder.mark_gap(tag.offset, lost)
