"""SigMF recordings, archives and collections, as sample files."""

import math
import tarfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..files import read_json
from .formats import SampleFormat
from .sample_file import Capture, SampleFile

META, DATA, ARCHIVE, COLLECTION = ".sigmf-meta", ".sigmf-data", ".sigmf", ".sigmf-collection"
_ARCHIVES = (ARCHIVE, f"{ARCHIVE}.gz", f"{ARCHIVE}.xz", f"{ARCHIVE}.zip")
# Sample and byte counts stay exact as floats, and their sums fit NumPy's integers.
_LARGEST = 2**53


def describe_sigmf(path: Path) -> list[SampleFile] | None:
    """None if `path` is not SigMF. It may be any file of a recording, or their common name."""
    if path.suffix == DATA and path.with_suffix(META).exists():
        path = path.with_suffix(META)
    elif not path.exists():
        names = (Path(f"{path}{suffix}") for suffix in (META, COLLECTION, *_ARCHIVES))
        path = next(filter(Path.exists, names), path)
    if path.suffix == META:
        return [_describe_pair(path)]
    if path.suffix == COLLECTION:
        return _describe_collection(path)
    return [_describe_archive(path)] if path.name.endswith(_ARCHIVES) else None


@contextmanager
def _library(path: Path, kind: str) -> Iterator[Any]:
    """The `sigmf` package, which takes 0.1 s to load. Whatever it raises gets the file's name."""
    import sigmf
    from jsonschema import ValidationError

    malformed = ValueError, TypeError, AttributeError, IndexError, OverflowError, RecursionError
    damaged = sigmf.error.SigMFError, tarfile.TarError, zipfile.BadZipFile, EOFError
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield sigmf
    except KeyError as error:
        raise ValueError(f"{path}: the SigMF metadata lack {error}") from error
    except (*malformed, *damaged, ValidationError) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"{path} is not {kind}: {cause}") from error


def _needed(entry: dict[str, Any]) -> dict[str, Any] | None:
    """Without nulls, which stand for absent fields, and annotations, which may be millions."""
    if "core:sample_count" in entry and "blindrx:packet" in entry:
        return None
    return {key: each for key, each in entry.items() if each is not None and key != "annotations"}


def _describe_pair(meta_path: Path) -> SampleFile:
    metadata = read_json(meta_path, _needed)
    with _library(meta_path, "SigMF metadata") as sigmf:
        file = _describe(meta_path, sigmf.SigMFFile(dict(metadata)))
        trailing = int(_number(file.about, "core:trailing_bytes"))
    path = own_name = meta_path.with_suffix(DATA)
    if dataset := file.about.get("core:dataset"):
        # Renaming a pair of files leaves the old name in the metadata.
        named = meta_path.parent / Path(str(dataset)).name
        path = named if named.exists() or not own_name.exists() else own_name
    if not path.exists():
        raise OSError(f"{meta_path}: its data file {path} is missing")
    end = path.stat().st_size - trailing if trailing else math.inf
    return replace(file, path=path, end_byte=end, meta_path=meta_path, companions=(meta_path,))


def _describe_archive(path: Path) -> SampleFile:
    path.stat()
    with _library(path, "a SigMF archive") as sigmf:
        if tarfile.is_tarfile(path):
            with tarfile.open(path) as archive:
                # The library would pair the metadata of one with the samples of another.
                if (count := sum(name.endswith(META) for name in archive.getnames())) > 1:
                    raise ValueError(f"it holds {count} recordings, so unpack it first")
        recording = sigmf.sigmffile.fromarchive(path, skip_checksum=True)
        file = _describe(path, recording)
    first = file.captures[0]._replace(header_bytes=recording.data_offset)
    return replace(
        file,
        captures=(first, *file.captures[1:]),
        end_byte=recording.data_offset + recording.data_size_bytes,
        content=recording.data_buffer and recording.data_buffer.getvalue(),
    )


def _describe_collection(path: Path) -> list[SampleFile]:
    """Its streams are the antennas. Their hashes are not verified: annotating changes them."""
    metadata = read_json(path, _needed)
    with _library(path, "a SigMF collection") as sigmf:
        collection = sigmf.SigMFCollection(metadata=metadata, skip_checksums=True)
        # SigMF 1.0 lists a stream as [name, hash], and later versions as an object.
        streams = collection.get_collection_field("core:streams", [])
        names = [each["name"] if isinstance(each, dict) else each[0] for each in streams]
        metas = [sigmf.sigmffile.get_sigmf_filenames(name)["meta_fn"] for name in names]
        if not metas:
            raise ValueError("it lists no core:streams")
    # Some writers store the folder that the files were in.
    paths = (path.parent / (meta if (path.parent / meta).exists() else meta.name) for meta in metas)
    files = map(_describe_pair, paths)
    return [replace(file, companions=(*file.companions, path)) for file in files]


def _describe(path: Path, recording: Any) -> SampleFile:
    about = recording.get_global_info()
    sample_format = SampleFormat.named(str(about["core:datatype"]))
    about["core:offset"] = int(_number(about, "core:offset"))
    captures, global_index = _captures(recording.get_captures() or [{}], about["core:offset"])
    return SampleFile(
        path,
        sample_format,
        int(_number(about, "core:num_channels", least=1)),
        _number(about, "core:sample_rate") or None,
        captures,
        global_index=global_index,
        about=about,
    )


def _captures(entries: list[Any], offset: int) -> tuple[tuple[Capture, ...], int | None]:
    """And the first sample's `core:global_index`. A jump in that index means lost samples."""
    entries = sorted(entries, key=lambda entry: _number(entry, "core:sample_start"))
    # Indices should count from `core:offset`, but some writers count from the start of the file.
    base = offset if _number(entries[0], "core:sample_start") >= offset else 0
    captures: list[Capture] = []
    ahead = first_index = None
    for entry in entries:
        start, lost = int(_number(entry, "core:sample_start")) - base, 0
        if "core:global_index" in entry:
            before = (ahead or 0) if captures else None
            ahead = int(_number(entry, "core:global_index")) - start
            if before is None:
                first_index = ahead
            else:
                lost = max(0, ahead - before)
        header_bytes = int(_number(entry, "core:header_bytes"))
        captures.append(Capture(start if captures else 0, header_bytes, lost))
    return tuple(captures), first_index


def _number(entry: dict[str, Any], key: str, least: int = 0) -> float:
    value = entry.get(key, least)
    limit = 2**64 if key == "core:global_index" else _LARGEST
    if not isinstance(value, int | float) or not least <= value < limit:
        raise ValueError(f"{key} must be a number from {least} to {limit:.0e}, not {value!r}")
    return value
