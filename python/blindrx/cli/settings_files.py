"""The files behind options that also take a built-in name. No output may replace them."""

from pathlib import Path

from ..phy.link import Link
from ..routing.model import INPUT_OF, MAX_MIN


def settings_files(link: str, model: str | None = None) -> list[Path]:
    files = [] if link in Link.presets() else [Path(link)]
    return [*files, Path(model)] if model and model not in (*INPUT_OF, MAX_MIN) else files
