"""Soft or hard bits written as text, by a script or by a spreadsheet in any locale.

The csv module finds the delimiter and splits the lines, and NumPy converts the cells. What is left
to do here is to choose the rows and columns that hold soft bits.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from .lazy_values import Lazy

_PLAIN = str.maketrans("\u2212\u2013[]", "--  ", "\ufeff\u200b\x1a")
_NUMBER = re.compile(
    r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)|#[A-Z/0]+[!?]|#?n/a", re.I
)
_CELL = re.compile(r"""[^\s,;|"']+""")
_SHORTEST_WORD = 8
# Lines that show the layout, and that are converted at a time.
_BATCH = 1024

Line = tuple[int, str]


def parse_text(
    text: Iterable[str], scratch: IO[bytes], column: str | None = None, decimal: str | None = None
) -> Lazy:
    """One column, one row or a string of bits gives a stream, and a wider table a matrix.

    Titles, comments, empty rows, and columns that label or count, are left out. An empty cell is
    an erasure. The values are kept in the empty file `scratch`.
    """
    lines, header = _content(text), ""
    for first in lines:
        if _is_data(first[1]):
            break
        header = first[1]
    else:
        raise ValueError("it has no line of numbers")
    sample = [first, *islice(lines, _BATCH)]
    if re.fullmatch(r"[01]{8}[01\s]*", first[1].strip()):
        digits = (_digits(*line, "01").encode() for line in chain(sample, lines))
        return Lazy.spooled(digits, scratch, "u1").converted(lambda each: each - ord("0"))

    table = _Table([line for _, line in sample], header, decimal)
    rows = [table.cells(line) for _, line in sample]
    if _numbers_columns(rows):
        sample, rows = sample[1:], rows[1:]
    width = len(rows[0])
    if column is None and width >= _SHORTEST_WORD and (len(rows) == 1 or len(rows[-1]) != width):
        used = None  # A stream, wrapped over the lines.
    else:
        used = _columns(rows, table.cells(header), column)
    lines = chain(sample, lines)
    batches = iter(lambda: list(islice(lines, _BATCH)), [])
    values = (table.values(batch, used, width).tobytes() for batch in batches)
    return Lazy.spooled(values, scratch, float, len(used or [0]))


def parse_hex(text: Iterable[str], scratch: IO[bytes], lsb_first: bool) -> Lazy:
    """Bytes as pairs of digits, with or without separators and 0x."""
    cleaned = ((number, re.sub(r"0x|[,;:]", " ", line.lower())) for number, line in _content(text))
    digits = (_digits(*line, "0123456789abcdef") for line in cleaned)
    if lsb_first:
        return Lazy.spooled(map(bytes.fromhex, digits), scratch, "u1").as_bits(True)
    bits = (f"{int(each, 16):0{4 * len(each)}b}".encode() for each in digits if each)
    return Lazy.spooled(bits, scratch, "u1").converted(lambda each: each - ord("0"))


class _Table:
    def __init__(self, lines: list[str], header: str, decimal: str | None) -> None:
        body = "\n".join(lines)
        try:
            self._delimiter = csv.Sniffer().sniff(lines[0][:_BATCH], ";|\t").delimiter
        except csv.Error:
            self._delimiter = "," if _commas_separate(body, header, decimal) else " "
        self._comma = decimal == "," or (decimal is None and "." not in body)

    def cells(self, line: str) -> list[str]:
        line = " ".join(line.split()) if self._delimiter == " " else line
        try:
            (cells,) = csv.reader([line], delimiter=self._delimiter, skipinitialspace=True)
        except csv.Error as error:
            raise ValueError(f"it is not a table: {error}") from error
        return [cell.strip().replace(",", ".") if self._comma else cell.strip() for cell in cells]

    def values(self, lines: list[Line], used: list[int] | None, width: int) -> NDArray[Any]:
        chosen: list[str] = []
        for number, line in lines:
            cells = self.cells(line)
            if used is None:
                cells = cells[: -1 if not cells[-1] else None]
            elif len(cells) <= used[-1] or any(cells[width:]):
                raise ValueError(
                    f"line {number} has {len(cells)} values, and the first has {width}"
                )
            chosen += [cells[at] or "nan" for at in used or range(len(cells))]
        try:
            return np.array(chosen, float)
        except ValueError as error:
            bad = str(error).partition(": ")[2]
            number = next(number for number, line in lines if bad in map(repr, self.cells(line)))
            raise ValueError(
                f"line {number}: {bad[:40]} is not a number; 0 or NaN marks an unknown bit"
            ) from None


