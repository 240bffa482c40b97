"""`blindrx rx`: its options. cli/reception.py does the work."""

from pathlib import Path
from typing import Any

import click

from ..io.recording import MAX_ANTENNAS
from ..io.streams import STANDARD_STREAM, stop_on_signals
from .console import json_option
from .radio_options import (
    PATH,
    POSITIVE,
    Number,
    format_option,
    link_option,
    tuning_options,
    usrp_options,
    usrp_settings,
)


@click.command()
@click.argument("recordings", type=PATH, nargs=-1, metavar="[RECORDING]...")
@link_option
@click.option(
    "-o", "--output", type=PATH, help="Write the file that tx sent here, or - for stdout."
)
@click.option(
    "--grants", type=PATH, help="With a cell file as --link: its grants, as CSV. Default: found."
)
@click.option("--pcap", type=PATH, help="Write a cell's delivered blocks for Wireshark.")
@json_option
@click.option("--test-pattern", is_flag=True, help="Score the test pattern that tx sent.")
@click.option("--aligned", is_flag=True, help="Packets lie back to back from sample 0.")
@tuning_options
@format_option
@click.option(
    "--channels",
    type=click.IntRange(1, MAX_ANTENNAS),
    help="Antennas in a file or on the USRP. Default: as the metadata say, or the link's layers.",
)
@click.option("--rate", type=POSITIVE, help="Samples a second. Default: metadata, or the link's.")
@click.option(
    "--record", type=PATH, help="Also write the samples to NAME.sigmf-meta or a raw file."
)
@click.option(
    "--annotate", is_flag=True, help="Mark the packets in the SigMF recording, or in --record's."
)
@click.option(
    "--policy",
    help="cascade, fixed:K, branch or adaptive. Default: adaptive with --usrp, --budget or "
    "--loss, and else cascade.",
)
@click.option("--model", metavar="MODEL", help="The router: blind, pilot, paper or a file.")
@click.option("--network", metavar="MODULE:CLASS", help="Of a --model with your own network.")
@click.option("--budget", type=POSITIVE, help="Passes to spend on a packet, on average.")
@click.option("--loss", type=Number(0, 1), help="Extra PER that the adaptive policy may cause.")
@usrp_options
def command(recordings: tuple[Path, ...], **options: Any) -> None:
    """Decode a RECORDING or a USRP.

    A recording is SigMF, WAV, a File Meta Sink's, raw IQ or - for stdin. Several are one antenna
    each.

    The exit status is 0 only if a packet was delivered, and with -o only if the file's length and
    hash prove it whole. Otherwise the missing packets are listed, and what arrived is kept as
    NAME.partial.
    """
    usrp = usrp_settings(options, required=("freq",))
    if bool(recordings) == bool(usrp):
        raise click.UsageError("give either a RECORDING or --usrp")
    if usrp and (options["aligned"] or options["start"]):
        raise click.UsageError("--aligned and --start are for recordings")
    if options["output"] and options["test_pattern"]:
        raise click.UsageError("a test pattern holds no file for -o")
    if [options[name] for name in ("output", "record", "pcap")].count(STANDARD_STREAM) + options[
        "as_json"
    ] > 1:
        raise click.UsageError("only one of --json, -o, --pcap and --record can have stdout")
    with stop_on_signals() as stop:
        from ..phy.cell import Cell, load_link_or_cell
        from .cell_reception import CellReception
        from .link_reception import LinkReception

        link = load_link_or_cell(options["link_name"])
        kind = CellReception if isinstance(link, Cell) else LinkReception
        kind(link, recordings, usrp, options, stop).run()
