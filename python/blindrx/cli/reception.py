"""One run of `blindrx rx`: opens its input and outputs, and reports on what came."""

import sys
import threading
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from ..io.recorder import Annotations, files_of, open_recorder, write_metadata
from ..io.recording import Recording
from ..io.streams import open_output, refuse_overwriting
from ..phy.link import Link
from ..radio import diagnosis
from ..radio.framing import Framing
from ..radio.listening import Listener, Tuning
from ..radio.monitor import Monitor
from ..radio.packets import Packets, annotate, json_lines
from ..radio.reassembly import FileCollector, PatternScore, Transfer
from ..radio.usrp import SilentDevice, UsrpSettings, open_source
from .console import say
from .radio_options import INTERRUPTED, StatusLine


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
                transfer = self._receive_file(files, path)
                transfer.write(output)
            if not transfer.whole:
                raise click.ClickException(f"{output.path}: {transfer.verdict()}")
            say(f"{output.path}: {transfer.verdict()}")
        else:
            self._receive()
            self._report()
            if self.stop.is_set() and self.recording:
                sys.exit(INTERRUPTED)

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: self.options[name] for name in names if self.options[name] is not None}

    def _check_outputs(self) -> None:
        record, output = self.options["record"], self.options["output"]
        written = (files_of(record) if record else []) + ([output] if output else [])
        read = self.recording.paths if self.recording else []
        refuse_overwriting(written, [*read, Path(self.options["link_name"])])
        if self.options["annotate"]:
            has_metadata = self.recording and self.recording.files[0].meta_path
            if not (len(files_of(record)) == 2 if record else has_metadata):
                raise click.UsageError("--annotate needs a .sigmf-meta to read or to --record")

    def _print_json(self, packets: Packets) -> None:
        click.echo(json_lines(self.link, packets), nl=False, color=True)

    def _receive(self) -> None:
        """Runs the receiver, with the recorder and the annotations that were asked for."""
        with ExitStack() as stack:
            annotations = stack.enter_context(Annotations())
            if self.options["annotate"]:
                self._collect_annotations(annotations)
            if self.options["record"]:
                self._start_recorder(stack, annotations)
            failure = self._listen()
            if self.options["annotate"] and not self.options["record"] and not self.stop.is_set():
                self._annotate_input(annotations)
        if failure:
            raise failure

    def _listen(self) -> OSError | None:
        """A USRP that fails on the way is returned, not raised, so that what came can be kept."""
        with StatusLine(self._summary, live=bool(self.usrp)) as status:
            if self.recording:
                self.listener.play(self.recording, status.tick)
            elif self.usrp:
                source = open_source(self.usrp, self.antennas, self.monitor.sample_rate)
                try:
                    self.listener.listen(source, self.usrp.args, status.tick)
                except SilentDevice as error:
                    if not self.monitor.samples:
                        raise
                    if self.monitor.recorder:
                        self.monitor.recorder.whole = False
                    return error
        return None

    def _start_recorder(self, stack: ExitStack, annotations: Annotations) -> None:
        sample_format = self.options["sample_format"] if self.usrp else None
        about = sample_format, self.antennas, self.monitor.sample_rate, self.link.name
        recorder = stack.enter_context(open_recorder([self.options["record"]], *about))
        if self.usrp:
            recorder.captures[0]["core:frequency"] = self.usrp.freq
        recorder.annotations = annotations
        self.monitor.recorder = recorder

    def _collect_annotations(self, annotations: Annotations) -> None:
        length = round(self.link.packet_samples * self.monitor.sample_rate / self.link.sample_rate)

        def add(packets: Packets) -> None:
            if self.recording and not self.options["record"]:
                base = self.recording.files[0].metadata["global"].get("core:offset", 0)
            else:
                base = -self.listener.first_sample
            annotate(self.link, packets, annotations, length, base)

        self.listener.consumers.append(add)

    def _annotate_input(self, annotations: Annotations) -> None:
        for file in self.recording.files if self.recording else ():
            if file.meta_path:
                with open_output(file.meta_path) as output:
                    write_metadata(output.file, file.metadata, annotations)

    def _receive_file(self, files: FileCollector, path: Path) -> Transfer:
        # A whole file ends the run, unless something else wants the rest of a recording.
        others = ("as_json", "record", "annotate")
        ends_early = self.usrp or not any(self.options[name] for name in others)

        def collect(packets: Packets) -> None:
            files.add(packets.payloads, packets.delivered)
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
            raise click.ClickException(f"the input {found}, so {path} was not written")
        if len(files.transfers) > 1:
            say(f"{len(files.transfers)} different files were heard, and one is written.")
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
        if self.recording and not tally.delivered:
            advice = diagnosis.misreading(self.link, self.recording, self.tuning, self.stop)
            if advice:
                raise click.ClickException(f"{self.recording.files[0].path}: {advice}")
        say(self._summary())
        if causes := diagnosis.likely_causes(self.link, self.antennas, tally, self.monitor):
            say(causes)
        if self.score and not self.score.correct:
            raise click.ClickException("no packet of the test pattern arrived")
