"""Files of soft or hard bits."""

import json
import sys
import tarfile
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..files import atomic
from ..phy.polar import Bits
from .soft_text import parse_text

_RAW_TYPES = {"f32": "<f4", "f64": "<f8", "i8": "i1", "i16": "<i2", "bits": "u1", "packed": "u1"}
FORMATS = ("npy", "mat", "sigmf", "text", *_RAW_TYPES)
_SUFFIXES = {name: name for name in FORMATS}
_SUFFIXES |= {"npz": "npy", "sigmf-meta": "sigmf", "sigmf-data": "sigmf", "u8": "bits"}
_SUFFIXES |= {"float32": "f32", "float64": "f64", "int8": "i8", "s8": "i8", "int16": "i16"}
_SUFFIXES |= dict.fromkeys(("txt", "csv", "tsv"), "text")
_STANDARD_INPUT = Path("-")


def read_soft(
    path: Path, form: str | None = None, select: str | None = None, decimal: str | None = None
) -> NDArray[Any]:
    """A stream or a matrix. `select` names a variable, or a column of text."""
    form = form or _SUFFIXES.get(path.suffix[1:].lower())
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise ValueError("save the spreadsheet as CSV first")
    if path != _STANDARD_INPUT and path.is_file() and not path.stat().st_size:
        raise ValueError("the file is empty")
    if form == "npy":
        with _reading(path, "a NumPy file of numbers"):
            loaded = np.load(path, allow_pickle=False)
            arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        return _choose(arrays, select)
    if form == "mat":
        return _choose(_read_mat(path), select)
    if form == "sigmf":
        return _read_sigmf(path)
    data = sys.stdin.buffer.read() if path == _STANDARD_INPUT else path.read_bytes()
    form = form or _form_of(data)
    if form == "text":
        return parse_text(data.decode(json.detect_encoding(data), "replace"), select, decimal)
    return _parse_raw(data, form)


def write_bits(path: Path, bits: Bits, packed: bool = False) -> None:
    """(words, bits) as .npy, as text with one word a line, or else raw with one bit a byte."""
    form = _SUFFIXES.get(path.suffix[1:].lower())
    with atomic(path) as draft, draft.open("wb") as file:
        if packed:
            file.write(np.packbits(bits).tobytes())
        elif form == "npy":
            np.save(file, bits)
        elif form == "text":
            separator = {".csv": ",", ".tsv": "\t"}.get(path.suffix.lower(), "")
            np.savetxt(file, bits, "%d", separator)
        else:
            file.write(bits.tobytes())


@contextmanager
def _reading(path: Path, kind: str, *errors: type[Exception]) -> Iterator[None]:
    """Each library has its own ways to say that a file is damaged."""
    path.stat()
    errors += ValueError, EOFError, LookupError, TypeError, zlib.error, zipfile.BadZipFile
    try:
        yield
    except errors as error:
        raise ValueError(f"it is not {kind}: {str(error).splitlines()[0]}") from error


def _choose(arrays: Mapping[str, Any], select: str | None) -> NDArray[Any]:
    usable = {
        name: each
        for name, each in arrays.items()
        if isinstance(each, np.ndarray) and (len(arrays) == 1 or each.size >= 16)
    }
    if select is None and len(usable) == 1:
        (select,) = usable
    if select not in usable:
        names = ", ".join(usable)
        raise ValueError(
            f"choose a variable with --select: {names}" if names else "it has no array"
        )
    return usable[select].squeeze() if usable[select].size > 1 else usable[select].ravel()


def _read_mat(path: Path) -> dict[str, Any]:
    from scipy.io.matlab import MatReadError, loadmat

    try:
        with _reading(path, "a MATLAB file", MatReadError):
            variables = loadmat(path, appendmat=False)
    except NotImplementedError as error:
        raise ValueError("MATLAB's v7.3 format is not read: save with -v7") from error
    return {name: each for name, each in variables.items() if not name.startswith("__")}


def _read_sigmf(path: Path) -> NDArray[Any]:
    from sigmf import sigmffile
    from sigmf.error import SigMFError

    with _reading(path, "a SigMF recording", SigMFError, tarfile.TarError, AttributeError):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            recording = sigmffile.fromfile(str(path), autoscale=False)
            values = np.asarray(recording.read_samples())
        datatype = recording.get_global_field("core:datatype")
    if values.ndim > 1:
        raise ValueError(f"it has {values.shape[1]} channels, and recognition takes one")
    if datatype[1] == "u" and np.abs(values).max(initial=0) > 1:
        middle = 2.0 ** (int(datatype[2:].partition("_")[0]) - 1) - 0.5
        values = values - middle * (1 + 1j if values.dtype.kind == "c" else 1)
    return values


def _form_of(data: bytes) -> str:
    """Of a file whose name says nothing. GNU Radio's file sink writes f32, or one bit a byte."""
    head = np.frombuffer(data[:4096], np.uint8)
    if np.frombuffer(data, np.uint8).max(initial=0) <= 1:
        return "bits"
    printable = (head >= 32) & (head < 127) | np.isin(head, (9, 10, 13))
    return "text" if printable.mean() > 0.98 else "f32"


def _parse_raw(data: bytes, form: str) -> NDArray[Any]:
    """A cut last value is left out."""
    dtype = np.dtype(_RAW_TYPES[form])
    values = np.frombuffer(data, dtype, len(data) // dtype.itemsize)
    if form == "packed":
        return np.unpackbits(values)
    if form == "bits" and values.max(initial=0) > 1:
        raise ValueError("it has bytes other than 0 and 1: try --format packed or i8")
    if dtype.kind == "f":
        head = values[:65536]
        exponents = np.frexp(head[np.isfinite(head) & (head != 0)])[1]
        if exponents.size and np.mean(np.abs(exponents - np.median(exponents)) > 24) > 0.1:
            raise ValueError(f"it does not look like {dtype.name}: name its format with --format")
    return values
