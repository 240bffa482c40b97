"""Files and pipes that Ctrl-C can interrupt, and outputs that are named only when whole."""

import itertools
import os
import select
import shutil
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from io import BytesIO, FileIO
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


def read_within(file: FileIO | BytesIO, into: memoryview, seconds: float) -> int | None:
    """The number of bytes read: 0 at the end of the file, and None if none came in time."""
    if file.seekable() or select.select([file], [], [], seconds)[0]:
        return file.readinto(into)
    return None


def read_some(file: FileIO | BytesIO, into: memoryview, stop: threading.Event) -> int:
    """Waits for at least one byte. Returns 0 at the end of the file, or once `stop` is set."""
    while not stop.is_set():
        if (count := read_within(file, into, 0.1)) is not None:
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
def open_outputs(paths: Sequence[Path]) -> Iterator[list[Output]]:
    """Atomic files, pipes or `-` that belong together.

    Only whole files get their real names. If one is marked as not `whole`, all get names like
    data.partial.bin, which their `path` then holds.
    """
    with suppress(_SetAside), ExitStack() as renaming:
        outputs, drafts = [], []
        with ExitStack() as closing:
            for path in paths:
                if path == STANDARD_STREAM:
                    # A buffered writer finishes a write that a signal cuts short.
                    file = os.fdopen(sys.stdout.fileno(), "wb", closefd=False)
                    outputs.append(Output(closing.enter_context(file), path))
                    continue
                draft = renaming.enter_context(atomic(path))
                outputs.append(Output(closing.enter_context(draft.open("wb")), path, draft != path))
                drafts += [(draft, outputs[-1])] * outputs[-1].is_file
            yield outputs
        if not all(output.whole for output in outputs):
            names = _partial_names([output.path for _, output in drafts])
            for (draft, output), name in zip(drafts, names, strict=True):
                output.path = Path(shutil.move(draft, name))
            raise _SetAside


@contextmanager
def open_output(path: Path) -> Iterator[Output]:
    with open_outputs([path]) as (output,):
        yield output


def _partial_names(paths: list[Path]) -> list[Path]:
    choices = (
        [path.with_stem(f"{path.stem}.partial{number or ''}") for path in paths]
        for number in itertools.count()
    )
    return next(names for names in choices if not any(map(os.path.lexists, names)))


def refuse_overwriting(outputs: list[Path], inputs: list[Path]) -> None:
    """Raises if an output would take the place of an input or of another output."""
    taken = {path.resolve() for path in inputs if path.is_file()}
    for path in outputs:
        if path.resolve() in taken:
            raise ValueError(f"{path} is already an input or an output of this command")
        if path.is_file() or not path.exists():
            taken.add(path.resolve())
