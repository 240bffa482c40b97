"""Finds and reads the TOML file of a link or a cell."""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import tomli

from ..files import StrPath

T = TypeVar("T")

_PRESETS = Path(__file__).with_name("presets")


def presets() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.toml"))


def load(source: StrPath, make: Callable[[dict[str, Any], str], T]) -> T:
    """`make(keys, name)` of a preset or a file, whose errors name the source."""
    path = _PRESETS / f"{source}.toml" if str(source) in presets() else Path(source)
    if not path.exists():
        raise ValueError(
            f"link {str(source)!r} is no file and no preset; the presets are {', '.join(presets())}"
        )
    try:
        return make(tomli.loads(path.read_text(encoding="utf-8-sig")), path.stem)
    except UnicodeDecodeError as error:
        raise ValueError(f"{source}: not UTF-8 text; save it as UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{source}: {error}") from error


def user_tables(keys: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    tables = keys.get("user", [])
    tables = [tables] if isinstance(tables, Mapping) else tables
    if not isinstance(tables, list) or not all(isinstance(each, Mapping) for each in tables):
        raise ValueError("user must be [[user]] tables")
    return tables


def is_cell(keys: Mapping[str, Any]) -> bool:
    """Whether they describe an LTE cell alone, and leave the grants to a table."""
    if str(keys.get("frame")).lower() != "lte":
        return False
    # A misspelt mcs is a link file's error, and not a cell file's.
    names = (key.lower() for user in user_tables(keys) for key in user)
    return not any(get_close_matches(name, ("mcs", "tbs")) for name in names)
