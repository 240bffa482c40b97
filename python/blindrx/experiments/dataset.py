"""Packets labelled by the cascade, in a file that `numpy.load` opens. docs/training.md lists it."""

from __future__ import annotations

import hashlib
import json
import re
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from .. import __version__
from ..blindrx_python import kernels
from ..files import StrPath, atomic
from ..phy.front_end import FrontEnd
from ..phy.link import Link
from ..routing.model import BRANCHES
from ..schema import between, read
from .traffic import Packets, Traffic
from .workers import Workers

FORMAT_VERSION = 1
INPUTS = ("pilot", "blind", "raw")

# Each array beside the inputs: its type, its shape for one packet, and its range if it has one.
_LABELS: dict[str, tuple[Any, tuple[int, ...], int | None, int | None]] = {
    "passes": (np.uint8, (), 1, BRANCHES),
    "decoded": (np.float32, (BRANCHES,), 0, 1),
    "traces": (np.float32, tuple(kernels.trace_shape), None, None),
    "realisation": (np.int64, (), -(2**62), 2**62),
    "snr_db": (np.float32, (), None, None),
    "isnr_db": (np.float32, (), None, None),
}
# What NumPy raises for a file that is cut short, altered or of another kind.
_DAMAGED = (
    *(ValueError, LookupError, TypeError, EOFError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError, SyntaxError),
)
# The names of chunks, and of their drafts.
_CHUNK_NAME = re.compile(r"\.?[0-9a-f]{16}-\d+(\.\d+\.part)?\.npz")

Arrays = dict[str, NDArray[Any]]


