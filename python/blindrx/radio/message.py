"""What `tx` sends: a file, a stream or the test pattern, as batches of payloads."""

import itertools
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import FileIO
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..io.streams import open_input, read_some, read_within
from ..phy.cell import Carrier
from ..phy.link import Link
from .payload_format import Manifest, PayloadFormat

_READ_BYTES = 1 << 16
# A pipe that gives nothing for this long has paused, and what it gave is sent without waiting for
# a full packet. It is short against a person's patience and long against a busy writer's gaps.
_PAUSE_SECONDS = 0.01
# A synchroniser needs this many LTE subframes for its first lock.
_LOCK_SUBFRAMES = 8


class Message(ExitStack):
    """`batches` are (packets, users, bytes), or a cell's (subframes, samples).

    An empty one means that nothing is ready now.
    """

    def __init__(self, description: str, batches: Iterator[np.ndarray]) -> None:
        super().__init__()
        self.description, self.batches = description, batches


def payload_bytes(link: Link, batch: np.ndarray) -> np.ndarray:
    """As the transmitter takes them."""
    return batch[:, np.arange(link.payload_bytes) < np.array(link.user_bytes)[:, None]].ravel()


def spare_packets(link: Carrier, sent: int) -> int:
    """How many must follow `sent` packets and precede a pause, for a receiver to give out the last.

    LTE has no silence after a packet, and its synchroniser reads a little past each.
    """
    return max(1, _LOCK_SUBFRAMES - sent) if link.frame == "lte" else 0


def file_message(link: Link, path: Path, times: int, stop: threading.Event) -> Message:
    """The file `times` over, or for ever if that is 0. A pipe that is sent once is streamed."""
    payload_format = PayloadFormat(link.user_bytes)
    with ExitStack() as stack:
        if times == 1 and not path.is_file():
            pipe = stack.enter_context(open_input(path))
            message = Message("Stream", payload_format.stream_payloads(_chunks(pipe)))
        else:
            file = stack.enter_context(_rereadable(path, stop))
            if file.seek(0, os.SEEK_END) > payload_format.max_length:
                raise ValueError(
                    f"{path}: link {link.name} carries {payload_format.max_length:,} bytes at most"
                )
            manifest = Manifest.of_file(file)
            rounds = range(times) if times else itertools.count()
            batches = (
                batch for _ in rounds for batch in payload_format.file_payloads(file, manifest)
            )
            message = Message(str(manifest), batches)
        message.push(stack.pop_all())
        return message


def pattern_message(link: Link, packets: int) -> Message:
    """With 0 packets it has no end."""
    return Message(
        "Test pattern", PayloadFormat(link.user_bytes).pattern_payloads(packets or 1 << 62)
    )


def _chunks(pipe: FileIO) -> Iterator[bytes]:
    """An empty one for each pause."""
    buffer = memoryview(bytearray(_READ_BYTES))
    while (count := read_within(pipe, buffer, _PAUSE_SECONDS)) != 0:
        yield bytes(buffer[: count or 0])


@contextmanager
def _rereadable(path: Path, stop: threading.Event) -> Iterator[BinaryIO]:
    """To be repeated, what comes through a pipe must wait on disk."""
    if path.is_file():
        with path.open("rb") as file:
            yield file
        return
    with open_input(path) as pipe, tempfile.TemporaryFile() as spool:
        buffer = memoryview(bytearray(_READ_BYTES))
        while count := read_some(pipe, buffer, stop):
            spool.write(buffer[:count])
        yield spool
