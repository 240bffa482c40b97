"""Error rates against SNR, for one link, channel and receiver."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import __version__
from ..blindrx_python import kernels
from ..files import checkpoint_path, load_checkpoint, save_checkpoint
from ..reception.receiver import Receiver
from ..reception.user_stages import is_built_in, name_of
from .point import Point
from .scenario import Scenario
from .workers import Workers

# One piece of work holds about this many samples on each antenna.
_CHUNK_SAMPLES = 1 << 21
_BATCH_SAMPLES = 1 << 18
# Turns of a HARQ process on one fading process: half a second.
_HARQ_RUN = 64
_CHECKPOINT_SECONDS = 2

STAGES = ("estimator", "equalizer", "demapper")


@dataclass(frozen=True)
class Sweep:
    """Each point ends at `min_errors` or at `max_packets`. All points meet the same fading.

    `receiver` has further arguments of `Receiver`. A link with several rv is sent again until it
    is delivered. A delivered payload that is wrong counts as an error, and as undetected.
    With `by_ebn0`, `snrs_db` are values of Eb/N0.
    """

    scenario: Scenario
    policies: Sequence[str] = ("cascade",)
    snrs_db: Sequence[float] = (10,)
    min_errors: int = 200
    max_packets: int = 100_000
    true_channel: bool = False
    receiver: dict[str, Any] = field(default_factory=dict)
    by_ebn0: bool = False

    @property
    def user_stages(self) -> dict[str, Any]:
        given = {role: self.receiver.get(role) for role in STAGES}
        return {role: stage for role, stage in given.items() if not is_built_in(stage)}

    @property
    def efficiency_db(self) -> float | None:
        """The SNR less Eb/N0: payload bits on a subcarrier of a data symbol, over all layers."""
        link = self.scenario.link
        return 10 * math.log10(8 * sum(link.user_bytes) / link.layer_symbols)

    @property
    def channel_snrs_db(self) -> list[float]:
        return [snr + (self.efficiency_db or 0) * self.by_ebn0 for snr in self.snrs_db]

    def record(self, point: Point) -> dict[str, Any]:
        """A point's summary, with what sets it apart from those of other sweeps."""
        scenario, efficiency = self.scenario, self.efficiency_db
        return {
            "link": scenario.link.name,
            "profile": ",".join(map(str, scenario.profiles)),
            "antennas": scenario.antennas,
            **{role: name_of(self.receiver.get(role)) for role in STAGES},
            "policy": point.policy,
            "snr_db": point.snr_db,
            "ebn0_db": None if efficiency is None else round(point.snr_db - efficiency, 9),
        } | point.summary()

    def describe(self) -> dict[str, Any]:
        return {
            "version": __version__,
            **self.scenario.describe(),
            **{name: _plain(name, value) for name, value in self.receiver.items()},
            "min_errors": self.min_errors,
            "max_packets": self.max_packets,
            "true_channel": self.true_channel,
        }

    def run(
        self,
        workers: Workers,
        output: Path | None = None,
        on_progress: Callable[[float], None] = lambda points_done: None,
    ) -> Iterator[Point]:
        """Yields the finished points. With an `output`, it keeps and resumes a `checkpoint`.

        A user's stage may have changed under the same name, so its sweep has no checkpoint.
        """
        self.check()
        checkpoint = self.checkpoint(output) if output and not self.user_stages else None
        points = self._resume(checkpoint)
        saved = time.monotonic()
        for index, point in enumerate(points):
            firsts = range(point.drawn, self.max_packets, self._packets_in(_CHUNK_SAMPLES))
            # A chunk past the point's end is wasted, and a lone worker gains nothing by it.
            chunks = workers.map(
                partial(self._chunk, point.policy, point.snr_db),
                firsts,
                ahead=int(workers.count > 1),
            )
            while (share := self._share_done(point)) < 1:
                on_progress(index + share)
                point.add(next(chunks))
                if checkpoint and time.monotonic() - saved > _CHECKPOINT_SECONDS:
                    save_checkpoint(
                        checkpoint,
                        {"settings": self._checkpoint_key, "points": [*map(asdict, points)]},
                    )
                    saved = time.monotonic()
            chunks.close()
            yield point

    def checkpoint(self, output: Path) -> Path:
        return checkpoint_path(output, self._checkpoint_key)

    def check(self) -> None:
        """Raises what the workers would."""
        if not (self.min_errors >= 1 and self.max_packets >= 1):
            raise ValueError("min_errors and max_packets must be 1 or more")
        if not (len(self.snrs_db) and np.isfinite(self.snrs_db).all()):
            raise ValueError("the SNRs must be one or more finite numbers")
        for policy in self.policies:
            self._check(policy)

    @property
    def _checkpoint_key(self) -> dict[str, Any]:
        """Points that lack some of the counts cannot be added to."""
        return self.describe() | {"counts": [each.name for each in fields(Point)]}

    def _resume(self, checkpoint: Path | None) -> list[Point]:
        begun = {}
        if checkpoint and (stored := load_checkpoint(checkpoint, self._checkpoint_key)):
            begun = {(p["policy"], p["snr_db"]): Point(**p) for p in stored["points"]}
        return [
            begun.get((policy, snr), Point(policy, snr))
            for policy in self.policies
            for snr in self.channel_snrs_db
        ]

    def _share_done(self, point: Point) -> float:
        return max(sum(point.errors) / self.min_errors, point.drawn / self.max_packets)

    def _packets_in(self, samples: int) -> int:
        fewest = _HARQ_RUN if self.scenario.link.transmissions > 1 else 16
        return max(fewest, samples // self.scenario.link.packet_samples)

    @cached_property
    def _source(self) -> Scenario:
        harq = {"continuous": self.scenario.link.transmissions > 1}
        return replace(self.scenario, options=self.scenario.options | harq)

    def _check(self, policy: str) -> None:
        self._receiver(policy)
        self._source.received(self._source.payloads(0, 1), 0, 0)

    def _options(self, policy: str) -> dict[str, Any]:
        """Other policies that are compared with "adaptive" do not get its settings."""
        beside = "adaptive" not in policy and any("adaptive" in each for each in self.policies)
        unlimited: dict[str, Any] = {"budget": None, "loss": None} if beside else {}
        return self.receiver | unlimited

    def _receiver(self, policy: str) -> Receiver:
        return Receiver(self.scenario.link, policy, **self._options(policy))

    def _chunk(self, policy: str, snr_db: float, first: int) -> Point:
        receiver = self._receiver(policy)
        end = min(first + self._packets_in(_CHUNK_SAMPLES), self.max_packets)
        size = self._packets_in(_BATCH_SAMPLES)
        point = Point(policy, snr_db)
        for start in range(first, end, size):
            point.add(self._batch(receiver, snr_db, start, min(size, end - start)))
        return point

    def _batch(self, receiver: Receiver, snr_db: float, first: int, count: int) -> Point:
        scenario, link = self._source, self.scenario.link
        payloads = scenario.payloads(first, count)
        waiting = np.ones((count, link.users), bool)
        result, passes, sendings = None, np.zeros(count, int), np.zeros(waiting.shape, int)
        for transmission in range(link.transmissions):
            truth = (
                scenario.truth(count, snr_db, first, transmission) if self.true_channel else None
            )
            iq = scenario.received(payloads, snr_db, first, transmission)
            known = None if transmission else payloads
            result = receiver.decode(iq, first, earlier=result, truth=truth, sent=known)
            if not transmission:
                scores = result.scores.reshape(*waiting.shape, -1)
            passes += result.reports["passes"][:, 0] * waiting.any(axis=1)
            sendings += waiting
            waiting = ~result.crc_ok.reshape(waiting.shape)
            lost = waiting | (result.payloads != payloads).any(axis=-1).reshape(waiting.shape)
            if not waiting.any():
                break

        harq = link.transmissions > 1
        sent = _sent(sendings.max(axis=1), len(scenario.profiles)) if harq else np.arange(count)
        group_errors = lost[sent].sum(axis=None if harq else 1)
        bits = 8 * np.array(link.user_bytes)
        assert result is not None
        wrong = (result.payloads ^ payloads).reshape(*lost.shape, -1)[sent][lost[sent]]
        scores = scores[sent, :, : 1 + kernels.policy(receiver.policy).branches[-1]]
        failed = (scores["crc_ok"] == 0) | (scores["payload_errors"] > 0)
        return Point(
            receiver.policy,
            snr_db,
            packets=len(sent),
            drawn=count,
            passes=int(passes[sent].sum()),
            undetected=int(np.sum((lost & ~waiting)[sent])),
            groups=group_errors.size,
            squared_errors=int(np.sum(group_errors**2)),
            errors=lost[sent].sum(axis=0).tolist(),
            transmissions=sendings[sent].sum(axis=0).tolist(),
            delivered_bits=int(np.sum(~lost[sent] * bits)),
            seconds=float(sendings[sent].max(axis=1).sum())
            * link.packet_samples
            / link.sample_rate,
            payload_bits=len(sent) * int(bits.sum()),
            bit_errors=np.count_nonzero(np.unpackbits(wrong)),
            coded_bits=len(sent) * link.sent_bits,
            pass_errors=failed.sum(axis=(0, 1)).tolist(),
            pass_bit_errors=scores["payload_errors"].sum(axis=(0, 1)).tolist(),
            pass_coded_errors=scores["coded_errors"].sum(axis=(0, 1)).tolist(),
        )


def _plain(name: str, value: Any) -> Any:
    """A receiver's argument as JSON can hold it."""
    if name in (*STAGES, "network"):
        return name_of(value)
    return value if value is None or isinstance(value, int | float) else str(value)


def _sent(sendings: NDArray[np.int64], processes: int) -> NDArray[np.int64]:
    """The packets that interleaved HARQ processes do send, of one tried in every subframe.

    A new packet starts when the last has ended, so most start while the channel is good. Packets
    that each met a fresh channel would understate the throughput.
    """
    sent = []
    for subframe in range(processes):
        while subframe < len(sendings):
            sent.append(subframe)
            subframe += processes * sendings[subframe]
    return np.array(sent)
