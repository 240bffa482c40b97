"""What every block written in Python needs."""

from typing import Any

_alive: list[Any] = []


def keep_alive(block: Any) -> None:
    """Call from the constructor, so that a flowgraph may hold the only reference to `block`.

    GNU Radio's C++ half of a Python block calls into the Python half without owning it, and
    crashes if that has been collected. The block is kept until the process ends, so it should let
    go of large buffers in `stop`.
    """
    _alive.append(block)