def _content(text: Iterable[str]) -> Iterator[Line]:
    for number, raw in enumerate(text, 1):
        line = normalize("NFKC", raw).translate(_PLAIN).rstrip("\r\n")
        if (cell := _CELL.search(line)) and (cell[0][0] not in "#%" or _NUMBER.fullmatch(cell[0])):
            yield number, line


def _digits(number: int, line: str, allowed: str) -> str:
    digits = "".join(line.split())
    if others := set(digits) - set(allowed):
        raise ValueError(f"line {number}: {min(others)!r} is not one of the digits {allowed}")
    return digits


def _is_data(line: str) -> bool:
    """Titles and headers have more words than numbers."""
    numeric = [bool(_NUMBER.fullmatch(cell)) for cell in _CELL.findall(line[:_BATCH])]
    return 2 * sum(numeric) + any(numeric[:1]) > len(numeric)


def _commas_separate(body: str, header: str, decimal: str | None) -> bool:
    if "," not in body or decimal == ",":
        return False
    if decimal or "." in body or '"' in body or re.search(r",[-+ ]|,\d*,|,$|^,", body, re.M):
        return True
    # What is left is "12,5": one number or two. Only the first part is ever negative.
    if "," in header or "-" in body or re.search(r",0\d", body):
        return "," in header and not re.search(r"-0,|,0\d", body)
    raise ValueError(
        "its commas may be decimal marks or separators: give --decimal comma or --decimal point"
    )


def _counts(cells: Iterable[str], least: int) -> bool:
    """Whether these are row numbers, column numbers or times."""
    try:
        values = np.array([cell for cell in cells if cell], float)
    except ValueError:
        return False
    return len(values) >= least and bool((np.diff(values) > 0).all())


def _numbers_columns(rows: list[list[str]]) -> bool:
    return (
        len(rows) > 1
        and all(map(str.isdecimal, filter(None, rows[0])))
        and _counts(rows[0], _SHORTEST_WORD)
    )


def _columns(rows: list[list[str]], names: list[str], column: str | None) -> list[int]:
    width, known = len(rows[0]), [name.casefold() for name in names]
    if column not in (None, "all"):
        if column.casefold() in known:
            return [known.index(column.casefold())]
        if column.isdecimal() and 1 <= int(column) <= width:
            return [int(column) - 1]
        raise ValueError(
            f"it has no column {column!r}: give a name from its header, or 1 to {width}"
        )
    columns = [[row[at] for row in rows if at < len(row)] for at in range(width)]
    numeric = [at for at in range(width) if any(map(_is_data, columns[at]))]
    used = [at for at in numeric if not _counts(columns[at], 12)] or numeric
    if len(used) >= _SHORTEST_WORD:
        used = _with_empty_columns(used, [not any(each) for each in columns])
    if (
        column is None
        and len(rows) > 1
        and 1 < len(used) < _SHORTEST_WORD
        and len(set(map(len, rows))) == 1
    ):
        choices = ", ".join(filter(None, names)) if len(names) == width else f"1 to {width}"
        raise ValueError(f"it has several columns: --select one ({choices}) or all")
    return used


def _with_empty_columns(used: list[int], empty: list[bool]) -> list[int]:
    """An empty column among a word's is a bit that is always erased. Beside them it is a margin,
    unless the word needs it to have 2^n bits."""
    first, stop = used[0], used[-1] + 1
    whole = [at for at, blank in enumerate(empty) if blank or at in used]
    inner = [at for at in whole if first <= at < stop]
    return whole if len(whole).bit_count() == 1 and len(inner).bit_count() > 1 else inner
