"""Files of soft or hard bits."""

import io
import json
import shutil
import sys
import tarfile
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .lazy_values import Lazy
from .soft_text import parse_hex, parse_text

_REAL_TYPES = {"f32": "<f4", "f64": "<f8", "i8": "i1", "i16": "<i2", "u8": "u1"}
_RAW_TYPES = _REAL_TYPES | {f"c{name}": dtype for name, dtype in _REAL_TYPES.items()}
_RAW_TYPES |= {"bits": "u1", "packed": "u1"}
FORMATS = ("npy", "mat", "sigmf", "wav", "text", "hex", *_RAW_TYPES)
_SUFFIXES = {name: name for name in FORMATS}
_SUFFIXES |= {"npz": "npy", "sigmf-meta": "sigmf", "sigmf-data": "sigmf", "uint8": "u8"}
_SUFFIXES |= {"float32": "f32", "float64": "f64", "int8": "i8", "s8": "i8", "int16": "i16"}
_SUFFIXES |= {"cs8": "ci8", "cs16": "ci16", "sc16": "ci16"}
_SUFFIXES |= dict.fromkeys(("fc32", "cfile", "complex64"), "cf32")
_SUFFIXES |= dict.fromkeys(("txt", "csv", "tsv"), "text")
_STANDARD_INPUT = Path("-")
# Bytes that show what a file holds.
_HEAD = 1 << 18


def format_of(path: Path) -> str | None:
    return _SUFFIXES.get(path.suffix[1:].lower())


def read_soft(
    path: Path,
    files: ExitStack,
    form: str | None = None,
    select: str | None = None,
    decimal: str | None = None,
    lsb_first: bool = False,
    pairs: bool = False,
) -> Lazy:
    """A stream or a matrix, which can be read until `files` is closed. `select` names a variable,
    or a column of text. With `pairs`, raw real values are the I and Q of symbols."""
    form = form or format_of(path)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise ValueError("save the spreadsheet as CSV first")
    if path != _STANDARD_INPUT and path.is_file() and not path.stat().st_size:
        raise ValueError("the file is empty")
    if lsb_first and form not in ("packed", "hex"):
        raise ValueError("--lsb-first is for --format packed or hex")
    if form in ("npy", "mat"):
        return _read_arrays(path, files, form, select)
    if form == "sigmf":
        return _read_sigmf(path)
    file = _seekable(path, files)
    head = file.read(_HEAD)
    form = form or _form_of(head)
    if form == "wav":
        return _read_wav(file, files)
    if form in ("text", "hex"):
        file.seek(0)
        scratch = files.enter_context(TemporaryFile())  # noqa: SIM115
        with io.TextIOWrapper(file, json.detect_encoding(head), "replace") as text:
            if form == "hex":
                return parse_hex(text, scratch, lsb_first)
            return parse_text(text, scratch, select, decimal)
    values = _checked_raw(Lazy.mapped(file, _RAW_TYPES[form]), form)
    if form == "packed":
        return values.as_bits(lsb_first)
    return values.as_pairs() if form[0] == "c" or (pairs and form in _REAL_TYPES) else values


def _seekable(path: Path, files: ExitStack) -> IO[bytes]:
    file = sys.stdin.buffer if path == _STANDARD_INPUT else files.enter_context(path.open("rb"))
    if path != _STANDARD_INPUT and path.is_file():
        return file
    copy = files.enter_context(TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(file, copy)
    copy.seek(0)
    return copy


def _read_arrays(path: Path, files: ExitStack, form: str, select: str | None) -> Lazy:
    if form == "mat":
        arrays = _read_mat(path)
    else:
        with _reading(path, "a NumPy file of numbers"):
            loaded = np.load(path, "r", allow_pickle=False)
            arrays = {} if isinstance(loaded, np.ndarray) else dict(files.enter_context(loaded))
        if isinstance(loaded, np.ndarray):
            return Lazy.of(lambda: np.load(path, "r"))
    chosen = _choose(arrays, select)
    return Lazy.of(lambda: chosen)


def _read_wav(file: IO[bytes], files: ExitStack) -> Lazy:
    """One channel is real, and two are I and Q."""
    import soundfile

    file.seek(0)
    try:
        sound = files.enter_context(soundfile.SoundFile(file))
    except RuntimeError as error:
        raise ValueError(f"it is not a WAV file: {str(error).rpartition(': ')[2]}") from error
    if sound.channels > 2:
        raise ValueError(f"it has {sound.channels} channels, and recognition takes one, or I and Q")
    dtype = np.dtype(np.float32 if sound.channels == 1 else np.complex64)

    def read(stretch: slice) -> NDArray[Any]:
        sound.seek(stretch.start)
        return sound.read(max(0, stretch.stop - stretch.start), "float32").ravel().view(dtype)

    return Lazy(sound.frames, dtype, read)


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
    return usable[select]


def _read_mat(path: Path) -> dict[str, Any]:
    from scipy.io.matlab import MatReadError, loadmat

    try:
        with _reading(path, "a MATLAB file", MatReadError):
            variables = loadmat(path, appendmat=False)
    except NotImplementedError as error:
        raise ValueError("MATLAB's v7.3 format is not read: save with -v7") from error
    return {name: each for name, each in variables.items() if not name.startswith("__")}


def _read_sigmf(path: Path) -> Lazy:
    from sigmf import sigmffile
    from sigmf.error import SigMFError

    with _reading(path, "a SigMF recording", SigMFError, tarfile.TarError, AttributeError):
        # The library would leave metadata open that it cannot parse.
        if (metadata := path.with_suffix(".sigmf-meta")).is_file():
            json.loads(metadata.read_bytes())
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            recording = sigmffile.fromfile(str(path), autoscale=False)
            first = np.asarray(recording.read_samples(0, min(len(recording), _HEAD)))
        datatype = recording.get_global_field("core:datatype")
    if first.ndim > 1:
        raise ValueError(f"it has {first.shape[1]} channels, and recognition takes one")
    middle: complex = 0
    if datatype[1] == "u" and np.abs(first).max(initial=0) > 1:
        middle = 2.0 ** (int(datatype[2:].partition("_")[0]) - 1) - 0.5
        middle *= 1 + 1j if first.dtype.kind == "c" else 1

    def read(stretch: slice) -> NDArray[Any]:
        count = stretch.stop - stretch.start
        return recording.read_samples(stretch.start, count) - middle if count > 0 else first[:0]

    return Lazy(len(recording), (first[:1] - middle).dtype, read)


def _form_of(head: bytes) -> str:
    """Of a file whose name says nothing. GNU Radio's file sink writes f32, or one bit a byte."""
    values = np.frombuffer(head, np.uint8)
    if head.startswith(b"RIFF"):
        return "wav"
    # A float's last byte is above 1, so only silence leaves the question open.
    if values.max(initial=0) == 1:
        return "bits"
    printable = (values >= 32) & (values < 127) | np.isin(values, (9, 10, 13))
    return "text" if values.size and printable[:4096].mean() > 0.98 else "f32"


def _checked_raw(values: Lazy, form: str) -> Lazy:
    head = values[:_HEAD]
    if form == "bits" and head.max() > 1:
        raise ValueError("it has bytes other than 0 and 1: try --format packed, i8 or u8")
    if head.dtype.kind == "f":
        exponents = np.frexp(head[np.isfinite(head) & (head != 0)])[1]
        if exponents.size and np.mean(np.abs(exponents - np.median(exponents)) > 24) > 0.1:
            raise ValueError(
                f"it does not look like {head.dtype.name}: name its format with --format"
            )
    return values
