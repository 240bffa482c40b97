"""Finds a user's function or class by its name on a command line."""

import pkgutil
import sys
from pathlib import Path
from typing import Any


def imported(name: str) -> Any:
    """What "module:name" names. The module may lie in the current folder."""
    sys.path.append(str(Path.cwd()))
    try:
        return pkgutil.resolve_name(name)
    finally:
        sys.path.remove(str(Path.cwd()))


def first_line(error: Exception) -> str:
    return " ".join(str(error).split())[:200] or type(error).__name__
