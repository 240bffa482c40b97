"""Sends a message through the transmitter, to a recorder or a USRP."""

import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from gnuradio import blocks

from ..io.recorder import Recorder
from ..phy.cell import Carrier
from ..phy.link import Link
from .burst_timer import LENGTH_TAG, EventCounter, burst_timer
from .flow import Flow
from .message import Message, payload_bytes, spare_packets
from .monitor import ClipMeter
from .resampling import filter_reach, rate_ratio, resampler
from .transmitter import transmitter
from .usrp import UsrpSettings, Watchdog, open_sink

# After the last burst, for the device's reports to come back. gr-uhd polls for them every 0.2 s.
_LINGER_SECONDS = 0.25


class Sender:
    """One run of the transmitter. Its samples are resampled to `sample_rate`.

    A link's message is payloads, and a cell's the samples of its subframes.
    """

    def __init__(
        self,
        link: Carrier,
        message: Message,
        amplitude: float,
        sample_rate: float,
        stop: threading.Event,
    ) -> None:
        self.faults: dict[str, int] = {}
        self.clipping = ClipMeter(has_full_scale=True)
        self._link, self._message = link, message
        self._flow = Flow(stop)
        self._flatten: Callable[[np.ndarray], np.ndarray]
        self._item: type
        if isinstance(link, Link):
            self._transmitter = transmitter(link, amplitude)
            self._flatten, self._item = partial(payload_bytes, link), np.uint8
        else:
            self._transmitter = blocks.multiply_const_cc(amplitude)
            self._flatten, self._item = np.ravel, np.complex64
        self._set_rate(sample_rate)
        # Packets that have left, and those of the whole message once it has ended.
        self._sent = 0
        self._total: int | None = None

    def summary(self) -> str:
        seconds = self._sent * self._burst / self._rate
        faults = "".join(f", {count} x {name}" for name, count in self.faults.items())
        return f"{self._sent:,} packets, {seconds:.3f} s of signal{faults}"

    def to_recorder(self, recorder: Recorder, tick: Callable[[], None]) -> None:
        def write(*layers: np.ndarray) -> None:
            if self._total is not None:
                left = round(self._total * self._burst) - recorder.samples
                layers = tuple(layer[:left] for layer in layers)
            if recorder.format.is_integer and len(layers[0]):
                self.clipping.add(layers)
            recorder.write(layers)
            self._sent = int((recorder.samples + 0.5) / self._burst)

        sink = self._flow.sink(write, [np.complex64] * self._link.layers)
        self._run(tick, self._chunks(), sink)
        recorder.whole = self._sent == self._total

    def to_usrp(self, settings: UsrpSettings, tick: Callable[[], None]) -> None:
        link, flow = self._link, self._flow
        usrp = open_sink(settings, link.layers, self._rate, LENGTH_TAG)
        self._set_rate(usrp.get_samp_rate())
        timer = flow.keep(burst_timer(link, lambda: _device_time(usrp), sample_rate=self._rate))
        events = flow.keep(EventCounter())
        flow.msg_connect(usrp, "async_msgs", events, "events")
        meter = flow.sink(lambda *layers: self.clipping.add(layers), [np.complex64] * link.layers)
        flow.connect_all(link.layers, self._transmitter, meter)
        watchdog = Watchdog(f"USRP {settings.args!r} has taken no samples")

        def waiting() -> int:
            return max(0, timer.nitems_written(0) - usrp.nitems_read(0))

        def is_all_on_air() -> bool:
            is_taken = timer.packets == self._total and not timer.in_train and not waiting()
            return is_taken and _device_time(usrp) > timer.end_time + _LINGER_SECONDS

        def bytes_and_patience() -> Iterator[list[np.ndarray]]:
            """The flowgraph would otherwise end while bursts still wait in the device."""
            yield from self._chunks()
            while not flow.stopping.wait(0.02) and not is_all_on_air():
                pass

        def watch() -> None:
            self._sent = max(self._sent, timer.packets - int(waiting() / self._burst))
            self.faults = events.faults()
            watchdog.check(usrp.nitems_read(0), is_idle=not waiting())
            tick()

        try:
            self._run(watch, bytes_and_patience(), timer, usrp)
        finally:
            # The sink goes on publishing, and aborts the process if its subscriber is gone.
            flow.msg_disconnect(usrp, "async_msgs", events, "events")
        self.faults = events.faults()

    def _set_rate(self, sample_rate: float) -> None:
        self._rate, self._ratio = sample_rate, 1 / rate_ratio(self._link, sample_rate)
        self._burst = self._link.burst_samples * self._ratio

    def _chunks(self) -> Iterator[list[np.ndarray]]:
        """A resampler keeps back the end of a packet until the next comes. So before a pause and at
        the end the last packet is repeated, which receivers ignore.
        """
        is_resampled, queued, paused_at = self._ratio != 1, 0, 0
        last = np.empty(0, np.uint8)
        for batch in self._message.batches:
            if len(batch):
                last = batch[-1:]
            elif queued > paused_at:
                spare = spare_packets(self._link, queued - paused_at) + is_resampled
                batch, paused_at = np.repeat(last, spare, axis=0), queued + spare
            queued += len(batch)
            yield [self._flatten(batch)]
        self._total = queued
        if is_resampled:
            yield [self._flatten(last)]

    def _run(self, tick: Callable[[], None], chunks: Iterator[list[np.ndarray]], *end: Any) -> None:
        self._flow.connect(self._flow.source(chunks, self._item), self._transmitter)
        for layer in range(self._link.layers):
            ends = ((block, layer) for block in end)
            self._flow.connect((self._transmitter, layer), *self._resampling(), *ends)
        self._flow.run_until(tick, drain=False)

    def _resampling(self) -> list[Any]:
        if self._ratio == 1:
            return []
        delay = blocks.delay(np.complex64().nbytes, filter_reach(self._ratio))
        return [delay, resampler(self._ratio)]


def _device_time(usrp: Any) -> float:
    return usrp.get_time_now().get_real_secs()
