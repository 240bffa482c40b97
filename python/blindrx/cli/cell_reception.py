"""`blindrx rx` on a cell and its grant table."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import click
import numpy as np

from ..io.annotations import Mark
from ..io.pcap import MacPcap
from ..io.streams import open_output
from ..phy.cell import Cell
from ..phy.grant_table import GrantTable
from ..radio.cell_listening import FITS_NOWHERE, CellListener
from .console import say
from .reception import Reception

_DECIMALS = {"snr_db": 2, "evm": 4, "freq_offset": 1}
_ANNOTATED = ("tti", "rnti", "prb_start", "prb_count", "rv", "status", "passes", "snr_db")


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
        if not options["grants"]:
            raise click.UsageError(
                f"no user of {options['link_name']} has an mcs or a tbs, so it needs --grants"
            )
        self.grants = GrantTable.load(self.link, options["grants"])
        self._users = {rnti: i for i, rnti in enumerate(self.link.devices or self.grants.rntis)}
        about = self.grants, self.antennas, self.monitor, self.tuning, self.stop
        decoding: dict[str, Any] = {
            "policy": "adaptive" if self._given("budget", "loss") else "cascade"
        }
        decoding |= self._given("policy", "model", "budget", "loss")
        return CellListener(*about, **decoding)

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
            if not tally.statuses["failed"]:
                raise click.ClickException(f"{self.options['grants']}: {FITS_NOWHERE}")
            raise click.ClickException(
                f"{self._summary()}. Pilots fit but no CRC holds: the signal is too weak, or the "
                "table's rnti, mcs, rv or control bits, or the cell_id, are not the sender's"
            )
        outside = len(self.grants) - tally.statuses.total()
        say(self._summary() + f"; {outside:,} grants lie outside the input" * (outside > 0))

    def _fields(self, transmission: Any) -> dict[str, Any]:
        fields = transmission._asdict()
        for name, decimals in _DECIMALS.items():
            fields[name] = fields[name] and round(fields[name], decimals)
        fields["user"] = self._users[transmission.rnti]
        fields["payload"] = transmission.payload and transmission.payload.hex()
        return fields

    def _json_lines(self, batch: list[Any]) -> str:
        return "".join(json.dumps(self._fields(each)) + "\n" for each in batch)

    def _marks(self, batch: list[Any]) -> tuple[np.ndarray, Iterator[Mark]]:
        marks = (
            (
                f"{fields['tti']} rnti {fields['rnti']} {fields['status']}",
                {name: fields[name] for name in _ANNOTATED if fields[name] is not None},
            )
            for fields in map(self._fields, batch)
        )
        return np.array([each.sample for each in batch]), marks
