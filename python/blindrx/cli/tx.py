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
@click.option("--packets", type=click.IntRange(1), default=1000, help="Length of the test pattern.")
@click.option(
    "--amplitude",
    type=Number(0, 1, min_open=True),
    help="RMS value on each antenna, of a full scale of 1. Default: 0.2.",
)
@click.option("--rate", type=POSITIVE, help="Resample to this many samples a second.")
@usrp_options
def command(file: Path | None, outputs: tuple[Path, ...], **options: Any) -> None:
    """Send FILE (- for stdin) as bursts, to a recording or a USRP.

    A pipe is sent as it comes, unless it is to be repeated.

    Transmit only on frequencies and at powers that you are allowed to use.
    """
    usrp = usrp_settings(options, required=("freq", "gain"))
    if (file is None) != options["test_pattern"]:
        raise click.UsageError("give either a FILE or --test-pattern")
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


def _send(
    file: Path | None,
    outputs: tuple[Path, ...],
    usrp: UsrpSettings | None,
    options: dict[str, Any],
    stop: threading.Event,
) -> None:
    from ..io.recorder import files_of, open_recorder
    from ..phy.link import Link
    from ..radio.message import file_message, pattern_message
    from ..radio.sending import Sender
    from .settings_files import settings_files

    link = Link.load(options["link_name"])
    rate = options["rate"] or link.sample_rate
    read = settings_files(options["link_name"]) + ([file] if file else [])
    refuse_overwriting([name for path in outputs for name in files_of(path)], read)
    with ExitStack() as stack:
        if file:
            message = stack.enter_context(file_message(link, file, options["repeat"], stop))
        else:
            message = pattern_message(link, options["packets"] * options["repeat"])
        sender = Sender(link, message, options["amplitude"], rate, stop)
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
