"""One run of `blindrx analyze`, and what it prints and saves."""

import csv
import io
import json
import re
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from math import isfinite
from pathlib import Path
from typing import Any

import click

from ..analysis.analyzer import Analyzer, Measurement
from ..analysis.found_grants import FoundGrants
from ..analysis.summary import PLOTTED_SUBFRAMES, Summary
from ..files import check_plot, check_writable, save_figure
from ..io.streams import STANDARD_STREAM, open_output, refuse_overwriting
from ..phy.cell import Cell
from ..radio.cell_analysis import NO_UPLINK, analyze_recording, open_uplink
from ..radio.listening import Tuning
from .cell_reception import json_fields
from .console import print_rows, progress, say
from .radio_options import INTERRUPTED

_ARRAYS = ("evm_by_symbol", "evm_by_subcarrier", "constellation", "channel", "block_powers_db")
#: The table lists this many transmissions.
_LISTED = 20
_GRANT = {"sample": "Sample", "subframe": "Subframe", "rnti": "RNTI", "tbs": "TBS", "rv": "rv"}
_FIGURES = {
    "evm": ("EVM", ".2%"),
    "snr_db": ("SNR dB", ".1f"),
    "freq_offset": ("Offset Hz", ".0f"),
    "timing_error_us": ("Timing µs", "+.2f"),
    "leakage_dbc": ("Leakage dBc", ".1f"),
    "image_dbc": ("Image dBc", ".1f"),
    "ripple_db": ("Ripple dB", ".1f"),
    "emission_db": ("Emission dB", ".1f"),
}


def _shown(value: Any, form: str = "") -> str:
    return "-" if value is None else re.sub(r"^-(?=[0.]*$)", "", format(value, form))


def _figures(values: dict[str, Any], count: int | None = None) -> dict[str, str]:
    return {
        title: _shown(values[name], form) for name, (title, form) in list(_FIGURES.items())[:count]
    }


def device_rows(summary: Summary) -> list[dict[str, str]]:
    return [
        {"RNTI": _shown(rnti), "Sent": f"{own['transmissions']:,}", "CRC ok": f"{own['crc_ok']:,}"}
        | _figures(own)
        for rnti, own in summary.devices.items()
    ]


def describe_cell(cell: Cell) -> str:
    settings = cell.settings
    kinds = [kind for kind in ("group", "sequence") if settings[f"{kind}_hopping"]] or ["no pilot"]
    return (
        f"Cell {settings['cell_id']}: {cell.bandwidth_prb} resource blocks, {kinds[0]} hopping, "
        f"delta_ss {settings['delta_ss']}"
    )


def _row(each: Any) -> dict[str, str]:
    fields = each._asdict()
    blocks = (
        f"{start}-{start + each.prb_count - 1}"
        for start in dict.fromkeys((each.prb_start, each.prb_start_2))
    )
    outcome = "repeat" if each.repeat else "ok" if each.crc_ok else "fails" if each.tbs else "-"
    return (
        {title: _shown(fields[name]) for name, title in _GRANT.items()}
        | {"PRB": ", ".join(blocks), "Modulation": each.modulation, "CRC": outcome}
        | _figures(fields, 3)
    )


def _record(each: Any, arrays: bool) -> dict[str, Any]:
    fields = {name: value for name, value in json_fields(each).items() if name not in _ARRAYS}
    for name in _ARRAYS[: 2 * arrays]:
        values = getattr(each, name).astype(float).round(4).tolist()
        fields[name] = [value if isfinite(value) else None for value in values]
    return fields


