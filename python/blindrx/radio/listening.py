"""Runs a recording or a USRP through synchroniser and receiver, and hands on the packets."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ..blindrx_python import burst_sync, kernels
from ..io.recording import Recording
from ..phy.cell import Carrier
from ..phy.link import Link
from ..reception.packet_receiver import packet_receiver
from .flow import Flow
from .monitor import Monitor
from .packets import Packets, Tally
from .resampling import Resampling
from .usrp import Watchdog, set_buffers

# Python takes as long over one packet as over a hundred, so after a few it lets more gather.
_WORTHWHILE_SAMPLES, _PAUSE_SECONDS = 50_000, 0.003
# Likewise for the samples of a radio, which come in pieces of a millisecond or less.
_MONITOR_SECONDS = 0.01
# More samples than any input has, and few enough for a 64-bit count.
_ENDLESS = 1 << 62


@dataclass(frozen=True)
class Tuning:
    """Where to look. Times are in seconds and frequencies in Hz."""

    start: float = 0.0
    duration: float | None = None
    freq_offset: float = 0.0
    max_offset: float = kernels.default_max_offset
    #: Packets lie back to back from sample 0, with no preamble.
    aligned: bool = False
    #: I and Q are swapped. `freq_offset` holds once that is undone.
    mirror: bool = False

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Tuning":
        """From those of a command's options that were given."""
        names = (field.name for field in fields(cls))
        return cls(**{name: options[name] for name in names if options.get(name) is not None})


class Listener:
    """One run of a receiver: brings the samples of a recording or a USRP to it, at its rate."""

    tally: Any
    consumers: list[Callable[[Any], None]]

    def __init__(
        self, link: Carrier, antennas: int, monitor: Monitor, tuning: Tuning, stop: threading.Event
    ) -> None:
        self.monitor = monitor
        self._antennas, self._tuning = antennas, tuning
        self._flow = Flow(stop)
        self._resampling = Resampling(link, monitor.sample_rate, tuning.freq_offset, tuning.mirror)
        self._first_wanted = min(round(tuning.start * monitor.sample_rate), _ENDLESS)
        #: The source's sample with which the flowgraph's input starts.
        self.first_sample = self._first_wanted
        self._recording: Recording | None = None

    def play(self, recording: Recording, tick: Callable[[], None]) -> None:
        self._recording = recording
        count = self._wanted_samples() + self._first_wanted - self.first_sample

        def chunks() -> Any:
            for chunk in recording.chunks(self.first_sample, count, self._flow.stopping):
                self.monitor.add(*chunk)
                yield chunk

        padded = self._resampling.padded(chunks(), self._antennas)
        self._connect(self._flow.source(padded, np.complex64, self._antennas))
        self._run(tick)
        first, end = recording.stored_index(np.add(self.first_sample, [0, self.monitor.samples]))
        for capture in recording.files[0].captures:
            if capture.lost and first < capture.start < end:
                self.monitor.add_overflow(capture.lost)

    def listen(self, usrp: Any, name: str, tick: Callable[[], None]) -> None:
        """Until the duration is over or the stop event is set. The packets under way come out."""
        from gnuradio import blocks

        limit = min(self._wanted_samples(), _ENDLESS)
        gates = [blocks.head(np.complex64().nbytes, limit) for _ in range(self._antennas)]
        streams = [np.complex64] * self._antennas

        def monitor(*antennas: np.ndarray) -> None:
            self.monitor.add(*antennas)
            if len(antennas[0]) < _MONITOR_SECONDS * self.monitor.sample_rate:
                time.sleep(_MONITOR_SECONDS)

        watcher = self._flow.sink(monitor, streams, self.monitor.add_tag)
        for port, gate in enumerate(gates):
            set_buffers(gate, 1, 10 * _MONITOR_SECONDS * self.monitor.sample_rate)
            self._flow.connect((usrp, port), gate, (watcher, port))
        self._connect(*gates)
        watchdog = Watchdog(f"USRP {name!r} has delivered no samples")

        def watch() -> None:
            watchdog.check(self.monitor.samples)
            if self._flow.stopping.is_set():
                for gate in gates:
                    gate.set_length(0)
            tick()

        self._run(watch)

    def finish(self) -> None:
        """Takes no more samples."""
        self._flow.stopping.set()

    def _wanted_samples(self) -> float:
        duration = self._tuning.duration
        return math.inf if duration is None else round(duration * self.monitor.sample_rate)

    def _connect(self, *sources: Any) -> None:
        """`sources` is one block with all antennas, or one block for each."""
        front = self._make_receiver()
        for port in range(self._antennas):
            source = sources[port] if len(sources) > 1 else (sources[0], port)
            self._flow.connect(source, *self._resampling.blocks(), (front, port))

    def _make_receiver(self) -> Any:
        """Builds all that follows the resampler, and returns the block that takes the antennas."""
        raise NotImplementedError

    def _run(self, tick: Callable[[], None]) -> None:
        self._flow.run_until(tick)

    def _let_gather(self, samples_taken: int) -> None:
        if samples_taken < _WORTHWHILE_SAMPLES:
            time.sleep(_PAUSE_SECONDS)

    def _source_samples(self, samples: np.ndarray) -> np.ndarray:
        return self.first_sample + np.rint(samples / float(self._resampling.ratio)).astype(np.int64)

    def _stored_samples(self, samples: np.ndarray) -> np.ndarray:
        """From the receiver's count to the input's."""
        starts = self._source_samples(samples)
        return self._recording.stored_index(starts) if self._recording else starts


