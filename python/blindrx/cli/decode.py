"""`blindrx decode`."""

from pathlib import Path
from typing import Any

import click
import numpy as np

from ..recognition.code_file import load_code
from ..recognition.framing import word_starts
from .console import json_option, print_json
from .soft_options import FILE, Files, input_options, output_options, table, tally_rows


@click.command("decode")
@input_options
@click.option("--code", "code_file", type=FILE, required=True, help="From recognize --save-code.")
@output_options
@json_option
def command(code_file: Path, as_json: bool, **options: Any) -> None:
    """Find the words of a known polar code in FILE, and decode them.

    FILE is read as by `blindrx recognize`. It may start anywhere, and have slips and gaps.
    """
    files = Files.take(options)
    files.check([], [code_file])
    framed, starts = load_code(code_file), files.word_starts()
    streams = [symbols for symbols, _ in files.layouts()]
    # A matrix holds its words along the rows or down the columns, whichever fits.
    symbols = (
        streams[0]
        if len(streams) == 1
        else max(
            streams,
            key=lambda each: sum(np.sum(words.fits) for words in framed.tracker(each).advance()),
        )
    )
    listed = None if starts is None else word_starts(starts)
    tally = files.deliver(framed, framed.batches(framed.tracker(symbols), files.list_size, listed))
    if as_json:
        print_json(tally.as_dict() | {"slips": tally.slips, "stretch": tally.stretch})
    place = " from sample {} to {}".format(*tally.stretch) if tally.stretch else ""
    lines = [
        f"{tally.words} words of {framed.code}{place}",
        *table(tally_rows(tally, symbols.size)),
    ]
    click.echo("\n".join(lines), err=as_json or files.to_pipe)
    files.require_output(tally)
    if tally.words == len(tally.failed):
        raise ValueError(f"{files.file} holds no word of the code in {code_file}")