def joined(parts: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def rows_of(arrays: Arrays, rows: Any) -> Arrays:
    return {name: values[rows] for name, values in arrays.items()}


def decoded_shares(traces: NDArray[np.float32], passes: NDArray[Any]) -> NDArray[np.float32]:
    """(packets, 9): the share of the users that each R_k delivers, from the cascade's passes."""
    last_made = np.minimum(np.arange(BRANCHES), passes[:, None].astype(int) - 1)
    return 1 - np.take_along_axis(traces[..., 0], last_made, 1)


class Labeller:
    """One run of the cascade tells what every R_k would do. Each thread needs its own."""

    def __init__(self, link: Link, antennas: int, inputs: Iterable[str]) -> None:
        self._front = FrontEnd(link, antennas)
        layout = self._front.layout
        self._scheduler = kernels.link_receiver(layout, kernels.policy("cascade"), 4)
        self._inputs = {name: kernels.router_input(layout, name) for name in inputs}

    def label(self, packets: Packets) -> Arrays:
        """Without the packets that are silent or not finite."""
        batches = self._front.batches(packets.iq, packets.numbers.astype(np.uint64))
        arrays = joined([self._batch(packets.iq[part], items) for part, items in batches])
        count = len(packets.iq)
        arrays["realisation"] = packets.realisation.astype(np.int64)
        arrays["snr_db"] = np.full(count, packets.snr_db, np.float32)
        arrays["isnr_db"] = np.full(count, packets.isnr_db, np.float32)
        return arrays if arrays["passes"].all() else rows_of(arrays, arrays["passes"] > 0)

    def _batch(self, iq: NDArray[Any], items: NDArray[np.float32]) -> Arrays:
        traces = np.zeros((len(items), *kernels.trace_shape), np.float32)
        reports = self._scheduler.receive(items, self._front.link.report_dtype, traces=traces)
        passes = reports["passes"][:, 0].copy()
        decoded = decoded_shares(traces, passes)
        return {"decoded": decoded, "passes": passes, "traces": traces} | {
            name: kernel.extract(iq if kernel.reads_samples else items)
            for name, kernel in self._inputs.items()
        }


def simulate_chunk(traffic: Traffic, inputs: Sequence[str], end: int, first: int) -> Arrays:
    """Shuffled, so that the SNRs come mixed."""
    labeller = Labeller(traffic.scenario.link, traffic.scenario.antennas, inputs)
    runs = traffic.runs(first, min(traffic.chunk_packets, end - first))
    arrays = joined([labeller.label(run) for run in runs])
    return rows_of(arrays, np.random.default_rng(first).permutation(len(arrays["passes"])))


class _Note(msgspec.Struct):
    antennas: Annotated[int, between(1, kernels.max_antennas)]


class _Archive(Mapping[str, NDArray[Any]]):
    """The arrays of an .npz file, which is open only while one is read."""

    def __init__(self, path: StrPath) -> None:
        self._path = Path(path).absolute()
        with zipfile.ZipFile(path) as archive:
            self._names = [name.removesuffix(".npy") for name in archive.namelist()]

    def __getitem__(self, name: str) -> NDArray[Any]:
        with np.load(self._path) as arrays:
            return arrays[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class DataSet:
    """`note` says how it was made. The arrays of a file are read when first asked for."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]], note: dict[str, Any]) -> None:
        self._stored = arrays
        self._read: Arrays = {}
        self.note = note
        self.link = Link(dict(note["link_settings"]), str(note["link"]))
        self.antennas = read(note, _Note).antennas

    @classmethod
    def open(cls, path: StrPath) -> DataSet:
        try:
            arrays = _Archive(path)
            note = json.loads(str(arrays["note"]))
            version = note["format"]
        except _DAMAGED as error:
            raise ValueError(f"{path} is not a whole data set from blindrx dataset") from error
        if version != FORMAT_VERSION:
            raise ValueError(f"{path} has format {version}, not {FORMAT_VERSION}")
        try:
            data = cls(arrays, note)
            if not all(len(data[name]) for name in _LABELS):
                raise ValueError("it holds no packet")
        except KeyError as error:
            raise ValueError(f"{path}: its note lacks {error}") from error
        except (ValueError, TypeError) as error:
            raise ValueError(f"{path}: {error}") from error
        return data

    @classmethod
    def simulate(
        cls, traffic: Traffic, packets: int, inputs: Sequence[str], workers: Workers
    ) -> DataSet:
        """In memory, with the same content as `write_simulated` gives."""
        firsts = range(0, packets, traffic.chunk_packets)
        chunks = workers.map(partial(simulate_chunk, traffic, inputs, packets), firsts)
        return cls(joined(list(chunks)), note_of(traffic.describe(), packets))

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._stored:
            remedy = f": make it with --input {name}" if name in INPUTS else ""
            raise ValueError(
                f"the data set has no {'input' if remedy else 'array'} {name!r}{remedy}"
            )
        if name not in self._read:
            try:
                values = self._stored[name]
            except _DAMAGED as error:
                raise ValueError(f"the data set is damaged: {error}") from error
            self._read[name] = self._checked(name, np.asarray(values))
        return self._read[name]

    def _checked(self, name: str, values: NDArray[Any]) -> NDArray[Any]:
        """In its own type, whatever an edit by hand has made of that."""
        if name in INPUTS:
            layout = kernels.packet_layout(self.link, self.antennas)
            dtype, row, least, most = (
                np.float32,
                kernels.router_input(layout, name).shape,
                None,
                None,
            )
        elif name in _LABELS:
            dtype, row, least, most = _LABELS[name]
        else:
            return values
        shape = (values.size if name == "passes" else len(self), *row)
        if values.shape != shape or values.dtype.kind not in "biuf":
            raise ValueError(
                f"the data set's {name!r} must be numbers of shape {shape}, "
                f"not {values.dtype} of shape {values.shape}"
            )
        if least is not None and not np.all((least <= values) & (values <= most)):
            raise ValueError(f"the data set's {name!r} must lie between {least} and {most}")
        if name in (*INPUTS, "traces") and not np.isfinite(values).all():
            raise ValueError(f"the data set's {name!r} has values that are not finite")
        return values.astype(dtype, copy=False)

    def __len__(self) -> int:
        return len(self["passes"])

    def subset(self, rows: Any, inputs: Iterable[str]) -> DataSet:
        names = {*self._stored} - {"note", *INPUTS} | {*inputs}
        return DataSet({name: self[name][rows] for name in names}, self.note)


def note_of(source: dict[str, Any], packets: int) -> dict[str, Any]:
    return {"format": FORMAT_VERSION, "version": __version__, **source, "packets": packets}


class ChunkFolder:
    """Beside the data set that is being made, so that memory stays flat.

    If it is `resumable` and has chunks, it outlasts a run that failed or was killed.
    """

    def __init__(self, path: StrPath, settings: Any, resumable: bool = True) -> None:
        self._resumable = resumable
        self._path = Path(path)
        self._folder = self._path.with_name(self._path.name + ".partial")
        self._folder.mkdir(exist_ok=True)
        self._prefix = hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:16]

    def __enter__(self) -> ChunkFolder:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        """Whatever else is in the folder is not ours, and stays."""
        if not (failure and self._resumable):
            for path in self._folder.iterdir():
                if _CHUNK_NAME.fullmatch(path.name):
                    path.unlink()
        if not any(self._folder.iterdir()):
            self._folder.rmdir()

    def has(self, index: int) -> bool:
        """Whether the chunk is there, and passes its checksums."""
        try:
            with zipfile.ZipFile(self.chunk(index)) as archive:
                return "passes.npy" in archive.namelist() and archive.testzip() is None
        except (OSError, *_DAMAGED):
            return False

    def chunk(self, index: int) -> Path:
        return self._folder / f"{self._prefix}-{index}.npz"

    def add(self, index: int, arrays: Arrays) -> None:
        save_arrays(self.chunk(index), arrays)

    def finish(self, indices: Sequence[int], note: dict[str, Any]) -> None:
        """Joins the chunks into the data set, one array of one chunk at a time."""
        chunks = [self.chunk(index) for index in indices]
        count = sum(len(_read(chunk, "passes")) for chunk in chunks)
        with np.load(chunks[0]) as first:
            headers = {
                name: np.lib.format.header_data_from_array_1_0(first[name]) for name in first
            }
        with atomic(self._path) as draft, zipfile.ZipFile(draft, "w") as archive:
            with archive.open("note.npy", "w") as member:
                np.save(member, json.dumps(note))
            for name, header in headers.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    whole = {"shape": (count, *header["shape"][1:]), "fortran_order": False}
                    np.lib.format.write_array_header_1_0(member, header | whole)
                    for chunk in chunks:
                        member.write(_read(chunk, name).tobytes())


def save_arrays(path: StrPath, arrays: Arrays) -> None:
    """As `numpy.savez`, which on a full disk leaves its archive open to fail again later."""
    with atomic(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values)


def _read(path: Path, name: str) -> NDArray[Any]:
    with np.load(path) as arrays:
        return arrays[name]


def write_simulated(
    path: StrPath,
    traffic: Traffic,
    packets: int,
    inputs: Sequence[str],
    workers: Workers,
    on_progress: Callable[[float], None] = lambda share: None,
) -> None:
    """A killed run with the same settings is resumed."""
    note = note_of(traffic.describe(), packets)
    firsts = range(0, packets, traffic.chunk_packets)
    with ChunkFolder(path, [note, inputs]) as folder:
        missing = [first for first in firsts if not folder.has(first)]
        chunks = workers.map(partial(simulate_chunk, traffic, inputs, packets), missing)
        for first, arrays in zip(missing, chunks, strict=True):
            folder.add(first, arrays)
            on_progress(first / packets)
        folder.finish(firsts, note)
