"""Saves the points of a sweep in the format that a file's suffix names."""

import csv
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..files import StrPath, atomic, check_writable, save_json

Points = Sequence[dict[str, Any]]


def columns_of(points: Points) -> dict[str, list[Any]]:
    """A table of single values, with None where a point has none. Lists take a column an entry."""
    rows = [_flat(point) for point in points]
    names = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def _flat(point: dict[str, Any]) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for name, value in point.items():
        if name == "per_interval":
            row["per_low"], row["per_high"] = value
        elif name == "errors":
            row[name] = sum(value)
        elif isinstance(value, list):
            # Users count from 0, as everywhere, and passes from 1.
            first = int(name.startswith("pass_"))
            row |= {f"{name}_{i}": each for i, each in enumerate(value, first)}
        else:
            row[name] = value
    return row


def _arrays(points: Points, record: dict[str, Any]) -> dict[str, Any]:
    arrays = {
        name: np.array([np.nan if value is None else value for value in values])
        for name, values in columns_of(points).items()
    }
    return arrays | {"record": np.array(json.dumps(record))}


def _as_text(value: Any) -> Any:
    """A spreadsheet would run a name that begins like a formula."""
    is_formula = isinstance(value, str) and value.startswith(tuple("=+-@\t\r"))
    return f"'{value}" if is_formula else value


def _save_csv(path: Path, points: Points, _: Any) -> None:
    columns = columns_of(points)
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = zip(*(map(_as_text, values) for values in columns.values()), strict=True)
        csv.writer(file, lineterminator="\n").writerows([columns, *rows])


def _save_lines(path: Path, points: Points, _: Any) -> None:
    path.write_text("".join(json.dumps(point) + "\n" for point in points), "utf-8")


def _save_json(path: Path, points: Points, record: dict[str, Any]) -> None:
    save_json(path, record | {"points": points})


def _save_npz(path: Path, points: Points, record: dict[str, Any]) -> None:
    with path.open("wb") as file:
        np.savez(file, **_arrays(points, record))


def _save_mat(path: Path, points: Points, record: dict[str, Any]) -> None:
    from scipy.io import savemat

    savemat(str(path), _arrays(points, record), appendmat=False, oned_as="column")


_WRITERS: dict[str, Callable[[Path, Points, Any], None]] = {
    ".csv": _save_csv,
    ".json": _save_json,
    ".jsonl": _save_lines,
    ".npz": _save_npz,
    ".mat": _save_mat,
}


def check_output(path: StrPath | None) -> None:
    """Fails now, not after a long run. A name with no suffix, such as a device's, gets JSON."""
    if path and (Path(path).suffix.lower() or ".json") not in _WRITERS:
        raise ValueError(f"{path}: the results' name must end in one of {', '.join(_WRITERS)}")
    check_writable(path)


def save_curves(path: StrPath, points: Points, record: dict[str, Any]) -> None:
    """`record` has the settings."""
    check_output(path)
    with atomic(path) as draft:
        _WRITERS[Path(path).suffix.lower() or ".json"](draft, points, record)
