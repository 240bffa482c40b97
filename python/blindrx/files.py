"""Output files that appear whole or not at all, and JSON files."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

StrPath = str | os.PathLike[str]


@contextmanager
def atomic(path: StrPath) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` only if the block succeeds.

    It has the same suffix, and ends up with the mode of the file that it replaces. Devices and
    pipes, such as /dev/stdout, are written in place.
    """
    target = Path(path).resolve()
    draft = target.with_name(f".{target.stem}.{os.getpid()}.part{target.suffix}")
    try:
        if Path(path).exists() and not Path(path).is_file():
            yield Path(path)
            return
        draft.touch(0o600 if target.exists() else 0o666)
        try:
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            error.filename = str(path)
        raise


def check_writable(*paths: StrPath | None) -> None:
    """Fails now, not after a long run, if an output's folder is missing or read-only."""
    for path in filter(None, paths):
        if not (Path(path).exists() or os.access(Path(path).resolve().parent, os.W_OK)):
            raise OSError(f"{path}: its folder does not exist or cannot be written")


def check_plot(path: StrPath | None) -> None:
    """As `check_writable`, and for the format too."""
    if path and Path(path).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"{path}: a plot's name must end in .png, .pdf or .svg")
    check_writable(path)


def read_json(path: StrPath, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    try:
        return json.loads(Path(path).read_bytes(), object_hook=object_hook)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON that can be read: {error}") from error


def checkpoint_path(output: Path, settings: Any) -> Path:
    """Named after the settings too, so that it replaces no other file, nor another run's."""
    return output.with_name(f"{output.name}.{_checksum(settings)[:12]}.partial")


def save_checkpoint(path: StrPath, content: dict[str, Any]) -> None:
    """`content` has the `settings` that it was made with. A checksum is added."""
    save_json(path, content | {"sha256": _checksum(content)})


def load_checkpoint(path: StrPath, settings: Any) -> dict[str, Any] | None:
    """What was saved with these settings. None if it is absent, damaged or for others."""
    try:
        content = dict(read_json(path))
    except (FileNotFoundError, ValueError, TypeError):
        return None
    intact = content.pop("sha256", None) == _checksum(content)
    return content if intact and _checksum(content.get("settings")) == _checksum(settings) else None


def _checksum(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def save_json(path: StrPath, content: Any) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def save_figure(path: StrPath, figure: "Figure") -> None:
    with atomic(path) as draft:
        figure.savefig(draft, dpi=130)
