"""`blindrx recognize`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray

from ..files import check_plot, check_writable, save_figure
from ..io.streams import refuse_overwriting
from ..recognition.payload import Payloads
from ..recognition.recognize import LONGEST_PERIOD, METHODS, recognize_polar
from ..recognition.result import FOUND, NO_CODE, POOR_FIT, Recognition
from ..recognition.soft import as_soft, checked
from ..recognition.soft_files import FORMATS, read_soft, write_bits
from .console import json_option, print_json, say

_FILE = click.Path(dir_okay=False, allow_dash=True, path_type=Path)
_CHECKED_WORDS = 1024


def positions(text: str) -> list[int]:
    """From "0-15,40"."""
    spans = [[int(end) for end in part.split("-", 1)] for part in text.split(",")]
    if not all(span[0] <= span[-1] < LONGEST_PERIOD for span in spans):
        raise click.BadParameter(f"{text!r} is not a list of positions such as 0-15,40")
    return [each for span in spans for each in range(span[0], span[-1] + 1)]


@click.command("recognize")
@click.argument("file", type=_FILE)
@click.option("--format", "form", type=click.Choice(FORMATS), help="[default: by the suffix]")
@click.option("--select", metavar="NAME", help="A variable, or a column by name or number.")
@click.option("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark of text.")
@click.option(
    "--iq", type=click.Choice(["i", "q", "both"]), help="Where complex symbols hold bits."
)
@click.option("--invert", is_flag=True, help="A positive value means 0, as in most papers.")
@click.option("--length", type=int, help="Of the code, if known.")
@click.option("--offset", type=int, help="The sample at which a word starts, if known.")
@click.option("--period", type=int, help="From word to word, with markers or gaps between them.")
@click.option("--starts", type=_FILE, help="A file of the sample at which each word starts.")
@click.option("--erased", type=positions, help="Bits of each word to ignore, such as 0-15,40.")
@click.option("--order", type=click.Choice(["natural", "reversed"]), help="Of the bits, if known.")
@click.option("--min-length", type=int, default=8, help="The shortest length to search.")
@click.option("--max-length", type=int, default=4096, help="The longest, up to 32768.")
@click.option("--method", type=click.Choice(METHODS), default="search", help="Or the paper's rule.")
@click.option("--threshold", type=float, default=0.0, help="The tau of the paper's rule.")
@click.option("-o", "--output", type=_FILE, help="Save the bits: .npy, text, or raw, one a byte.")
@click.option("--packed", is_flag=True, help="Save them raw, eight a byte, high bit first.")
@click.option("--systematic", is_flag=True, help="Assume a systematic encoder if no CRC tells.")
@click.option("--guess", is_flag=True, help="Decode with the best guess even if it is in doubt.")
@click.option("--list-size", type=click.IntRange(1, 32), default=8, help="Of the decoder.")
@click.option("--plot", type=_FILE, help="Save a plot of the evidence: PNG, PDF or SVG.")
@json_option
def command(
    file: Path,
    form: str | None,
    select: str | None,
    decimal: str | None,
    iq: str | None,
    invert: bool,
    starts: Path | None,
    order: str | None,
    output: Path | None,
    packed: bool,
    systematic: bool,
    guess: bool,
    list_size: int,
    plot: Path | None,
    as_json: bool,
    **known: Any,
) -> None:
    """Find the polar code in FILE, and decode it.

    FILE holds soft bits of any scale (positive means 1, and 0 erased) or hard bits, as .npy, .mat,
    SigMF, text or raw values. Use - for standard input.
    """
    check_writable(output)
    check_plot(plot)
    refuse_overwriting(list(filter(None, [output, plot])), list(filter(None, [file, starts])))
    if output == Path("-"):
        raise ValueError("give -o a file name, or /dev/stdout")
    try:
        values = read_soft(file, form, select, decimal and {"point": ".", "comma": ","}[decimal])
        values = checked(_real(values, iq))
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from error
    values = -as_soft(values) if invert else values
    known["starts"] = starts and _read_starts(starts)
    known["bit_reversed"] = order and order == "reversed"
    found, values = _recognize(values, known)

    payloads = None
    if found.detected or (guess and found.best_guess):
        most = None if output else _CHECKED_WORDS
        accepted = replace(found, verdict=FOUND)
        payloads = accepted.decode(values, list_size, known["starts"], systematic, most)
    if as_json:
        print_json(found.as_dict() | {"payload": payloads and payloads.as_dict()})
    to_pipe = bool(output and output.exists() and not output.is_file())
    click.echo("\n".join(_describe(found, payloads)), err=as_json or to_pipe)
    if plot:
        from ..recognition.plot import plot_evidence

        save_figure(plot, plot_evidence(found))
    if output and not payloads:
        raise ValueError(f"{output} was not written, because there is no code to decode with")
    if output and payloads:
        write_bits(output, payloads.bits, packed)
        say(f"Wrote {payloads.bits.size} bits to {output}")


def _real(values: NDArray[Any], iq: str | None) -> NDArray[Any]:
    if values.dtype.kind != "c":
        return values
    if iq is None and values.imag.any():
        raise ValueError("it is complex: give --iq i for BPSK or both for QPSK, or demodulate it")
    if iq == "both":
        return np.stack([values.real, values.imag], axis=-1).reshape(*values.shape[:-1], -1)
    return values.imag if iq == "q" else values.real


def _read_starts(path: Path) -> NDArray[np.int64]:
    try:
        starts = checked(read_soft(path, None if path.suffix else "text"))
        if (starts % 1).any():
            raise ValueError("starts must be whole numbers")
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    return starts.astype(np.int64)


def _recognize(values: NDArray[Any], known: dict[str, Any]) -> tuple[Recognition, NDArray[Any]]:
    """A matrix may be a wrapped stream, or hold one word in each row or in each column.

    Streams come first, since a row may be only part of a word. Returns the reading that was used.
    """
    if values.ndim == 1 or known["method"] == "threshold":
        return recognize_polar(values, **known), values
    readings = [values.ravel(), values.T.ravel()]
    if known["period"] is None and known["starts"] is None:
        shortest = known["length"] or max(8, known["min_length"])
        readings += [
            each for each in (values, values.T) if shortest <= each.shape[1] <= LONGEST_PERIOD
        ]
    best = None
    for reading in readings:
        if reading.ndim == 2 and best and best[0].verdict == POOR_FIT:
            break
        found = recognize_polar(reading, **known)
        if found.detected:
            return found, reading
        if best is None or (best[0].verdict == NO_CODE and found.words):
            best = found, reading
    assert best
    return best


def _describe(found: Recognition, payloads: Payloads | None) -> Iterator[str]:
    yield str(found)
    if not found.best_guess:
        return
    doubtful = np.flatnonzero(found.position_confidence < 0.99)
    ones = found.best_guess.frozen_positions[found.frozen_values > 0]
    rows = {
        "Best guess": "" if found.detected else f"({found.length}, {found.info_positions.size})",
        "Words": f"{found.words} used, from sample {found.offset}, every {found.period}",
        "Es/N0": "" if found.snr_db is None else f"{found.snr_db:.1f} dB",
        "Information": _spans(found.info_positions),
        "Frozen to 1": _spans(ones),
        "In doubt": _spans(doubtful),
        "Stray words": _spans(found.stray_words) if found.stray_words.size < 1000 else "many",
        "Payload": str(payloads or ""),
    }
    yield from (f"  {name:<12} {text}" for name, text in rows.items() if text)


def _spans(values: NDArray[Any]) -> str:
    runs = np.split(values, np.flatnonzero(np.diff(values) > 1) + 1) if values.size else []
    return ",".join(f"{run[0]}-{run[-1]}" if run.size > 1 else f"{run[0]}" for run in runs)
