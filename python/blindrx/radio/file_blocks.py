"""Blocks that read and write what `blindrx tx` and `blindrx rx` do."""

import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from gnuradio import gr

from ..files import StrPath
from ..io.recording import Recording
from ..io.streams import open_output
from ..phy.cell import Carrier
from ..phy.link import Link, Status
from ..python_block import Ports, Sink, is_new_run, keep_alive
from .flow import ChunkSource, complain
from .message import Message, file_message, pattern_message, payload_bytes
from .payload_format import PayloadFormat
from .reassembly import FileCollector
from .resampling import Resampling
from .transfer import Transfer


class recording_source(gr.hier_block2):
    """A recording as `blindrx rx` reads it, one output for each antenna, at the link's rate.

    `format` and `sample_rate` overrule its metadata. `freq_offset` is the signal's, in Hz, and
    `mirror` undoes a swap of I and Q. Each run plays it from the start.
    """

    def __init__(
        self,
        link: Carrier,
        path: StrPath,
        antennas: int = 2,
        format: str = "",
        sample_rate: float = 0,
        freq_offset: float = 0,
        mirror: bool = False,
    ) -> None:
        paths = [Path(path)]
        recording = Recording.open(paths, link.sample_rate, antennas, format, None, sample_rate)
        if recording.antennas != antennas:
            raise ValueError(f"{path} has {recording.antennas} antennas, not {antennas}")
        resampling = Resampling(link, recording.sample_rate, freq_offset, mirror)
        super().__init__(
            "recording_source",
            gr.io_signature(0, 0, 0),
            gr.io_signature(antennas, antennas, gr.sizeof_gr_complex),
        )
        source = ChunkSource(
            lambda: resampling.padded(recording.chunks(), antennas),
            np.complex64,
            antennas,
            complain,
        )
        keep_alive(source)
        for antenna in range(antennas):
            self.connect((source, antenna), *resampling.blocks(), (self, antenna))


class file_packet_source(ChunkSource):
    """A file as payload bytes, with sequence numbers, length and hash, `repeat` times.

    A `repeat` of 0 never ends. With no `path` it sends the test pattern, 1,000 packets a time.
    Each run sends it anew.
    """

    def __init__(self, link: Link, path: StrPath = "", repeat: int = 1) -> None:
        if repeat < 0:
            raise ValueError(f"repeat must not be negative, not {repeat}")

        def message() -> Message:
            if path:
                return file_message(link, Path(path), repeat, threading.Event())
            return pattern_message(link, 1000 * repeat)

        # The first run's is opened now, so that a bad path raises here.
        opened = [message()]

        def chunks() -> Iterator[list[np.ndarray]]:
            with opened.pop() if opened else message() as sent:
                yield from ([payload_bytes(link, batch)] for batch in sent.batches)

        super().__init__(chunks, np.uint8, 1, complain)
        keep_alive(self)


class file_packet_sink(Sink):
    """Reports in. Writes the file that they carry, as soon as its length and hash prove it whole.

    If the flowgraph stops before that, what arrived is kept as NAME.partial, and a further run goes
    on filling its holes. A run after a whole file collects a new one. `whole` and the message on
    stderr tell how it went.
    """

    def __init__(self, link: Link, path: StrPath) -> None:
        if not Path(path).name or not Path(path).parent.is_dir():
            raise ValueError(f"path {str(path)!r} does not name a file in a folder that exists")
        super().__init__("file_packet_sink", link.report_size)
        self.whole = self._has_failed = False
        self._link, self._path = link, Path(path)
        self._files = FileCollector(PayloadFormat(link.user_bytes))
        self._is_saved = True
        self._partial: Path | None = None
        self._partial_of: Transfer | None = None

    def started(self) -> None:
        self._has_failed = False
        if is_new_run(self) and self.whole:
            self.whole, self._files = False, FileCollector(PayloadFormat(self._link.user_bytes))

    def take_items(self, ports: Ports) -> None:
        if self.whole or self._has_failed:
            return
        reports = self._link.reports(ports[0])
        try:
            self._files.add(reports["payload"], reports["status"] == Status.DELIVERED)
            self._is_saved = False
            if self._files.done:
                self._save()
        except OSError as error:
            complain(error)
            self._has_failed = True

    def stopped(self) -> None:
        """Also called when the flowgraph is locked, so nothing is forgotten here."""
        try:
            if not self._is_saved:
                self._save()
        except OSError as error:
            complain(error)

    def _save(self) -> None:
        self._is_saved = True
        if not (transfer := self._files.best()):
            return
        with open_output(self._path) as output:
            transfer.write(output)
        # What this block set aside before is all in the new file.
        if self._partial and transfer is self._partial_of:
            if transfer.whole:
                self._partial.unlink(missing_ok=True)
            else:
                output.path = output.path.replace(self._partial)
        self._partial = output.path if output.path != self._path else None
        self._partial_of, self.whole = transfer, transfer.whole
        print(f"{output.path}: {transfer.verdict()}", file=sys.stderr)
        if self.whole:
            self._files.close()
