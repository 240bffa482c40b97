"""Soft or hard bits written as text, by a script or by a spreadsheet in any locale."""

import csv
import re
from itertools import chain
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

_PLAIN = str.maketrans("\u2212\u2013[]", "--  ", "\ufeff\u200b\x1a")
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_FAILED = re.compile(r"#[A-Z/0]+[!?]|#?n/a", re.IGNORECASE)
_CELL = re.compile(r"""[^\s,;|"']+""")
_SHORTEST_WORD = 8

Rows = list[list[str]]


def parse_text(text: str, column: str | None = None, decimal: str | None = None) -> NDArray[Any]:
    """One column, one row or a string of bits gives a stream, and a wider table a matrix.

    Titles, comments, empty rows, and columns that label or count, are left out.
    """
    numbered = [
        (number, line)
        for number, line in enumerate(normalize("NFKC", text).translate(_PLAIN).splitlines(), 1)
        if (cell := _CELL.search(line)) and (cell[0][0] not in "#%" or _FAILED.fullmatch(cell[0]))
    ]
    first = next((at for at, (_, line) in enumerate(numbered) if _is_data(line)), None)
    if first is None:
        raise ValueError("it has no line of numbers")
    header = numbered[first - 1][1] if first else ""
    numbers, lines = zip(*numbered[first:], strict=True)
    body = "\n".join(lines)
    if len(lines[0].split()[0]) >= _SHORTEST_WORD and re.fullmatch(r"[01\s]+", body):
        return np.frombuffer("".join(body.split()).encode(), np.uint8) - ord("0")

    separator = _separator(body, header, decimal)
    rows = _split(lines, separator)
    comma = decimal == "," or (decimal is None and "." not in body)
    names = _split((header,), separator)[0]
    widths = set(map(len, rows))
    if column is None and len(widths) > 1 and len(rows[0]) >= _SHORTEST_WORD:
        return _values(rows, numbers, comma)
    width = max(widths)
    if column not in (None, "all"):
        at = _column_index(column, names, width)
        return _values([row[at : at + 1] or [""] for row in rows], numbers, comma)
    if len(widths) > 1:
        odd = next(at for at, row in enumerate(rows) if len(row) != len(rows[0]))
        raise ValueError(
            f"line {numbers[odd]} has {len(rows[odd])} values, and line {numbers[0]} has "
            f"{len(rows[0])}"
        )
    used = [at for at in range(width) if any(_is_data(row[at]) for row in rows)]
    rows = (
        [[row[at] for at in used] for row in rows]
        if 0 < len(used) < width and len(rows) > 1
        else rows
    )
    if not rows[0][0] and width > _SHORTEST_WORD:  # The corner above a column of row numbers.
        rows, numbers = rows[1:], numbers[1:]
    table = _without_counters(_values(rows, numbers, comma).reshape(len(rows), -1))
    if column is None and len(table) > 1 and 1 < table.shape[1] < _SHORTEST_WORD:
        choices = ", ".join(filter(None, names)) if len(names) == width else f"1 to {width}"
        raise ValueError(f"it has several columns: --select one ({choices}) or all")
    return table.squeeze() if table.size > 1 else table.ravel()


def _is_data(line: str) -> bool:
    """Titles and headers have more words than numbers."""
    cells = _CELL.findall(line[:1000])
    numeric = [bool(_NUMBER.fullmatch(cell) or _FAILED.fullmatch(cell)) for cell in cells]
    return 2 * sum(numeric) + any(numeric[:1]) > len(cells)


def _separator(body: str, header: str, decimal: str | None) -> str | None:
    """None stands for white space."""
    for separator in ";|\t":
        if separator in body:
            return separator
    if "," not in body or decimal == ",":
        return None
    if decimal or "." in body or '"' in body or re.search(r",[-+ ]|,\d*,|,$", body, re.MULTILINE):
        return ","
    # What is left is "12,5": one number or two. Only the first part is ever negative.
    if "," in header or "-" in body or re.search(r",0\d", body):
        return "," if "," in header and not re.search(r"-0,|,0\d", body) else None
    raise ValueError(
        "its commas may be decimal marks or separators: give --decimal comma or --decimal point"
    )


def _split(lines: tuple[str, ...], separator: str | None) -> Rows:
    if separator is None:
        return [line.replace('"', " ").split() for line in lines]
    try:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(f"it is not a table: {error}") from error
    for row in rows:
        while row and not row[-1].strip():
            row.pop()
    return rows


def _column_index(column: str | None, names: list[str], width: int) -> int:
    known = [name.strip().casefold() for name in names]
    if column and column.casefold() in known:
        return known.index(column.casefold())
    if column and column.isdecimal() and 1 <= int(column) <= width:
        return int(column) - 1
    raise ValueError(f"it has no column {column!r}: give a name from its header, or 1 to {width}")


def _values(rows: Rows, numbers: tuple[int, ...], comma: bool) -> NDArray[np.float64]:
    def number(cell: str) -> float:
        return float(cell.replace(",", ".") if comma else cell)

    try:
        return np.fromiter(map(number if comma else float, chain.from_iterable(rows)), float)
    except ValueError:
        for line, row in zip(numbers, rows, strict=False):
            for cell in row:
                try:
                    number(cell)
                except ValueError:
                    what = (
                        f"{cell[:30]!r} is not a number" if cell.strip() else "a value is missing"
                    )
                    raise ValueError(f"line {line}: {what}; 0 marks an unknown bit") from None
        raise


def _without_counters(table: NDArray[np.float64]) -> NDArray[np.float64]:
    """Drops a first row that numbers the columns, and columns of row numbers or times."""
    if table.shape[1] >= _SHORTEST_WORD and len(table) > 1 and (np.diff(table[0]) == 1).all():
        table = table[1:]
    rising = (np.diff(table, axis=0) > 0).all(axis=0)
    return table[:, ~rising] if len(table) >= 12 and not rising.all() else table
