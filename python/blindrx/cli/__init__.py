"""The `blindrx` command."""

import os
import warnings

import click

from .. import __version__
from .lazy_group import LazyGroup

_COMMANDS = {
    "demo": "Run both jobs on a simulated channel, with nothing to configure.",
    "tx": "Send a file as bursts, to a recording or a USRP.",
    "rx": "Decode a recording or a USRP.",
    "recognize": "Find the polar code in soft or hard bits.",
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


def main() -> None:
    # GNU Radio logs to stdout by default, among our samples or JSON.
    os.environ["GR_CONF_LOG_LOG_FILE"] = "stderr"
    os.environ.setdefault("GR_CONF_LOG_LOG_LEVEL", "critical")
    warnings.showwarning = lambda message, *_: click.echo(f"Warning: {message}", err=True)
    blindrx(prog_name="blindrx")
