"""`blindrx recognize`."""

from pathlib import Path
from typing import Any

import click
import numpy as np

from ..files import check_plot, save_figure
from ..recognition.code_file import check_export
from ..recognition.markers import LONGEST_PERIOD
from ..recognition.payloads import Tally
from ..recognition.recognize import METHODS, recognize_symbols
from ..recognition.result import Recognition
from ..recognition.symbols import Symbols
from .console import json_option, print_json, say
from .soft_options import FILE, Files, input_options, output_options, spans, table, tally_rows


def positions(text: str) -> list[int]:
    """From "0-15,40"."""
    ranges = [[int(end) for end in part.split("-", 1)] for part in text.split(",")]
    if not all(span[0] <= span[-1] < LONGEST_PERIOD for span in ranges):
        raise click.BadParameter(f"{text!r} is not a list of positions such as 0-15,40")
    return [each for span in ranges for each in range(span[0], span[-1] + 1)]


@click.command("recognize")
@input_options
@click.option("--length", type=int, help="Of the code, if known.")
@click.option("--sent-bits", type=int, help="Of a punctured, shortened or repeated word, if known.")
@click.option("--offset", type=int, help="The sample at which a word starts, if known.")
@click.option("--period", type=int, help="From frame to frame, with markers or gaps between them.")
@click.option("--sync", metavar="HEX", help="The word that comes before each frame or packet.")
@click.option("--erased", type=positions, help="Bits of each word to ignore, such as 0-15,40.")
@click.option("--order", type=click.Choice(["natural", "reversed"]), help="Of the bits, if known.")
@click.option("--crc", metavar="POLYNOMIAL", help="A name, a polynomial such as 0x11021, or none.")
@click.option("--systematic", is_flag=True, help="Assume a systematic encoder if nothing tells.")
@click.option("--min-length", type=int, default=8, help="The shortest length to search.")
@click.option("--max-length", type=int, default=4096, help="The longest, up to 32768.")
@click.option("--method", type=click.Choice(METHODS), default="search", help="Or the paper's rule.")
@click.option("--threshold", type=float, default=0.0, help="The tau of the paper's rule.")
@click.option("--guess", is_flag=True, help="Go on with the best guess even if it is in doubt.")
@output_options
@click.option("--save-code", type=FILE, help="Save code, framing and CRC for blindrx decode.")
@click.option(
    "--export",
    "exports",
    type=FILE,
    multiple=True,
    help="Save the frozen set for gr-fec (.py), AFF3CT (.pc) or MATLAB (.m).",
)
@click.option("--plot", type=FILE, help="Save a plot of the evidence: PNG, PDF or SVG.")
@json_option
def command(
    order: str | None,
    guess: bool,
    save_code: Path | None,
    exports: tuple[Path, ...],
    plot: Path | None,
    as_json: bool,
    **known: Any,
) -> None:
    """Find the polar code in FILE, and decode it.

    FILE holds soft bits of any scale (positive means 1, and 0 or NaN erased), hard bits, or BPSK or
    QPSK symbols, as .npy, .mat, SigMF, WAV, text or raw values. Use - for standard input.
    """
    files = Files.take(known)
    check_plot(plot)
    for each in exports:
        check_export(each)
    files.check([plot, save_code, *exports], [])
    known |= {"starts": files.word_starts(), "bit_reversed": order and order == "reversed"}
    found, symbols = _recognize(files.layouts(), known)

    framed, tally = found.framed if found.detected or guess else None, None
    if framed:
        tally = files.deliver(framed, found.batches(symbols, files.list_size))
        found = found.with_tally(tally, symbols.size)
    if as_json:
        print_json(found.as_dict() | {"payload": tally and tally.as_dict()})
    click.echo("\n".join(_describe(found, tally, symbols.size)), err=as_json or files.to_pipe)
    if plot:
        from ..recognition.plot import plot_evidence

        save_figure(plot, plot_evidence(found))
    for path in filter(None, [save_code, *exports]):
        if not framed:
            raise ValueError(f"{path} was not written, because there is no code to save")
        (framed.save if path == save_code else framed.export)(path)
        say(f"Saved {path}")
    files.require_output(tally)


def _recognize(
    layouts: list[tuple[Symbols, int | None]], known: dict[str, Any]
) -> tuple[Recognition, Symbols]:
    """A matrix may be a wrapped stream, or hold one word in each row or in each column.

    Streams come first, since a row may be only part of a word. Read the wrong way, a matrix is
    interleaved words, so a layout counts only if none other has more evidence.
    """
    if known["method"] == "threshold":
        return recognize_symbols(layouts[0][0], row=layouts[0][1], **known), layouts[0][0]
    tries: list[tuple[Symbols, int | None]] = [(symbols, None) for symbols, _ in layouts]
    if known["period"] is None and known["starts"] is None:
        shortest = known["sent_bits"] or known["length"] or max(8, known["min_length"])
        tries += [each for each in layouts if each[1] and shortest <= each[1] <= LONGEST_PERIOD]
    results = []
    for symbols, row in tries:
        results.append((found := recognize_symbols(symbols, row=row, **known), symbols))
        if found.detected and (
            (found.framed and found.framed.code.crc) or len(results) >= len(layouts)
        ):
            most = max(each.evidence for each, _ in results)
            if found.evidence >= 0.9 * most:
                break
        if (
            len(results) >= len(layouts)
            and max(results, key=lambda each: each[0].evidence)[0].detected
        ):
            break
    return max(results, key=lambda each: each[0].evidence / (1 if each[0].detected else 1.1))


def _describe(found: Recognition, tally: Tally | None, size: int) -> list[str]:
    if not found.best_guess:
        return [str(found)]
    frames = f"every {found.period}" if found.period else "after gaps"
    ones = found.best_guess.frozen_positions[found.frozen_values > 0]
    rows = {
        "Best guess": "" if found.detected else repr(found.best_guess).strip("<>"),
        "Words": f"{found.words} used, from sample {found.offset}, "
        + f"{found.words_per_frame} " * (found.words_per_frame > 1)
        + frames,
        "Sync word": found.sync,
        "Es/N0": "" if found.snr_db is None else f"{found.snr_db:.1f} dB",
        "Information": spans(found.info_positions),
        "Frozen to 1": spans(ones),
        "In doubt": spans(np.flatnonzero(found.position_confidence < 0.99)),
    }
    return [str(found), *table(rows | (tally_rows(tally, size) if tally else {}))]
