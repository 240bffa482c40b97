"""Sends a file or a test pattern through the transmitter, to a recorder or a USRP."""

import itertools
import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..blindrx_python import kernels
from ..io.recorder import Recorder
from ..io.streams import open_input, read_some
from ..phy.link import Link
from .burst_timer import LENGTH_TAG, EventCounter, burst_timer
from .flow import Flow
from .framing import Framing, Manifest
from .transmitter import transmitter
from .usrp import UsrpSettings, Watchdog, open_sink

# After the last burst, for the device's reports to come back. gr-uhd polls for them every 0.2 s.
_LINGER_SECONDS = 0.25


class Message(ExitStack):
    """Payload bytes, as the transmitter takes them. `packets` is 0 if there is no end to them."""

    def __init__(
        self, link: Link, description: str, payloads: Iterator[np.ndarray], packets: int
    ) -> None:
        super().__init__()
        used = np.arange(link.payload_bytes) < np.array(link.user_bytes)[:, None]
        self.chunks = ([batch[:, used].ravel()] for batch in payloads)
        self.description, self.packets = description, packets


def file_message(link: Link, path: Path, times: int, stop: threading.Event) -> Message:
    """The file `times` over, or for ever if that is 0. It is closed with the message."""
    framing = Framing(link.user_bytes)
    with ExitStack() as stack:
        file = stack.enter_context(_rereadable(path, stop))
        if (length := file.seek(0, os.SEEK_END)) > framing.max_length:
            raise ValueError(
                f"{path}: link {link.name} carries {framing.max_length:,} bytes at most"
            )
        manifest = Manifest.of_file(file)
        rounds = range(times) if times else itertools.count()
        payloads = (batch for _ in rounds for batch in framing.file_payloads(file, manifest))
        message = Message(link, str(manifest), payloads, times * framing.file_packets(length))
        message.push(stack.pop_all())
        return message


def pattern_message(link: Link, packets: int) -> Message:
    payloads = Framing(link.user_bytes).pattern_payloads(packets or 1 << 62)
    return Message(link, "Test pattern", payloads, packets)


@contextmanager
def _rereadable(path: Path, stop: threading.Event) -> Iterator[BinaryIO]:
    """The hash goes first, so what comes through a pipe must wait on disk."""
    if path.is_file():
        with path.open("rb") as file:
            yield file
        return
    with open_input(path) as pipe, tempfile.TemporaryFile() as spool:
        buffer = memoryview(bytearray(1 << 16))
        while count := read_some(pipe, buffer, stop):
            spool.write(buffer[:count])
        yield spool


class Sender:
    def __init__(
        self, link: Link, message: Message, amplitude: float | None, stop: threading.Event
    ) -> None:
        self.faults: dict[str, int] = {}
        self._link, self._message = link, message
        self._flow = Flow(stop)
        self._transmitter = transmitter(link, amplitude or kernels.default_amplitude)
        self._burst = kernels.burst_length(link)
        self._sent = 0

    def summary(self) -> str:
        seconds = self._sent * self._burst / self._link.sample_rate
        faults = "".join(f", {count} x {name}" for name, count in self.faults.items())
        return f"{self._sent:,} packets, {seconds:.3f} s of signal{faults}"

    def to_recorder(self, recorder: Recorder, tick: Callable[[], None]) -> None:
        def write(*layers: np.ndarray) -> None:
            recorder.write(layers)
            self._sent = recorder.samples // self._burst

        self._run(
            tick, self._message.chunks, self._flow.sink(write, [np.complex64] * self._link.layers)
        )
        recorder.whole = self._sent == self._message.packets

    def to_usrp(self, settings: UsrpSettings, tick: Callable[[], None]) -> None:
        usrp = open_sink(settings, self._link.layers, self._link.sample_rate, LENGTH_TAG)
        timer = self._flow.keep(burst_timer(self._link, lambda: _device_time(usrp)))
        events = self._flow.keep(EventCounter())
        self._flow.msg_connect(usrp, "async_msgs", events, "events")
        watchdog = Watchdog(f"USRP {settings.args!r} has taken no samples")

        def is_all_on_air() -> bool:
            queued = timer.packets == self._message.packets
            taken = usrp.nitems_read(0) == timer.packets * self._burst
            return queued and taken and _device_time(usrp) > timer.end_time + _LINGER_SECONDS

        def bytes_and_patience() -> Iterator[list[np.ndarray]]:
            """The flowgraph would otherwise end while bursts still wait in the device."""
            yield from self._message.chunks
            while not self._flow.stopping.wait(0.02) and not is_all_on_air():
                pass

        def watch() -> None:
            self._sent, self.faults = usrp.nitems_read(0) // self._burst, events.faults()
            watchdog.check(self._sent)
            tick()

        try:
            self._run(watch, bytes_and_patience(), timer, usrp)
        finally:
            # The sink goes on publishing, and aborts the process if its subscriber is gone.
            self._flow.msg_disconnect(usrp, "async_msgs", events, "events")
        self.faults = events.faults()

    def _run(self, tick: Callable[[], None], chunks: Iterator[list[np.ndarray]], *end: Any) -> None:
        self._flow.connect(self._flow.source(chunks, np.uint8), self._transmitter)
        self._flow.connect_all(self._link.layers, self._transmitter, *end)
        self._flow.run_until(tick, drain=False)


def _device_time(usrp: Any) -> float:
    return usrp.get_time_now().get_real_secs()
