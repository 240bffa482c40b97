"""Packet error rate against SNR."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..files import save_json
from ..routing.receiver import Receiver
from .scenario import Scenario
from .workers import Workers

# One piece of work holds about this many samples on each antenna.
_CHUNK_SAMPLES = 1 << 21
_BATCH_SAMPLES = 1 << 18
_CHECKPOINT_SECONDS = 2


def wilson_interval(errors: int, trials: int) -> tuple[float, float]:
    """The 95% confidence interval of a proportion."""
    z = 1.96
    centre = errors + z * z / 2
    reach = z * math.sqrt(errors * (1 - errors / trials) + z * z / 4)
    return max(0.0, centre - reach) / (trials + z * z), min(
        1.0, (centre + reach) / (trials + z * z)
    )


@dataclass
class Point:
    """Counts for one policy at one SNR. The lists have one entry for each user."""

    policy: str
    snr_db: float
    packets: int = 0
    passes: int = 0
    errors: list[int] = field(default_factory=list)
    transmissions: list[int] = field(default_factory=list)

    def add(self, other: Point) -> None:
        self.packets += other.packets
        self.passes += other.passes
        self.errors = np.add(self.errors or 0, other.errors).tolist()
        self.transmissions = np.add(self.transmissions or 0, other.transmissions).tolist()

    def summary(self) -> dict[str, Any]:
        """With the PER over all users, and throughput as a share of the peak."""
        trials, errors = self.packets * len(self.errors), sum(self.errors)
        return asdict(self) | {
            "per": errors / trials,
            "per_interval": wilson_interval(errors, trials),
            "user_per": [each / self.packets for each in self.errors],
            "mean_passes": self.passes / self.packets,
            "throughput": (trials - errors) / sum(self.transmissions),
        }


@dataclass(frozen=True)
class Sweep:
    """Each point ends at `min_errors` or at `max_packets`. All points meet the same fading.

    `receiver` has further arguments of `Receiver`. A link with several rv is sent again until it
    is delivered. A delivered payload that is wrong counts as an error.
    """

    scenario: Scenario
    policies: Sequence[str] = ("cascade",)
    snrs_db: Sequence[float] = (10,)
    min_errors: int = 200
    max_packets: int = 100_000
    true_channel: bool = False
    receiver: dict[str, Any] = field(default_factory=dict)

    def describe(self) -> dict[str, Any]:
        return {
            "version": __version__,
            **self.scenario.describe(),
            **self.receiver,
            "min_errors": self.min_errors,
            "max_packets": self.max_packets,
            "true_channel": self.true_channel,
        }

    def run(
        self,
        workers: Workers,
        checkpoint: Path | None = None,
        on_progress: Callable[[float], None] = lambda points_done: None,
    ) -> Iterator[Point]:
        """Yields the finished points. A `checkpoint` with the same settings is resumed."""
        for policy in self.policies:
            Receiver(self.scenario.link, policy, **self.receiver)
        points = self._resume(checkpoint)
        saved = time.monotonic()
        for index, point in enumerate(points):
            firsts = range(point.packets, self.max_packets, self._packets_in(_CHUNK_SAMPLES))
            chunks = workers.map(partial(self._chunk, point.policy, point.snr_db), firsts)
            while (share := self._share_done(point)) < 1:
                on_progress(index + share)
                point.add(next(chunks))
                if checkpoint and time.monotonic() - saved > _CHECKPOINT_SECONDS:
                    save_json(
                        checkpoint, {"settings": self.describe(), "points": [*map(asdict, points)]}
                    )
                    saved = time.monotonic()
            chunks.close()
            yield point

    def _resume(self, checkpoint: Path | None) -> list[Point]:
        begun = {}
        if checkpoint and checkpoint.exists():
            stored = json.loads(checkpoint.read_text(encoding="utf-8"))
            if stored["settings"] == json.loads(json.dumps(self.describe())):
                begun = {(p["policy"], p["snr_db"]): Point(**p) for p in stored["points"]}
        return [
            begun.get((policy, snr), Point(policy, snr))
            for policy in self.policies
            for snr in self.snrs_db
        ]

    def _share_done(self, point: Point) -> float:
        return max(sum(point.errors) / self.min_errors, point.packets / self.max_packets)

    def _packets_in(self, samples: int) -> int:
        return max(16, samples // self.scenario.link.packet_samples)

    def _chunk(self, policy: str, snr_db: float, first: int) -> Point:
        receiver = Receiver(self.scenario.link, policy, **self.receiver)
        end = min(first + self._packets_in(_CHUNK_SAMPLES), self.max_packets)
        size = self._packets_in(_BATCH_SAMPLES)
        point = Point(policy, snr_db)
        for start in range(first, end, size):
            point.add(self._batch(receiver, snr_db, start, min(size, end - start)))
        return point

    def _batch(self, receiver: Receiver, snr_db: float, first: int, count: int) -> Point:
        scenario, link = self.scenario, self.scenario.link
        payloads = scenario.payloads(first, count)
        waiting = np.ones((count, link.users), bool)
        result, passes, transmissions = None, 0, np.zeros(link.users, int)
        for turn in range(link.transmissions):
            truth = scenario.truth(count, snr_db, first, turn) if self.true_channel else None
            iq = scenario.received(payloads, snr_db, first, turn)
            result = receiver.decode(iq, first, earlier=result, truth=truth)
            passes += int(result.reports["passes"][waiting.any(axis=1), 0].sum())
            transmissions += waiting.sum(axis=0)
            waiting = ~result.crc_ok.reshape(waiting.shape)
            wrong = (result.payloads != payloads).any(axis=-1).reshape(waiting.shape)
            if not waiting.any():
                break
        errors = (waiting | wrong).sum(axis=0)
        return Point(
            receiver.policy, snr_db, count, passes, errors.tolist(), transmissions.tolist()
        )
