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


def is_new_run(block: Any) -> bool:
    """Call once from `start`. False if the flowgraph was only unlocked.

    GNU Radio calls `start` and counts items from 0 in both cases, but only a new run gives the
    block a new `detail`.
    """
    before, block._last_detail = vars(block).get("_last_detail"), block.detail()
    return block._last_detail is not before