class AnalysisReport:
    def __init__(
        self, paths: tuple[Path, ...], options: dict[str, Any], stop: threading.Event
    ) -> None:
        self._options, self._stop = options, stop
        if options["as_json"] and options["csv"] == STANDARD_STREAM:
            raise click.UsageError("only one of --json and --csv can have stdout")
        self._known = Cell.load(options["link"]) if options["link"] else None
        self._has_rntis = bool(options["rntis"] or (self._known and self._known.devices))
        if options["save_grants"] and not self._has_rntis:
            raise click.UsageError("--save-grants needs an --rnti, since a grant is a device's")
        check_plot(options["plot"])
        outputs = [
            options[name] for name in ("csv", "plot", "save_link", "save_grants") if options[name]
        ]
        check_writable(*outputs)
        self._tuning = Tuning.of(options)
        overrides = options["sample_format"], options["channels"], options["rate"]
        self._recording, self._rate_was_found = open_uplink(
            paths, self._known, self._tuning, *overrides
        )
        refuse_overwriting(outputs, self._recording.paths + [options["link"]] * bool(self._known))
        self._summary, self._grants = Summary(), FoundGrants()
        self._first: list[Any] = []
        self._on_stderr = options["as_json"] or options["csv"] == STANDARD_STREAM

    def run(self) -> None:
        recording, tuning, options = self._recording, self._tuning, self._options
        consumers: list[Callable[[list[Any]], None]] = [self._summary.add, self._keep_first]
        consumers += [self._grants.add] * bool(options["save_grants"])
        consumers += [self._print_json] * options["as_json"]
        wanted = min(
            recording.length - tuning.start * recording.sample_rate,
            (tuning.duration or 1e99) * recording.sample_rate,
        )
        with ExitStack() as stack:
            output = options["csv"] and stack.enter_context(open_output(options["csv"]))
            consumers += [lambda batch: self._write_csv(output.file, batch)] * bool(output)
            with progress() as bar:
                task = bar.add_task("Analysing", total=wanted if wanted < 1e99 else None)
                about = recording, self._known, options["rntis"], tuning, self._stop, consumers
                analyzer = analyze_recording(*about, lambda done: bar.update(task, completed=done))
            if not (self._first and analyzer.cell):
                self._fail()
            if output:
                output.whole = not self._is_cut_short
        self._report(analyzer)
        if self._is_cut_short:
            sys.exit(INTERRUPTED)

    @property
    def _is_cut_short(self) -> bool:
        return self._stop.is_set() and not self._recording.files[0].is_pipe

    def _fail(self) -> None:
        if self._is_cut_short:
            sys.exit(INTERRUPTED)
        advice = "Try without --link" if self._known else "Is its --rate right, and is it centred?"
        raise click.ClickException(
            f"{self._recording.files[0].path}: {NO_UPLINK} at "
            f"{self._recording.sample_rate / 1e6:g} Msps. {advice}"
        )

    def _keep_first(self, batch: list[Any]) -> None:
        for each in batch:
            if (
                len(self._first) < _LISTED
                or each.packet < self._first[0].packet + PLOTTED_SUBFRAMES
            ):
                self._first.append(each)

    def _print_json(self, batch: list[Any]) -> None:
        click.echo("".join(json.dumps(_record(each, True)) + "\n" for each in batch), nl=False)

    def _write_csv(self, file: Any, batch: list[Any]) -> None:
        text = io.StringIO()
        writer = csv.DictWriter(text, [name for name in Measurement._fields if name not in _ARRAYS])
        if batch[0] is self._first[0]:
            writer.writeheader()
        for each in batch:
            # A spreadsheet would take bits or hex digits for a number, and drop zeros or round it.
            marked = {
                name: "0b" + bits for name in ("ack", "ri", "cqi") if (bits := getattr(each, name))
            }
            writer.writerow(
                _record(each, False)
                | marked
                | {"payload": each.payload and "0x" + each.payload.hex()}
            )
        file.write(text.getvalue().encode())

    def _report(self, analyzer: Analyzer) -> None:
        cell, options = analyzer.cell, self._options
        assert cell
        table = self._grants.table(cell) if len(self._grants) else None
        cell = table.cell if table else cell
        click.echo(
            "\n".join([describe_cell(cell), *self._assumptions(analyzer, cell), ""]),
            err=self._on_stderr,
        )
        total = sum(each["transmissions"] for each in self._summary.devices.values())
        if not self._on_stderr:
            title = (
                f"The first {_LISTED} of {total:,} transmissions"
                if total > _LISTED
                else "Transmissions"
            )
            print_rows([_row(each) for each in self._first[:_LISTED]], title, False)
            click.echo()
        print_rows(device_rows(self._summary), "Devices", self._on_stderr)

        if options["plot"]:
            from ..analysis.plot import plot_analysis

            save_figure(options["plot"], plot_analysis(self._first, describe_cell(cell)))
        if options["save_link"]:
            cell.save(options["save_link"])
        if options["save_grants"] and not self._is_cut_short:
            (table or self._grants.table(cell)).save(options["save_grants"])
            if left := total - len(self._grants):
                say(f"{options['save_grants']} lacks {left:,} transmissions with no RNTI")

    def _assumptions(self, analyzer: Analyzer, cell: Cell) -> list[str]:
        notes = [f"The sample rate was found to be {self._recording.sample_rate / 1e6:g} Msps."]
        notes *= self._rate_was_found
        if self._known:
            return notes
        if analyzer.is_confirmed:
            notes.append("A CRC confirms the cell id.")
        else:
            reason = (
                "No block decodes for the given RNTIs"
                if self._has_rntis
                else "With no --rnti there is no CRC"
            )
            notes.append(
                f"{reason}, so the cell id is assumed: the pilots fit 30 ids, "
                "each with its own delta_ss."
            )
            notes += ["There are few pilots, and they fit other cells too."] * (
                not analyzer.is_clear
            )
        return [
            *notes,
            f"The bandwidth and a cyclic_shift of {cell.settings['cyclic_shift']} are assumed, "
            "as the likeliest that fit the allocations.",
        ]
