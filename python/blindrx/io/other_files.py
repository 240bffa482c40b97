"""Recordings that are not SigMF: WAV, those of GNU Radio's File Meta Sink, and raw IQ."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .formats import SampleFormat
from .sample_file import Capture, SampleFile
from .streams import STANDARD_STREAM

# Read as raw IQ, files with these suffixes or first bytes would give no packet and no hint of why.
_CONTAINERS = (
    *(".csv", ".gz", ".h5", ".json", ".mat", ".npy", ".npz"),
    *(".tdms", ".toml", ".txt", ".xz", ".zip"),
)
_SIGNATURES = {
    b"TDSm": "a TDMS file",
    b"\x89HDF": "an HDF5 file",
    b"\x93NUMPY": "a NumPy file",
    b"MATLAB ": "a MATLAB file",
    b"BLUEEEEI": "a BLUE file",
    b"BLUEIEEE": "a BLUE file",
    b"PK\x03\x04": "a zip archive",
    b"\x1f\x8b\x08\x00": "compressed",
    b"\x1f\x8b\x08\x08": "compressed",
    b"\xfd7zXZ": "compressed",
    b"7z\xbc\xaf": "compressed",
    b"\x28\xb5\x2f\xfd": "compressed",
    b"\xd4\xc3\xb2\xa1": "a packet capture",
    b"\x0a\x0d\x0d\x0a": "a packet capture",
    b"%PDF": "a PDF file",
    b"\x89PNG": "an image",
    b"\x7fELF": "a program",
}
_WAV_SIGNATURES = b"RIFF", b"RF64", b"riff\x2e\x91\xcf\x11"
_WAV_FORMATS = {
    "PCM_U8": SampleFormat.named("cu8"),
    "PCM_16": SampleFormat.named("ci16"),
    "PCM_24": SampleFormat("ci24_le", np.dtype("<i4"), omitted=1),
    "PCM_32": SampleFormat.named("ci32"),
    "FLOAT": SampleFormat.named("cf32"),
    "DOUBLE": SampleFormat.named("cf64"),
}
# By the `type` in a File Meta Sink's header. Its "long" is as long as an int.
_META_FORMATS = {0: "ci8", 1: "ci16", 2: "ci32", 3: "ci32", 5: "cf32", 6: "cf64"}
_META_HEADER_BYTES = 149
_GQRX_NAME = re.compile(r"gqrx_\d{8}_\d{6}_\d+_(\d+)_fc")
_SNIFFED_BYTES = 4096


def describe_other(path: Path, usual_channels: int, format: SampleFormat | None) -> SampleFile:
    """By its first bytes, whatever its name. `format` is the one that the user gave."""
    raw = SampleFile(path, format or SampleFormat.of_path(path), usual_channels)
    if path == STANDARD_STREAM:
        return raw
    path.stat()
    if path.suffix.lower() in _CONTAINERS:
        raise ValueError(f"{path}: {path.suffix} files are not read; give SigMF, WAV or raw IQ")
    if raw.is_pipe:
        return raw
    head = _first_bytes(path)
    if head.startswith(_WAV_SIGNATURES) or path.suffix.lower() == ".wav":
        return _describe_wav(path)
    if _is_meta_header(head):
        return _describe_meta(path.with_suffix("") if path.suffix == ".hdr" else path, path)
    if (detached := Path(f"{path}.hdr")).is_file() and _is_meta_header(_first_bytes(detached)):
        return _describe_meta(path, detached)
    kind = next((kind for first, kind in _SIGNATURES.items() if head.startswith(first)), None)
    # Faint noise in unsigned bytes looks like the last few letters of ASCII.
    if kind or (_is_text(head) and raw.format.name != "cu8"):
        raise ValueError(f"{path} is {kind or 'text'}, not samples; give SigMF, WAV or raw IQ")
    if gqrx := _GQRX_NAME.search(path.name):
        return SampleFile(path, raw.format, 1, float(gqrx[1]))
    return raw


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_SNIFFED_BYTES)


def _is_text(head: bytes) -> bool:
    """Samples have control codes among their bytes, and are mostly not ASCII."""
    letters = len(re.findall(rb"[\t\n\r -~]", head))
    return letters > len(head) * 2 / 3 and min(head) >= ord("\t")


def _describe_wav(path: Path) -> SampleFile:
    """Each pair of channels is an antenna's I and Q."""
    import soundfile

    try:
        with path.open("rb") as file, soundfile.SoundFile(file) as wav:
            # libsndfile leaves the file at its first sample.
            first_byte = file.tell()
            subtype, parts, frames, rate = wav.subtype, wav.channels, wav.frames, wav.samplerate
    except RuntimeError as error:
        cause = str(error).rpartition(": ")[2]
        raise ValueError(f"{path} is not a WAV file that can be read: {cause}") from error
    if subtype not in _WAV_FORMATS or parts % 2:
        raise ValueError(f"{path} holds audio ({parts} x {subtype}), not pairs of I and Q")
    sample_format = _WAV_FORMATS[subtype]
    end = first_byte + frames * parts // 2 * sample_format.bytes
    # A recorder that was killed leaves a length of 0, and one that passed 4 GB lets it wrap.
    is_untrue = not frames or path.stat().st_size - end >= 1 << 32
    captures = (Capture(header_bytes=first_byte),)
    return SampleFile(
        path, sample_format, parts // 2, rate, captures, math.inf if is_untrue else end
    )


def _is_meta_header(head: bytes) -> bool:
    return all(key in head[:_META_HEADER_BYTES] for key in (b"rx_rate", b"rx_time", b"strt"))


def _meta_headers(path: Path, inline: bool) -> Iterator[dict[str, Any]]:
    import pmt

    with path.open("rb") as file:
        while len(packed := file.read(_META_HEADER_BYTES)) == _META_HEADER_BYTES:
            if not _is_meta_header(packed):
                raise ValueError(f"there is no header at byte {file.tell() - len(packed)}")
            header = pmt.to_python(pmt.deserialize_str(packed))
            yield header
            if inline and not header["bytes"]:
                # The sink fills in a segment's length when it closes it.
                return
            file.seek(max(0, header["strt"] - len(packed)) + inline * header["bytes"], 1)


def _describe_meta(path: Path, header_path: Path) -> SampleFile:
    """Each header starts a segment. One whose `rx_time` is ahead of the count follows a loss."""
    path.stat()
    inline = path == header_path
    try:
        headers = list(_meta_headers(header_path, inline))
        first = headers[0]
        if not first["cplx"]:
            raise ValueError("its samples are real, not I and Q")
        sample_format = SampleFormat.named(_META_FORMATS[first["type"]])
        captures, start, lost = [], 0, 0
        for header in headers:
            elapsed = sum(a - b for a, b in zip(header["rx_time"], first["rx_time"], strict=True))
            more = max(0, round(elapsed * first["rx_rate"]) - start - lost)
            captures.append(Capture(start, inline * header["strt"], more))
            start, lost = start + header["bytes"] // first["size"], lost + more
    except (ValueError, RuntimeError, LookupError, TypeError, ArithmeticError) as error:
        raise ValueError(f"{header_path} cannot be read as a File Meta Sink's: {error}") from error
    # The sink's default rate is 1.
    rate = first["rx_rate"] if first["rx_rate"] > 1 else None
    channels = max(1, first["size"] // sample_format.bytes)
    return SampleFile(
        path, sample_format, channels, rate, tuple(captures), companions=(header_path,)
    )
