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
from ..phy.link import Link, Status
from ..python_block import keep_alive
from .flow import WORK_DONE, ChunkSource
from .framing import Framing
from .reassembly import FileCollector
from .resampling import Resampling
from .sending import file_message, pattern_message


def _complain(error: Exception) -> None:
    print(f"blindrx: {error}", file=sys.stderr)


class recording_source(gr.hier_block2):
    """A SigMF or raw recording, one output for each antenna, resampled to the link's rate.

    `format` and `sample_rate` overrule its metadata. `freq_offset` is the signal's, in Hz.
    """

    def __init__(
        self,
        link: Link,
        path: StrPath,
        antennas: int = 2,
        format: str = "",
        sample_rate: float = 0,
        freq_offset: float = 0,
    ) -> None:
        paths = [Path(path)]
        recording = Recording.open(paths, link.sample_rate, antennas, format, None, sample_rate)
        if recording.antennas != antennas:
            raise ValueError(f"{path} has {recording.antennas} antennas, not {antennas}")
        resampling = Resampling(link, recording.sample_rate, freq_offset)
        super().__init__(
            "recording_source",
            gr.io_signature(0, 0, 0),
            gr.io_signature(antennas, antennas, gr.sizeof_gr_complex),
        )
        chunks = resampling.padded(recording.chunks(), antennas)
        source = ChunkSource(chunks, np.complex64, antennas, _complain)
        keep_alive(source)
        for antenna in range(antennas):
            self.connect((source, antenna), *resampling.blocks(), (self, antenna))


class file_packet_source(ChunkSource):
    """A file as payload bytes, with sequence numbers, length and hash, `repeat` times.

    A `repeat` of 0 never ends. With no `path` it sends the test pattern, 1,000 packets a time.
    """

    def __init__(self, link: Link, path: StrPath = "", repeat: int = 1) -> None:
        if repeat < 0:
            raise ValueError(f"repeat must not be negative, not {repeat}")
        if path:
            message = file_message(link, Path(path), repeat, threading.Event())
        else:
            message = pattern_message(link, 1000 * repeat)

        def chunks() -> Iterator[list[np.ndarray]]:
            with message:
                yield from message.chunks

        super().__init__(chunks(), np.uint8, 1, _complain)
        keep_alive(self)


class file_packet_sink(gr.sync_block):
    """Reports in. Writes the file that they carry, as soon as its length and hash prove it whole.

    If the flowgraph stops before that, what arrived is kept, but replaces no earlier file.
    `whole` and the message on stderr tell which it was.
    """

    def __init__(self, link: Link, path: StrPath) -> None:
        if not Path(path).name or not Path(path).parent.is_dir():
            raise ValueError(f"path {str(path)!r} does not name a file in a folder that exists")
        super().__init__("file_packet_sink", [(np.uint8, (link.report_size,))], None)
        keep_alive(self)
        self.whole = False
        self._link, self._path = link, Path(path)
        self._files: FileCollector | None = FileCollector(Framing(link.user_bytes))

    def work(self, inputs: list[np.ndarray], _outputs: list[np.ndarray]) -> int:
        if self._files is not None:
            reports = self._link.reports(inputs[0])
            try:
                self._files.add(reports["payload"], reports["status"] == Status.DELIVERED)
            except OSError as error:
                _complain(error)
                return WORK_DONE
            if self._files.done:
                self.stop()
        return len(inputs[0])

    def stop(self) -> bool:
        files, self._files = self._files, None
        try:
            if files is not None:
                self._save(files)
        except OSError as error:
            _complain(error)
        return True

    def _save(self, files: FileCollector) -> None:
        with files:
            if transfer := files.best():
                with open_output(self._path) as output:
                    transfer.write(output)
                self.whole = transfer.whole
                print(f"{output.path}: {transfer.verdict()}", file=sys.stderr)
