"""`blindrx analyze`: its options. cli/analysis_report.py does the work."""

from pathlib import Path
from typing import Any

import click

from ..io.recording import MAX_ANTENNAS
from ..io.streams import stop_on_signals
from .console import json_option
from .radio_options import PATH, POSITIVE, format_option, tuning_options


class _Rnti(click.ParamType):
    name = "rnti"

    def convert(self, value: Any, param: Any, ctx: Any) -> int:
        try:
            rnti = int(value, 16 if value.lower().startswith("0x") else 10)
        except ValueError:
            self.fail(f"{value} is not a decimal number, nor 0x and a hexadecimal one", param, ctx)
        return click.IntRange(0, 65535).convert(rnti, param, ctx)


@click.command()
@click.argument("recordings", type=PATH, nargs=-1, required=True, metavar="RECORDING...")
@click.option("--rnti", "rntis", type=_Rnti(), multiple=True, help="Decode for this device.")
@click.option("--link", type=PATH, help="The cell file, if the cell is known.")
@json_option
@click.option("--csv", type=PATH, help="Write a row for each transmission, or - for stdout.")
@click.option("--plot", type=PATH, help="Draw the first 60 ms that have a PUSCH.")
@click.option("--save-link", type=PATH, help="Write the cell that was found, for rx --link.")
@click.option("--save-grants", type=PATH, help="Write the grants that were found, for rx --grants.")
@tuning_options
@format_option
@click.option(
    "--channels",
    type=click.IntRange(1, MAX_ANTENNAS),
    help="Antennas in a file. Default: metadata, or 1.",
)
@click.option("--rate", type=POSITIVE, help="Samples a second. Default: metadata, or else found.")
def command(recordings: tuple[Path, ...], **options: Any) -> None:
    """Say what an LTE uplink RECORDING holds, and how well it was sent.

    It finds the cell and each PUSCH, measures them, and decodes for each --rnti. It searches for no
    other RNTI. Recordings are those of `blindrx rx`. The exit status is 0 if a PUSCH was found.
    """
    with stop_on_signals() as stop:
        from .analysis_report import AnalysisReport

        AnalysisReport(recordings, options, stop).run()
