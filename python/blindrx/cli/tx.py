"""`blindrx tx`"""

import sys
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from ..io.streams import STANDARD_STREAM, refuse_overwriting, stop_on_signals
from ..radio.usrp import UsrpSettings
from .console import say
from .radio_options import (
    INTERRUPTED,
    PATH,
    POSITIVE,
    Number,
    StatusLine,
    format_option,
    link_option,
    usrp_options,
    usrp_settings,
)

# The share of clipped values from which `rx` reports them too.
_HARMFUL_CLIPPING = 1e-3


@click.command()
@click.argument("file", type=PATH, required=False)
@link_option
@click.option(
    "-o",
    "--output",
    "outputs",
    type=PATH,
    multiple=True,
    help="NAME.sigmf-meta, a raw file, or - for stdout. Repeat it for one file an antenna.",
)
@format_option
@click.option(
    "--repeat",
    type=click.IntRange(0),
    default=1,
    is_flag=False,
    flag_value=0,
    metavar="[N]",
    help="Send it N times in all. With 0 or no number, until Ctrl-C.",
)
@click.option("--test-pattern", is_flag=True, help="Send known packets in place of a file.")
@click.option(
    "--packets",
    type=click.IntRange(1),
    default=1000,
    help="Length of the test pattern, or a random scheduler's subframes.",
)
@click.option(
    "--grants",
    type=PATH,
    help="With a cell file as --link: its grants, as CSV. Default: random ones.",
)
@click.option("--save-grants", type=PATH, help="Write a cell's grants here, for rx.")
@click.option(
    "--seed", type=click.IntRange(0), default=0, help="Of a cell's contents, and its random grants."
)
@click.option(
    "--amplitude",
    type=Number(0, 1, min_open=True),
    help="RMS value on each antenna, of a full scale of 1. Default: 0.2.",
)
@click.option("--rate", type=POSITIVE, help="Resample to this many samples a second.")
@usrp_options
def command(file: Path | None, outputs: tuple[Path, ...], **options: Any) -> None:
    """Send FILE (- for stdin) as bursts, to a recording or a USRP.

    A pipe is sent as it comes, unless it is to be repeated. With a cell file as --link there is no
    FILE: its devices send seeded random contents.

    Transmit only on frequencies and at powers that you are allowed to use.
    """
    usrp = usrp_settings(options, required=("freq", "gain"))
    if bool(outputs) == bool(usrp):
        raise click.UsageError("give either -o or --usrp")
    if options["repeat"] == 0 and not all(map(_is_pipe, outputs)):
        raise click.UsageError("a recording needs a number after --repeat")
    with stop_on_signals() as stop:
        _send(file, outputs, usrp, options, stop)
    if stop.is_set() and options["repeat"]:
        sys.exit(INTERRUPTED)


def _is_pipe(path: Path) -> bool:
    return path == STANDARD_STREAM or (path.exists() and not path.is_file())


def _link_message(
    link: Any, file: Path | None, options: dict[str, Any], stop: threading.Event
) -> Any:
    from ..radio.message import file_message, pattern_message

    if options["grants"] or options["save_grants"]:
        raise click.UsageError(
            "grants need a cell file as --link: an LTE link file with no mcs or tbs"
        )
    if (file is None) != options["test_pattern"]:
        raise click.UsageError("give either a FILE or --test-pattern")
    if file:
        return file_message(link, file, options["repeat"], stop)
    return pattern_message(link, options["packets"] * options["repeat"])


def _cell_message(cell: Any, file: Path | None, options: dict[str, Any]) -> Any:
    from ..phy.grant_table import GrantTable
    from ..radio.cell_sending import cell_subframes
    from ..radio.message import Message

    if file or options["repeat"] != 1:
        raise click.UsageError(
            "a cell sends random contents under its grants, once: give no FILE and no --repeat"
        )
    if options["grants"]:
        grants = GrantTable.load(cell, options["grants"])
    else:
        grants = GrantTable.random(cell, options["packets"], options["seed"])
    if options["save_grants"]:
        grants.save(options["save_grants"])
    return Message(f"{len(grants):,} grants", cell_subframes(grants, options["seed"]))


def _send(
    file: Path | None,
    outputs: tuple[Path, ...],
    usrp: UsrpSettings | None,
    options: dict[str, Any],
    stop: threading.Event,
) -> None:
    from ..blindrx_python import kernels
    from ..io.recorder import files_of, open_recorder
    from ..phy.cell import Cell, load_link_or_cell
    from ..radio.sending import Sender
    from .settings_files import settings_files

    link = load_link_or_cell(options["link_name"])
    rate = options["rate"] or link.sample_rate
    read = settings_files(options["link_name"]) + [
        path for path in (file, options["grants"]) if path
    ]
    written = [name for path in outputs for name in files_of(path)]
    refuse_overwriting(written + [options["save_grants"]] * bool(options["save_grants"]), read)
    with ExitStack() as stack:
        if isinstance(link, Cell):
            link = link.at_rate(rate)
            message = _cell_message(link, file, options)
        else:
            message = stack.enter_context(_link_message(link, file, options, stop))
        sender = Sender(
            link, message, options["amplitude"] or kernels.default_amplitude, rate, stop
        )
        status = stack.enter_context(StatusLine(sender.summary, live=bool(usrp)))
        has_warned = False

        def tick() -> None:
            nonlocal has_warned
            if sender.clipping.share > _HARMFUL_CLIPPING and not has_warned:
                has_warned = True
                say(f"Warning: {sender.clipping.share:.2%} of the values clip: lower --amplitude.")
            status.tick()

        if usrp:
            sender.to_usrp(usrp, tick)
        else:
            about = options["sample_format"], link.layers, rate, link.name
            sender.to_recorder(stack.enter_context(open_recorder(outputs, *about)), tick)
        tick()
    say(f"{'Interrupted. ' if stop.is_set() else ''}{message.description}: {sender.summary()}")
    if sender.faults and options["repeat"]:
        raise click.ClickException("the USRP did not send every burst; try again with --repeat")
