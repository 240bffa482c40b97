"""What commands print: JSON Lines on stdout under `--json`, and then all else on stderr."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

import click
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Write JSON Lines to stdout, and all else to stderr."
)


def option_group(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """One decorator that adds the options in this order."""
    return lambda command: reduce(lambda f, option: option(f), reversed(options), command)


def say(text: str) -> None:
    """A line for the user that is not the command's result."""
    click.echo(text, err=True)


def print_json(record: dict[str, Any]) -> None:
    click.echo(json.dumps(record, allow_nan=False))


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[str]], title: str = "", stderr: bool = False
) -> None:
    table = Table(title=title or None, box=None, title_justify="left")
    for column in columns:
        table.add_column(column, justify="right" if column else "left")
    for row in rows:
        table.add_row(*row)
    console = Console(stderr=stderr, markup=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    if console.measure(table).maximum >= console.width:
        # One space between columns, so that no figure is cut short.
        table.padding, table.pad_edge = (0, 1, 0, 0), False
    console.print(table)


def print_rows(rows: Sequence[dict[str, str]], title: str, stderr: bool) -> None:
    """A table whose columns are the rows' keys."""
    print_table(list(rows[0]), [list(row.values()) for row in rows], title, stderr)


def progress() -> Progress:
    """A progress bar on stderr, shown on terminals only."""
    console = Console(stderr=True)
    return Progress(
        console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    )
