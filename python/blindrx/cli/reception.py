"""One run of `blindrx rx`: opens its input and outputs, and reports on what came."""

import sys
import threading
from contextlib import ExitStack
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from ..io.annotations import Annotations, add_annotations
from ..io.recorder import files_of, open_recorder
from ..io.recording import Recording
from ..io.streams import Output, open_output, refuse_overwriting
from ..phy.link import Link
from ..radio import diagnosis
from ..radio.framing import Framing
from ..radio.listening import Listener, Tuning
from ..radio.monitor import Monitor
from ..radio.packets import Packets, annotate, json_lines
from ..radio.pattern_score import PatternScore
from ..radio.reassembly import FileCollector
from ..radio.transfer import Transfer
from ..radio.usrp import SilentDevice, UsrpSettings, open_source
from .console import say
from .radio_options import INTERRUPTED, StatusLine
from .settings_files import settings_files


class Reception:
    def __init__(
        self,
        paths: tuple[Path, ...],
        usrp: UsrpSettings | None,
        options: dict[str, Any],
        stop: threading.Event,
    ) -> None:
        self.options, self.usrp, self.stop = options, usrp, stop
        self.link = link = Link.load(options["link_name"])
        self.tuning = Tuning(**self._given(*(field.name for field in fields(Tuning))))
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
        must_save = usrp or self._given("budget", "loss")
        decoding = {"policy": "adaptive" if must_save else "cascade", "live": bool(usrp)}
        decoding |= self._given("policy", "model", "budget", "loss")
        self.listener = Listener(link, self.antennas, self.monitor, self.tuning, stop, **decoding)
        self.score = PatternScore(Framing(link.user_bytes)) if options["test_pattern"] else None

    def run(self) -> None:
        self._check_outputs()
        if self.options["as_json"]:
            self.listener.consumers.append(self._print_json)
        if score := self.score:
            self.listener.consumers.append(lambda batch: score.add(batch.payloads, batch.delivered))
        if path := self.options["output"]:
            with open_output(path) as output, FileCollector(Framing(self.link.user_bytes)) as files:
                transfer = self._receive_file(files, output)
            if not transfer.whole:
                raise click.ClickException(f"{output.path}: {transfer.verdict()}")
            say(f"{output.path}: {transfer.verdict()}")
        else:
            self._receive()
            self._report()
            if self.stop.is_set() and self.recording:
                sys.exit(INTERRUPTED)
            if not self.listener.tally.delivered:
                raise click.ClickException("the input gave no packet that passes its CRC")

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: self.options[name] for name in names if self.options[name] is not None}

    def _check_outputs(self) -> None:
        record, output = self.options["record"], self.options["output"]
        written = (files_of(record) if record else []) + ([output] if output else [])
        read = self.recording.paths if self.recording else []
        read += settings_files(self.options["link_name"], self.options["model"])
        refuse_overwriting(written, read)
        if self.options["annotate"]:
            has_metadata = self.recording and self.recording.files[0].meta_path
            if not (len(files_of(record)) == 2 if record else has_metadata):
                raise click.UsageError("--annotate needs a .sigmf-meta to read or to --record")

    def _print_json(self, packets: Packets) -> None:
        click.echo(json_lines(self.link, packets), nl=False, color=True)

    def _receive(self) -> None:
        """Runs the receiver, with the recorder and the annotations that were asked for."""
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
        if failure:
            raise failure

    @property
    def _is_live(self) -> bool:
        """Whether Ctrl-C is the usual end of the input."""
        return not self.recording or self.recording.files[0].is_pipe

    def _listen(self) -> OSError | None:
        """A live run's failure on the way is returned, not raised, so that what came is kept."""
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

        def add(packets: Packets) -> None:
            starts = self._played(packets) - self.listener.first_sample
            annotate(self.link, replace(packets, starts=starts), annotations, self._packet_length)

        if self.options["annotate"]:
            self.listener.consumers.append(add)

    def _start_annotating(self, stack: ExitStack, recording: Recording) -> dict[Path, Annotations]:
        """The marks for each metadata file, which fill as packets come."""
        marks = {
            file.meta_path: stack.enter_context(Annotations())
            for file in recording.files
            if file.meta_path
        }

        def add(packets: Packets) -> None:
            for index, file in enumerate(recording.files):
                if file.meta_path:
                    own = replace(
                        packets, starts=recording.stored_index(self._played(packets), index)
                    )
                    base = file.about["core:offset"]
                    annotate(self.link, own, marks[file.meta_path], self._packet_length, base)

        self.listener.consumers.append(add)
        return marks

    def _played(self, packets: Packets) -> np.ndarray:
        return self.recording.played_index(packets.starts) if self.recording else packets.starts

    @property
    def _packet_length(self) -> int:
        return round(self.link.packet_samples * self.monitor.sample_rate / self.link.sample_rate)

    def _receive_file(self, files: FileCollector, output: Output) -> Transfer:
        # A whole file ends the run, unless something else wants the rest of a recording.
        others = ("as_json", "record", "annotate")
        ends_early = self.usrp or not any(self.options[name] for name in others)

        def collect(packets: Packets) -> None:
            files.add(packets.payloads, packets.delivered)
            files.forward(output)
            if files.done and ends_early:
                self.listener.finish()

        self.listener.consumers.append(collect)
        try:
            self._receive()
        except SilentDevice as error:
            if not files.best():
                raise
            say(str(error))
        self._report()
        if not (transfer := files.best()):
            found = "holds no file from `blindrx tx`" if files.delivered else "gave no packet"
            raise click.ClickException(f"the input {found}, so {output.path} was not written")
        if files.heard > 1:
            say(f"{files.heard} different files were heard, and one is written.")
        transfer.write(output)
        return transfer

    def _summary(self) -> str:
        monitor = self.monitor
        text = f"{monitor.samples / monitor.sample_rate:.3f} s, {self.listener.tally}"
        if monitor.overflows:
            text += f"; {monitor.overflows} overflows lost {monitor.lost_samples:,} samples"
        if self.score:
            text += (
                f"; test pattern: PER {self.score.per:.4f} of {self.score.sent:,} sent, "
                f"{self.score.missed:,} bursts missed, {self.score.wrong:,} wrong"
            )
        if self.score or monitor.clipping.share > 1e-3:
            text += f"; clipping {monitor.clipping.share:.2%}"
        return text

    def _report(self) -> None:
        tally = self.listener.tally
        if self.recording and not self.monitor.samples and not self.stop.is_set():
            after = f" after {self.tuning.start:g} s" if self.tuning.start else ""
            raise click.ClickException(f"{self.recording.files[0].path} holds no samples{after}")
        if self.recording and not tally.delivered and not self.stop.is_set():
            advice = diagnosis.misreading(self.link, self.recording, self.tuning, self.stop)
            if advice:
                raise click.ClickException(f"{self.recording.files[0].path}: {advice}")
        say(self._summary())
        if causes := diagnosis.likely_causes(self.link, self.antennas, tally, self.monitor):
            say(causes)
        if self.score and not self.score.correct:
            raise click.ClickException("no packet of the test pattern arrived")
