"""`blindrx rx` on a cell, with its grant table or without."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import click
import numpy as np

from ..io.annotations import Mark
from ..io.pcap import MacPcap
from ..io.streams import open_output
from ..phy.cell import Cell
from ..phy.grant_rules import TTIS
from ..phy.grant_table import GrantTable
from ..radio.cell_listening import FITS_NOWHERE, NO_PUSCH, CellListener, cell_receiver_for
from .console import say
from .reception import Reception

_DECIMALS = {"evm": 4, "freq_offset": 1, "timing_error_us": 3}
_ANNOTATED = ("tti", "rnti", "prb_start", "prb_count", "rv", "status", "passes", "snr_db")


def json_fields(transmission: Any) -> dict[str, Any]:
    """Of a `Transmission` or a `Measurement`. Figures in dB have two decimals."""
    fields = transmission._asdict()
    for name, value in fields.items():
        if isinstance(value, float):
            fields[name] = round(value, _DECIMALS.get(name, 2))
    fields["payload"] = transmission.payload and transmission.payload.hex()
    return fields


class CellReception(Reception):
    link: Cell

    def _make_listener(self) -> CellListener:
        options = self.options
        for name in ("output", "test_pattern", "aligned", "network"):
            if options[name] not in (None, False):
                raise click.UsageError(
                    f"--{name.replace('_', '-')} is for links, and {options['link_name']} is a "
                    "cell file, whose blocks go to --json or --pcap"
                )
        self.grants = options["grants"] and GrantTable.load(self.link, options["grants"])
        rntis = self.link.devices or (self.grants.rntis if self.grants else [])
        if not rntis:
            raise click.UsageError(
                f"{options['link_name']} lists no [[user]] to decode for: add one with its rnti, "
                "or give --grants. `blindrx analyze` measures without an RNTI"
            )
        self._users = {rnti: i for i, rnti in enumerate(rntis)}
        routing = self._given("model", "budget", "loss")
        if routing and not self.grants:
            raise click.UsageError(f"--{next(iter(routing))} needs --grants")
        decoding: dict[str, Any] = {}
        if self.grants and (self.usrp or self._given("budget", "loss")):
            decoding = {"policy": "adaptive", "live": bool(self.usrp)}
        decoding |= routing | self._given("policy", "max_offset")
        about = self.grants or self.link, self.monitor.sample_rate, self.antennas
        receiver = cell_receiver_for(*about, **decoding)
        return CellListener(*receiver, self.monitor, self.tuning, self.stop)

    def _run(self) -> None:
        with ExitStack() as stack:
            if self.options["pcap"]:
                output = stack.enter_context(open_output(self.options["pcap"]))
                pcap = MacPcap(output.file)

                def write(transmissions: list[Any]) -> None:
                    for each in transmissions:
                        if each.crc_ok and not each.repeat:
                            pcap.write(each, each.sample / self.monitor.sample_rate)

                self.listener.consumers.append(write)
            failure = self._receive()
            if failure and not self.listener.tally.delivered:
                raise failure
            self._report()
            if self.options["pcap"]:
                output.whole = not failure and (self._is_live or not self.stop.is_set())
        if failure:
            raise failure
        self._exit_if_interrupted()

    def _report(self) -> None:
        self._require_samples()
        tally = self.listener.tally
        if not tally.delivered and not (self.stop.is_set() and self.recording):
            raise click.ClickException(self._why_nothing_decodes())
        outside = len(self.grants) - tally.statuses.total() if self.grants else 0
        say(self._summary() + f"; {outside:,} grants lie outside the input" * (outside > 0))

    def _why_nothing_decodes(self) -> str:
        from ..radio.cell_diagnosis import wrong_settings

        rntis = list(self._users)
        if self.recording and (
            found := wrong_settings(self.link, rntis, self.recording, self.tuning)
        ):
            return f"{self.recording.files[0].path}: {found}"
        if not self.listener.tally.statuses["failed"]:
            return f"{self.options['grants']}: {FITS_NOWHERE}" if self.grants else NO_PUSCH
        given = "table's rnti, mcs, rv or control bits" if self.grants else "users' rnti"
        return (
            f"{self._summary()}. Pilots fit but no CRC holds: the signal is too weak, or the "
            f"{given}, or the cell_id, are not the sender's"
        )

    def _fields(self, transmission: Any) -> dict[str, Any]:
        return json_fields(transmission) | {"user": self._users.get(transmission.rnti)}

    def _records(self, batch: list[Any]) -> Iterator[dict[str, Any]]:
        return map(self._fields, batch)

    def _marks(self, batch: list[Any]) -> tuple[np.ndarray, Iterator[Mark]]:
        marks = (
            (
                f"{fields['packet'] % TTIS} rnti {fields['rnti']} {fields['status']}",
                {name: fields[name] for name in _ANNOTATED if fields[name] is not None},
            )
            for fields in self._records(batch)
        )
        return np.array([each.sample for each in batch]), marks
