"""Files and pipes that Ctrl-C can interrupt, and outputs that never displace a better one."""

import itertools
import os
import select
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import FileIO
from pathlib import Path
from typing import Any, BinaryIO

from ..files import atomic

STANDARD_STREAM = Path("-")


@contextmanager
def stop_on_signals() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM set the event, so that work can end in order. A second one kills."""
    stop = threading.Event()

    def request_stop(number: int, _frame: Any) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    before = {each: signal.signal(each, request_stop) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def open_input(path: Path) -> FileIO:
    """A file, a named pipe or `-`. Opening does not wait for a pipe's writer."""
    if path == STANDARD_STREAM:
        return FileIO(sys.stdin.fileno(), closefd=False)
    return FileIO(path, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))


def read_some(file: FileIO, into: memoryview, stop: threading.Event) -> int:
    """Waits for at least one byte. Returns 0 at the end of the file, or once `stop` is set."""
    while not stop.is_set():
        if select.select([file], [], [], 0.1)[0] and (count := file.readinto(into)) is not None:
            return count
    return 0


@dataclass
class Output:
    file: BinaryIO
    path: Path
    is_file: bool = False
    whole: bool = True


class _SetAside(Exception):
    pass


@contextmanager
def open_output(path: Path) -> Iterator[Output]:
    """An atomic file, a pipe or `-`.

    One that is marked as not `whole` does not replace an earlier file. It gets a name like
    data.partial.bin, which `path` then holds.
    """
    if path == STANDARD_STREAM:
        yield Output(sys.stdout.buffer, path)
        sys.stdout.buffer.flush()
        return
    with suppress(_SetAside), atomic(path) as draft:
        with draft.open("wb") as file:
            output = Output(file, path, draft.is_file())
            yield output
        if not output.whole and path.is_file():
            names = (path.with_stem(f"{path.stem}.partial{n or ''}") for n in itertools.count())
            output.path = draft.replace(next(name for name in names if not name.exists()))
            raise _SetAside


def refuse_overwriting(outputs: list[Path], inputs: list[Path]) -> None:
    """Raises if an output would take the place of an input or of another output."""
    taken = {path.resolve() for path in inputs if path.is_file()}
    for path in outputs:
        if path.resolve() in taken:
            raise ValueError(f"{path} is already an input or an output of this command")
        if path.is_file() or not path.exists():
            taken.add(path.resolve())