class LinkListener(Listener):
    """`decoding` are the options of `packet_receiver`."""

    def __init__(
        self,
        link: Link,
        antennas: int,
        monitor: Monitor,
        tuning: Tuning,
        stop: threading.Event,
        **decoding: Any,
    ) -> None:
        super().__init__(link, antennas, monitor, tuning, stop)
        self.tally = Tally()
        #: Each is called with every batch of packets.
        self.consumers = [self.tally.add]
        self._link = link
        self._receiver = self._flow.keep(packet_receiver(link, antennas, **decoding))
        self._first_packet = 0
        if tuning.aligned:
            # From a whole radio frame on, so that the receiver's count gives the right subframe.
            packet = link.packet_samples / self._resampling.ratio
            self._first_packet = self._first_wanted // (10 * packet) * 10
            self.first_sample = round(self._first_packet * packet)

    def _make_receiver(self) -> Any:
        flow, receiver = self._flow, self._receiver
        reports = self._link.report_dtype, (self._link.users,)
        if self._tuning.aligned:
            flow.connect(receiver, flow.sink(self._take_aligned, [reports]))
            return receiver
        sync = burst_sync(self._link, self._antennas, self._tuning.max_offset)
        sink = flow.sink(self._take, [reports, kernels.arrival_dtype])
        flow.connect_all(self._antennas, sync, receiver)
        flow.connect(receiver, (sink, 0))
        flow.connect((sync, self._antennas), (sink, 1))
        return sync

    def _take_aligned(self, reports: np.ndarray) -> None:
        arrivals = np.zeros(len(reports), kernels.arrival_dtype)
        numbers = reports["packet"][:, 0]
        arrivals["packet"] = numbers + self._first_packet
        arrivals["start"] = numbers * self._link.packet_samples
        wanted = self._source_samples(arrivals["start"]) >= self._first_wanted
        if wanted.any():
            self._take(reports[wanted], arrivals[wanted])

    def _take(self, reports: np.ndarray, arrivals: np.ndarray) -> None:
        packets = Packets(
            reports,
            arrivals["packet"].astype(np.int64),
            self._stored_samples(arrivals["start"]),
            arrivals["freq_offset"] + self._tuning.freq_offset,
        )
        for consume in self.consumers:
            consume(packets)
        self._let_gather(len(reports) * self._link.packet_samples)
