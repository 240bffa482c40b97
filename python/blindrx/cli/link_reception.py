"""`blindrx rx` on a link: its packets, a file that they carry, or the test pattern."""

from collections.abc import Iterator
from typing import Any

import click
import numpy as np

from ..io.annotations import Mark
from ..io.streams import Output, open_output
from ..phy import lte
from ..phy.link import Link
from ..radio import diagnosis
from ..radio.listening import LinkListener
from ..radio.packets import Packets, marks, records
from ..radio.pattern_score import PatternScore
from ..radio.payload_format import PayloadFormat
from ..radio.reassembly import FileCollector
from ..radio.resampling import rate_limits
from ..radio.transfer import Transfer
from ..radio.usrp import SilentDevice
from .console import say
from .reception import Reception


def _at_rate(link: Link, sample_rate: float) -> Link:
    """15 MHz at 15.36 Msps leaves a resampler no room, but suits a smaller FFT."""
    size = sample_rate / lte.SUBCARRIER_SPACING
    fits = link.frame == "lte" and lte.is_fft_size(size, 12 * link.settings["bandwidth_prb"])
    return (
        Link.load(link, fft_size=int(size)) if fits and sample_rate < rate_limits(link)[0] else link
    )


class LinkReception(Reception):
    link: Link

    def _make_listener(self) -> LinkListener:
        self.link = link = _at_rate(self.link, self.monitor.sample_rate)
        usrp = self.usrp
        for name in ("grants", "pcap"):
            if self.options[name]:
                raise click.UsageError(
                    f"--{name} needs a cell file as --link: an LTE link file with no mcs or tbs"
                )
        self.score = (
            PatternScore(PayloadFormat(link.user_bytes)) if self.options["test_pattern"] else None
        )
        must_save = usrp or self._given("budget", "loss")
        decoding = {"policy": "adaptive" if must_save else "cascade", "live": bool(usrp)}
        decoding |= self._given("policy", "model", "network", "budget", "loss")
        return LinkListener(link, self.antennas, self.monitor, self.tuning, self.stop, **decoding)

    def _run(self) -> None:
        if score := self.score:
            self.listener.consumers.append(lambda batch: score.add(batch.payloads, batch.delivered))
        if path := self.options["output"]:
            with (
                open_output(path) as output,
                FileCollector(PayloadFormat(self.link.user_bytes)) as files,
            ):
                transfer = self._receive_file(files, output)
            if not transfer.whole:
                raise click.ClickException(f"{output.path}: {transfer.verdict()}")
            say(f"{output.path}: {transfer.verdict()}")
        else:
            if failure := self._receive():
                raise failure
            self._report()
            self._exit_if_interrupted()
            if not self.listener.tally.delivered:
                raise click.ClickException("the input gave no packet that passes its CRC")

    def _records(self, batch: Packets) -> Iterator[dict[str, Any]]:
        return records(self.link, batch)

    def _marks(self, batch: Packets) -> tuple[np.ndarray, Iterator[Mark]]:
        return np.repeat(batch.starts, self.link.users), marks(self.link, batch)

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
        if failure := self._receive():
            if not (isinstance(failure, SilentDevice) and files.best()):
                raise failure
            say(str(failure))
        self._report()
        if not (transfer := files.best()):
            found = "holds no file from `blindrx tx`" if files.delivered else "gave no packet"
            raise click.ClickException(f"the input {found}, so {output.path} was not written")
        if files.heard > 1:
            say(f"{files.heard} different files were heard, and one is written.")
        transfer.write(output)
        return transfer

    def _summary(self) -> str:
        if not (score := self.score):
            return super()._summary()
        return (
            f"{super()._summary()}; test pattern: PER {score.per:.4f} of {score.sent:,} sent, "
            f"{score.missed:,} bursts missed, {score.wrong:,} wrong"
        )

    def _report(self) -> None:
        self._require_samples()
        tally = self.listener.tally
        if self.recording and not tally.delivered and not self.stop.is_set():
            advice = diagnosis.wrong_options(self.link, self.recording, self.tuning, self.stop)
            if not advice and self.link.frame == "lte":
                from ..radio.cell_diagnosis import wrong_settings

                rntis = [user["rnti"] for user in self.link.settings["user"]]
                advice = wrong_settings(self.link, rntis, self.recording, self.tuning)
            if advice:
                raise click.ClickException(f"{self.recording.files[0].path}: {advice}")
        say(self._summary())
        if causes := diagnosis.likely_causes(self.link, self.antennas, tally, self.monitor):
            say(causes)
        if self.score and not self.score.correct:
            raise click.ClickException("no packet of the test pattern arrived")
