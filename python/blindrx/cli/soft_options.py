"""What `recognize` and `decode` share: reading soft bits, and writing payloads."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray

from ..files import check_writable
from ..io.streams import refuse_overwriting
from ..phy.polar import Bits
from ..recognition.framed_code import FramedCode
from ..recognition.lazy_values import Lazy
from ..recognition.payload_files import payload_writer
from ..recognition.payloads import Tally
from ..recognition.soft_files import FORMATS, read_soft
from ..recognition.symbols import IQ, Symbols
from ..recognition.tracker import Words
from .console import option_group, say

FILE = click.Path(dir_okay=False, allow_dash=True, path_type=Path)

input_options = option_group(
    click.argument("file", type=FILE),
    click.option("--format", "form", type=click.Choice(FORMATS), help="[default: by the suffix]"),
    click.option("--select", metavar="NAME", help="A variable, or a column by name or number."),
    click.option(
        "--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark of text."
    ),
    click.option(
        "--lsb-first", is_flag=True, help="Packed or hexadecimal bytes start at the low bit."
    ),
    click.option(
        "--iq",
        type=click.Choice(IQ),
        help="Where complex symbols hold bits.  [default: as they look]",
    ),
    click.option("--invert", is_flag=True, help="A positive value means 0, as in most papers."),
    click.option("--starts", type=FILE, help="A file of the sample at which each word starts."),
)
output_options = option_group(
    click.option(
        "-o", "--output", type=FILE, help="Save the bits: .npy, text, or raw, one a byte."
    ),
    click.option("--packed", is_flag=True, help="Save them raw, eight a byte, high bit first."),
    click.option("--keep-failed", is_flag=True, help="Save the words that failed too."),
    click.option("--list-size", type=click.IntRange(1, 32), default=8, help="Of the decoder."),
)


@dataclass(frozen=True)
class Files:
    """The values of both groups of options."""

    file: Path
    form: str | None
    select: str | None
    decimal: str | None
    lsb_first: bool
    iq: str | None
    invert: bool
    starts: Path | None
    output: Path | None
    packed: bool
    keep_failed: bool
    list_size: int

    @classmethod
    def take(cls, options: dict[str, Any]) -> "Files":
        return cls(**{name: options.pop(name) for name in cls.__annotations__})

    def check(self, outputs: list[Path | None], inputs: list[Path | None]) -> None:
        outputs, inputs = [self.output, *outputs], [self.file, self.starts, *inputs]
        check_writable(*outputs)
        refuse_overwriting(list(filter(None, outputs)), list(filter(None, inputs)))
        if Path("-") in outputs:
            raise ValueError("give each output a file name, or /dev/stdout")

    @property
    def to_pipe(self) -> bool:
        return bool(self.output and self.output.exists() and not self.output.is_file())

    def layouts(self) -> list[tuple[Symbols, int | None]]:
        """The input as a stream, and the size of its rows. A matrix is also read by columns."""
        mark = self.decimal and {"point": ".", "comma": ","}[self.decimal]
        files = click.get_current_context().with_resource(ExitStack())
        with _about(self.file):
            values = read_soft(
                self.file, files, self.form, self.select, mark, self.lsb_first, bool(self.iq)
            )
            each: list[Lazy] = list(filter(None, [values, values.by_columns]))
            streams = [Symbols(one, self.iq, self.invert) for one in each]
        return [
            (s, one.row and one.row * (1 + s.paired)) for s, one in zip(streams, each, strict=True)
        ]

    def word_starts(self) -> NDArray[np.int64] | None:
        if not self.starts:
            return None
        with _about(self.starts), ExitStack() as files:
            starts = read_soft(self.starts, files, None if self.starts.suffix else "text")[:]
            if starts.dtype.kind == "c" or not np.isfinite(starts).all() or (starts % 1).any():
                raise ValueError("starts must be whole numbers")
        return starts.astype(np.int64)

    def deliver(self, framed: FramedCode, batches: Iterable[tuple[Words, Bits]]) -> Tally:
        """Counts the words, and saves those that are good. Without any, nothing is replaced."""
        tally, written = Tally(framed.code, framed.framing), 0
        with ExitStack() as stack:
            write = None
            for words, bits in batches:
                tally.add(words)
                kept = bits if self.keep_failed else bits[words.fits]
                if self.output and len(kept):
                    write = write or stack.enter_context(
                        payload_writer(self.output, bits.shape[1], self.packed)
                    )
                    write(kept)
                    written += len(kept)
        if written:
            left_out = f", and left out {tally.words - written} that failed" * (
                written < tally.words
            )
            say(f"Wrote {written} words to {self.output}{left_out}")
        return tally

    def require_output(self, tally: Tally | None) -> None:
        if self.output and not (tally and tally.words > len(tally.failed) * (not self.keep_failed)):
            cause = "no word was decoded" if tally else "there is no code to decode with"
            raise ValueError(f"{self.output} was not written, because {cause}")


@contextmanager
def _about(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def tally_rows(tally: Tally, size: int) -> dict[str, str]:
    """What decoding found, for the table that both commands print."""
    framing, covered = tally.framing, tally.words * tally.code.sent_bits
    if framing and framing.period:
        covered = tally.words * framing.period // framing.words
    outside = size - covered >= 2 * tally.code.sent_bits
    return {
        "Slips": str(tally.slips or ""),
        "Not decoded": f"{size - covered} of {size} samples lie outside the words" * outside,
        "Stray words": spans(np.array(tally.strays)) if len(tally.strays) < 1000 else "many",
        "Payload": str(tally),
    }


def table(rows: dict[str, str]) -> list[str]:
    return [f"  {name:<12} {text}" for name, text in rows.items() if text]


def spans(values: NDArray[Any]) -> str:
    runs = np.split(values, np.flatnonzero(np.diff(values) > 1) + 1) if values.size else []
    return ",".join(f"{run[0]}-{run[-1]}" if run.size > 1 else f"{run[0]}" for run in runs)
