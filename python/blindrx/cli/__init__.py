"""The `blindrx` command. Each subcommand is the `command` of the module with its name."""

import errno
from importlib import import_module
from typing import Any

import click

from .. import __version__

# The summaries stand here so that `--help` imports no subcommand.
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


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f".{cmd_name}", __name__).command if cmd_name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        """Bad input is a ValueError and a bad file or device an OSError: both become one line."""
        try:
            return super().invoke(ctx)
        except (ValueError, MemoryError) as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise
            cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            raise click.ClickException(cause) from error


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__)
def blindrx() -> None:
    """A routed iterative SC-FDMA receiver, and blind recognition of polar codes."""


def main() -> None:
    blindrx(prog_name="blindrx")
