"""The `blindrx` command."""

import os
import sys
import warnings
from contextlib import suppress

import click

from .. import __version__
from .lazy_group import LazyGroup

_COMMANDS = {
    "demo": "Receive, recognise and analyse simulated signals, with nothing to configure.",
    "tx": "Send a file as bursts, to a recording or a USRP.",
    "rx": "Decode a recording or a USRP.",
    "analyze": "Find and measure what an LTE uplink recording holds.",
    "recognize": "Find the polar code in soft or hard bits.",
    "decode": "Decode soft bits with a polar code that was saved.",
    "simulate": "Measure packet error rate against SNR.",
    "dataset": "Make labelled packets to train a router on.",
    "train": "Train a router.",
    "evaluate": "Score a router against the classical rules and the oracle.",
    "bounds": "Bound the error of the threshold rule for polar recognition.",
    "reproduce": "Draw the figures of the two papers.",
    "doctor": "Check the installation and say how to mend it.",
}

blindrx = click.version_option(__version__)(
    LazyGroup(
        "blindrx",
        "",
        _COMMANDS,
        help="A routed iterative SC-FDMA receiver, and blind recognition of polar codes.",
        context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
    )
)


def _reopen_standard_streams() -> None:
    # The next file to be opened would take the number of a closed stream. What takes it here
    # points the wrong way, so that using stdin or stdout fails and stderr swallows its text.
    for stream, flags in zip(
        (sys.stdin, sys.stdout, sys.stderr), (os.O_WRONLY, os.O_RDONLY, os.O_WRONLY), strict=True
    ):
        if stream is None:
            os.set_inheritable(os.open(os.devnull, flags), True)
    sys.stdin = sys.stdin or os.fdopen(0, closefd=False)
    sys.stderr = sys.stderr or os.fdopen(2, "w", closefd=False)
    # Under PYTHONUNBUFFERED, Python's stdout loses the rest of a write that a signal cuts short.
    sys.stdout = os.fdopen(1, "w", buffering=1, errors="surrogateescape", closefd=False)


def main() -> None:
    # GNU Radio logs to stdout by default, among our samples or JSON.
    os.environ["GR_CONF_LOG_LOG_FILE"] = "stderr"
    os.environ.setdefault("GR_CONF_LOG_LOG_LEVEL", "critical")
    warnings.showwarning = lambda message, *_: click.echo(f"Warning: {message}", err=True)
    _reopen_standard_streams()
    try:
        blindrx(prog_name="blindrx")
    finally:
        # Every write is flushed, so what is left has failed and been reported. Python would try
        # it again on the way out.
        with suppress(OSError):
            sys.stdout.close()
