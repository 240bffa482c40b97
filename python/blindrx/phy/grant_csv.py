"""Grant tables as CSV, the way scripts and spreadsheets write them."""

import csv
import re
from array import array
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from .grant_rules import BLANK, COLUMNS
from .lte import BITS_PER_SYMBOL

_WORDS = {"": BLANK, "true": 1, "false": 0, "yes": 1, "no": 0, **BITS_PER_SYMBOL}
_WORDS |= {"qam16": 4, "qam64": 6}
# Digits, with a spreadsheet's decimals of zero or its separator of thousands. In 4.000 it could be
# either.
_NUMBER = re.compile(r"(\d{1,6})(?:[.,]00?)?|(\d{1,3})[.,'](?!000)(\d{3})")


@lru_cache(maxsize=1 << 14)
def _whole(text: str) -> int:
    word = "".join(text.lower().split())
    if match := _NUMBER.fullmatch(word):
        return int("".join(match.groups("")))
    if re.fullmatch("0x[0-9a-f]{1,6}", word):
        return int(word, 16)
    if re.fullmatch(r"\d(\.\d+)?e\+?0?[0-5]", word) and float(word).is_integer():
        return int(float(word))
    return _WORDS[word.replace("-qam", "qam")]


def _key(title: str) -> str:
    return re.sub(r"[\s_-]+", "_", title.strip().lower())


def _records(file: TextIO) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """The header's keys, and the rows after it with their line numbers. Titles may precede it."""
    for number, line in enumerate(file, 1):
        delimiter = max(",;\t|", key=line.count)
        header = [
            _key(title)
            for title in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        ]
        if len(COLUMNS.keys() & header) > 1:
            reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
            return header, (
                (number + reader.line_num, row) for row in reader if "".join(row).strip()
            )
    raise ValueError("no line names the columns, as tti,rnti,prb_start,prb_count,mcs does in UTF-8")


def _check_header(header: list[str]) -> None:
    for name in header:
        if name in COLUMNS and header.count(name) > 1:
            raise ValueError(f"the column {name} stands twice")
        close = get_close_matches(name, COLUMNS.keys() - set(header), 1, 0.85)
        if name not in COLUMNS and close:
            raise ValueError(f"unknown column {name!r}; did you mean {close[0]}?")


def _rntis(texts: Mapping[str, int], known: Collection[int]) -> list[int]:
    """Each distinct text's RNTI. Without 0x, they are hexadecimal if only that fits the cell."""

    def decimal(text: str, row: int) -> int:
        try:
            return _whole(text)
        except KeyError:
            raise ValueError(f"row {row}: rnti must be a number, not {text!r}") from None

    if all(re.fullmatch(r"\s*[0-9a-fA-F]{1,4}\s*", text) for text in texts):
        in_hex = [int(text, 16) for text in texts]
        if not all(text.strip().isdigit() for text in texts):
            return in_hex
        if set(in_hex) <= set(known) and not {int(text) for text in texts} <= set(known):
            return in_hex
    return [decimal(*each) for each in texts.items()]


def read(path: Path, rntis: Collection[int]) -> tuple[dict[str, NDArray[Any]], NDArray[Any]]:
    """The known columns, and each row's line in the file."""
    # Only numbers are read, so a column of notes may be in any encoding.
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        header, rows = _records(file)
        _check_header(header)
        columns = {name: array("i") for name in header if name in COLUMNS}
        first_rows: dict[str, int] = {}
        lines = array("i")
        width = max(map(header.index, columns)) + 1
        fields = [(header.index(name), name, values.append) for name, values in columns.items()]
        for line, row in rows:
            if "".join(row[len(header) :]).strip():
                raise ValueError(f"row {line} has more values than the header has columns")
            row.extend([""] * (width - len(row)))
            lines.append(line)
            try:
                for index, name, append in fields:
                    text = row[index]
                    append(first_rows.setdefault(text, line) if name == "rnti" else _whole(text))
            except KeyError:
                wanted = (
                    "qpsk, 16qam or 64qam" if name == "modulation" else "a whole number from 0 up"
                )
                raise ValueError(f"row {line}: {name} must be {wanted}, not {text!r}") from None
    arrays = {name: np.asarray(values) for name, values in columns.items()}
    if "rnti" in arrays:
        spelling = np.searchsorted(list(first_rows.values()), arrays["rnti"])
        arrays["rnti"] = np.array(_rntis(first_rows, rntis), int)[spelling]
    return arrays, np.asarray(lines)


def write(file: TextIO, columns: Mapping[str, NDArray[Any]]) -> None:
    names = {BLANK: "", **{bits: name for name, bits in BITS_PER_SYMBOL.items()}}
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(columns)
    for row in zip(*columns.values(), strict=True):
        writer.writerow(
            names[value] if name == "modulation" or value == BLANK else value
            for name, value in zip(columns, row, strict=True)
        )
