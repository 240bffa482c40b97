"""A group of commands that imports only the one that runs."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click


class LazyGroup(click.Group):
    """Each subcommand is the `command` of the module named `prefix` + its name.

    The `summaries` stand apart from the commands, so that `--help` imports none.
    """

    def __init__(self, name: str, prefix: str, summaries: dict[str, str], **settings: Any) -> None:
        super().__init__(name, **settings)
        self._prefix, self._summaries = prefix, summaries

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._summaries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._summaries:
            return None
        return import_module(f".{self._prefix}{cmd_name}", __package__).command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(self._summaries.items()))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _one_line_errors():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _one_line_errors():
            return super().invoke(ctx)


@contextmanager
def _one_line_errors() -> Iterator[None]:
    """Bad input is a ValueError, and a bad file or device an OSError."""
    try:
        yield
    except (ValueError, MemoryError) as error:
        raise click.ClickException(str(error)) from error
    except RecursionError as error:
        raise click.ClickException("an input file is nested too deeply") from error
    except OSError as error:
        if error.errno == errno.EPIPE:
            raise
        if error.errno == errno.EBADF:
            raise click.ClickException("stdin or stdout is closed") from error
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        raise click.ClickException(cause) from error
