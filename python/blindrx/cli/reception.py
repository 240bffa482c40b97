"""One run of `blindrx rx`: its input, and the outputs that links and cells have in common."""

import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
import msgspec
import numpy as np

from ..io.annotations import Annotations, Mark, add_annotations
from ..io.recorder import files_of, open_recorder
from ..io.recording import Recording
from ..io.streams import refuse_overwriting
from ..phy.cell import Carrier
from ..radio.listening import Listener, Tuning
from ..radio.monitor import Monitor
from ..radio.usrp import UsrpSettings, open_source
from .radio_options import INTERRUPTED, StatusLine
from .settings_files import settings_files


class Reception(ABC):
    def __init__(
        self,
        link: Carrier,
        paths: tuple[Path, ...],
        usrp: UsrpSettings | None,
        options: dict[str, Any],
        stop: threading.Event,
    ) -> None:
        self.options, self.usrp, self.stop = options, usrp, stop
        self.link = link
        self.tuning = Tuning.of(options)
        self.recording: Recording | None = None
        if usrp:
            self.antennas = options["channels"] or link.layers
            self.monitor = Monitor(options["rate"] or link.sample_rate, has_full_scale=True)
        else:
            overrides = options["sample_format"], options["channels"], options["rate"]
            self.recording = Recording.open(paths, link.sample_rate, link.layers, *overrides)
            self.antennas = self.recording.antennas
            is_integer = self.recording.files[0].format.is_integer
            self.monitor = Monitor(self.recording.sample_rate, has_full_scale=is_integer)
        self.listener = self._make_listener()

    def run(self) -> None:
        self._check_outputs()
        if self.options["as_json"]:
            self.listener.consumers.append(self._print_json)
        self._run()

    def _print_json(self, batch: Any) -> None:
        """With msgspec, as `json` would take as long as decoding. It writes NaN as null."""
        lines = map(msgspec.json.encode, self._records(batch))
        click.echo(
            b"".join(msgspec.json.format(line, indent=0) + b"\n" for line in lines), nl=False
        )

    @abstractmethod
    def _make_listener(self) -> Listener: ...

    @abstractmethod
    def _run(self) -> None:
        """Calls `_receive` with its own outputs open, and tells how it went."""

    @abstractmethod
    def _records(self, batch: Any) -> Iterator[dict[str, Any]]: ...

    @abstractmethod
    def _marks(self, batch: Any) -> tuple[np.ndarray, Iterator[Mark]]:
        """The annotations of a batch, and the input's sample at which each starts."""

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: self.options[name] for name in names if self.options[name] is not None}

    def _check_outputs(self) -> None:
        record, output = self.options["record"], self.options["output"] or self.options["pcap"]
        written = (files_of(record) if record else []) + ([output] if output else [])
        read = self.recording.paths if self.recording else []
        read += settings_files(self.options["link_name"], self.options["model"])
        read += [self.options["grants"]] if self.options["grants"] else []
        refuse_overwriting(written, read)
        if self.options["annotate"]:
            has_metadata = self.recording and self.recording.files[0].meta_path
            if not (len(files_of(record)) == 2 if record else has_metadata):
                raise click.UsageError("--annotate needs a .sigmf-meta to read or to --record")

    def _receive(self) -> OSError | None:
        """Runs the receiver, with the recorder and the annotations that were asked for.

        A live run's failure on the way is returned, not raised, so that what came is kept.
        """
        with ExitStack() as stack:
            marks = {}
            if self.options["record"]:
                self._start_recorder(stack)
            elif self.options["annotate"] and self.recording:
                marks = self._start_annotating(stack, self.recording)
            failure = self._listen()
            if recorder := self.monitor.recorder:
                recorder.whole = not failure and (self._is_live or not self.stop.is_set())
            if self.listener.tally.delivered and not self.stop.is_set():
                for meta_path, annotations in marks.items():
                    add_annotations(meta_path, annotations)
        return failure

    @property
    def _is_live(self) -> bool:
        """Whether Ctrl-C is the usual end of the input."""
        return not self.recording or self.recording.files[0].is_pipe

    def _listen(self) -> OSError | None:
        with StatusLine(self._summary, live=bool(self.usrp)) as status:
            try:
                if self.recording:
                    self.listener.play(self.recording, status.tick)
                elif self.usrp:
                    source = open_source(self.usrp, self.antennas, self.monitor.sample_rate)
                    self.listener.listen(source, self.usrp.args, status.tick)
            except OSError as error:
                if not (self._is_live and self.monitor.samples):
                    raise
                return error
        return None

    def _start_recorder(self, stack: ExitStack) -> None:
        annotations = stack.enter_context(Annotations())
        sample_format = self.options["sample_format"] if self.usrp else None
        about = sample_format, self.antennas, self.monitor.sample_rate, self.link.name
        recorder = stack.enter_context(open_recorder([self.options["record"]], *about))
        if self.usrp:
            recorder.captures[0]["core:frequency"] = self.usrp.freq
        recorder.annotations = annotations
        self.monitor.recorder = recorder

        def add(batch: Any) -> None:
            starts, marks = self._marks(batch)
            self._annotate(annotations, self._played(starts) - self.listener.first_sample, marks)

        if self.options["annotate"]:
            self.listener.consumers.append(add)

    def _start_annotating(self, stack: ExitStack, recording: Recording) -> dict[Path, Annotations]:
        """The marks for each metadata file, which fill as packets come."""
        marks = {
            file.meta_path: stack.enter_context(Annotations())
            for file in recording.files
            if file.meta_path
        }

        def add(batch: Any) -> None:
            for index, file in enumerate(recording.files):
                if file.meta_path:
                    starts, own = self._marks(batch)
                    stored = recording.stored_index(self._played(starts), index)
                    self._annotate(marks[file.meta_path], stored, own, file.about["core:offset"])

        self.listener.consumers.append(add)
        return marks

    def _played(self, starts: np.ndarray) -> np.ndarray:
        return self.recording.played_index(starts) if self.recording else starts

    def _annotate(
        self, annotations: Annotations, starts: np.ndarray, marks: Iterator[Mark], base: int = 0
    ) -> None:
        """The recording's first sample has the index `base`."""
        length = round(self.link.packet_samples * self.monitor.sample_rate / self.link.sample_rate)
        for start, mark in zip(starts.tolist(), marks, strict=True):
            annotations.add(base + max(0, start), length, *mark)

    def _summary(self) -> str:
        monitor = self.monitor
        text = f"{monitor.samples / monitor.sample_rate:.3f} s, {self.listener.tally}"
        if monitor.overflows:
            text += f"; {monitor.overflows} overflows lost {monitor.lost_samples:,} samples"
        if self.options["test_pattern"] or monitor.clipping.share > 1e-3:
            text += f"; clipping {monitor.clipping.share:.2%}"
        return text

    def _require_samples(self) -> None:
        if self.recording and not self.monitor.samples and not self.stop.is_set():
            after = f" after {self.tuning.start:g} s" if self.tuning.start else ""
            raise click.ClickException(f"{self.recording.files[0].path} holds no samples{after}")

    def _exit_if_interrupted(self) -> None:
        if self.stop.is_set() and self.recording:
            sys.exit(INTERRUPTED)
