"""Marks packets in SigMF metadata."""

import heapq
import json
import tempfile
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

from ..files import read_json
from .streams import open_output

Annotation = dict[str, Any]
#: A label, and the fields of our own.
Mark = tuple[str, dict[str, Any]]

_EXTENSION = {"name": "blindrx", "version": "1.0.0", "optional": True}
# Marks in one place are of one packet if they agree in these.
_IDENTITY = "blindrx:user", "blindrx:rnti"


class Annotations(ExitStack):
    """Annotations in the order of their first samples. They wait on disk, to keep memory flat."""

    def __init__(self) -> None:
        super().__init__()
        self._spool = self.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115

    def add(self, first: int, count: int, label: str, fields: dict[str, Any]) -> None:
        entry = {"core:sample_start": first, "core:sample_count": count, "core:label": label}
        entry |= {f"blindrx:{name}": value for name, value in fields.items()}
        print(json.dumps(entry), file=self._spool)

    def __iter__(self) -> Iterator[Annotation]:
        self._spool.seek(0)
        return map(json.loads, self._spool)


def write_metadata(file: BinaryIO, metadata: dict[str, Any], marks: Iterable[Annotation]) -> None:
    """Writes SigMF metadata whose annotations are `marks`, which need not fit in memory."""
    head = {**metadata, "global": _with_our_extension(metadata["global"])}
    head.pop("annotations", None)
    file.write(json.dumps(head, indent=2).removesuffix("\n}").encode() + b',\n  "annotations": [')
    for index, annotation in enumerate(marks):
        file.write(f"{',' if index else ''}\n    {json.dumps(annotation)}".encode())
    file.write(b"\n  ]\n}\n")
    file.flush()


def add_annotations(meta_path: Path, marks: Iterable[Annotation]) -> None:
    """An earlier annotation stays, unless it is ours and a new mark of its packet is no worse."""
    metadata = read_json(meta_path)
    try:
        earlier = sorted(filter(None, metadata.get("annotations") or ()), key=_start)
    except TypeError as error:
        raise ValueError(f"{meta_path}: an annotation has no core:sample_start") from error
    with open_output(meta_path) as output:
        write_metadata(output.file, metadata, _merged(earlier, marks))


def _with_our_extension(about: dict[str, Any]) -> dict[str, Any]:
    listed = about.get("core:extensions") or []
    # Before SigMF 1.0, it was an object from each name to its version.
    if isinstance(listed, dict):
        return about | {"core:extensions": listed | {"blindrx": _EXTENSION["version"]}}
    if not isinstance(listed, list):
        raise ValueError(f"core:extensions must be a list, not {listed!r}")
    return about | {"core:extensions": listed if _EXTENSION in listed else [*listed, _EXTENSION]}


def _start(annotation: Any) -> float:
    start = annotation.get("core:sample_start") if isinstance(annotation, dict) else None
    if not isinstance(start, int | float):
        raise TypeError
    return start


def _merged(earlier: list[Annotation], marks: Iterable[Annotation]) -> Iterator[Annotation]:
    starts = [_start(each) for each in earlier]
    replaced, worse = set(), set()
    for number, mark in enumerate(marks):
        start, reach = _start(mark), mark["core:sample_count"] / 2
        for index in range(bisect_left(starts, start - reach), bisect_left(starts, start + reach)):
            old = earlier[index]
            if "blindrx:packet" in old and all(old.get(key) == mark.get(key) for key in _IDENTITY):
                if old.get("blindrx:status") == "delivered" != mark["blindrx:status"]:
                    worse.add(number)
                else:
                    replaced.add(index)
    return heapq.merge(
        (each for index, each in enumerate(earlier) if index not in replaced),
        (each for number, each in enumerate(marks) if number not in worse),
        key=_start,
    )
