"""What `tx` and `rx` share: their options, and their line of live statistics."""

import os
import sys
import time
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from ..radio.usrp import UsrpSettings
from .console import option_group

#: The exit status after Ctrl-C, of work that had an end of its own.
INTERRUPTED = 130
PATH = click.Path(path_type=Path, readable=False)
# Beyond any time, rate or frequency. Products of two such numbers stay finite.
_LARGEST = 1e15


class Number(click.FloatRange):
    name = "number"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        number = super().convert(value, param, ctx)
        if not abs(number) <= _LARGEST:
            self.fail(f"{value} is not a number within {_LARGEST:g} of zero", param, ctx)
        return number

    def _describe_range(self) -> str:
        return "" if self.min is None else super()._describe_range()


POSITIVE = Number(0, min_open=True)

link_option = click.option(
    "--link",
    "link_name",
    default="paper",
    metavar="LINK",
    help="A preset, a link file or a cell file.",
)
format_option = click.option(
    "--format",
    "sample_format",
    metavar="FORMAT",
    help="Samples: cf32, ci16, ci8 or cu8. Default: as the metadata or the suffix say, or cf32.",
)
tuning_options = option_group(
    click.option("--start", type=Number(0), help="Seconds of the recording to skip."),
    click.option("--duration", type=POSITIVE, help="Seconds to read."),
    click.option(
        "--freq-offset", type=Number(), help="Hz by which the signal lies above the centre."
    ),
    click.option("--max-offset", type=Number(0), help="Hz to search to each side. Default: 30000."),
    click.option("--mirror", is_flag=True, help="Undo a mirrored spectrum, or swapped I and Q."),
)
usrp_options = option_group(
    click.option("--usrp", "args", metavar="ARGS", help="A UHD device, such as type=b200."),
    click.option("--freq", type=POSITIVE, help="USRP: the centre frequency in Hz."),
    click.option("--gain", type=Number(), help="USRP: the gain in dB."),
    click.option("--antenna", metavar="PORT", help="USRP: the connector, such as TX/RX or RX2."),
    click.option("--subdev", metavar="SPEC", help="USRP: the front ends, such as 'A:A A:B'."),
    click.option("--clock-source", metavar="NAME", help="USRP: internal, external or gpsdo."),
    click.option("--clock-rate", type=POSITIVE, help="USRP: the master clock in Hz."),
    click.option("--lo-offset", type=Number(), help="USRP: Hz by which to move the LO aside."),
)


def usrp_settings(options: dict[str, Any], required: tuple[str, ...]) -> UsrpSettings | None:
    """The settings among a command's options, or None without `--usrp`."""
    given = {f.name: options[f.name] for f in fields(UsrpSettings) if options[f.name] is not None}
    if "args" not in given:
        if given:
            raise click.UsageError(f"--{next(iter(given)).replace('_', '-')} needs --usrp")
        return None
    if lacking := [f"--{name}" for name in required if name not in given]:
        raise click.UsageError(f"--usrp needs an explicit {' and '.join(lacking)}")
    return UsrpSettings(**given)


class StatusLine:
    """Shows `text()` once a second: in place on a terminal, and elsewhere only if `live`."""

    def __init__(self, text: Callable[[], str], live: bool) -> None:
        self._text, self._live = text, live
        self._in_place = sys.stderr.isatty()
        self._due = time.monotonic() + 1

    def __enter__(self) -> "StatusLine":
        return self

    def __exit__(self, *_: object) -> None:
        if self._in_place:
            click.echo("\r\x1b[K", err=True, nl=False)

    def tick(self) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + 1
        if self._in_place:
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            click.echo(f"\r\x1b[K{self._text()[: width - 1]}", err=True, nl=False)
        elif self._live:
            click.echo(self._text(), err=True)
