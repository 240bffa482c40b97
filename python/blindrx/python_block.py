"""What every block written in Python needs."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .blindrx_python import kernels

Ports = list[NDArray[np.uint8]]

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


class Block(kernels.python_block):
    """A block that misses no input item when its flowgraph is locked and unlocked.

    `inputs` and `outputs` are the ports' item sizes, and `least_outputs` of the latter must be
    connected. It passes no tags on: `tag(port, key, value)` marks the next item that it writes.
    After `ask_for(least, batch)`, `process` waits for `least` items, and is not offered fewer than
    `batch` while that many are there. With a third argument, it waits only for so many seconds, and
    not at all once the input has ended.
    """

    def __init__(
        self,
        name: str,
        inputs: Sequence[int],
        outputs: Sequence[int] = (),
        least_outputs: int = 0,
        tells_end: bool = False,
    ) -> None:
        super().__init__(name, inputs, outputs, least_outputs, tells_end)
        keep_alive(self)

    @abstractmethod
    def process(self, inputs: Ports, outputs: Ports) -> tuple[int, int]:
        """Gets the ports' bytes, for this call only. Returns the items read and written."""

    def started(self) -> None:
        """Also when the flowgraph is unlocked."""

    def stopped(self) -> None:
        """Also when the flowgraph is locked."""

    def ended(self) -> None:
        """With `tells_end`: the input has ended. Messages sent from here still arrive."""


class Sink(Block):
    def __init__(self, name: str, item_size: int, ports: int = 1, tells_end: bool = False) -> None:
        super().__init__(name, [item_size] * ports, tells_end=tells_end)
        self._item_size = item_size

    @abstractmethod
    def take_items(self, ports: Ports) -> None:
        """Gets each port's bytes, to keep."""

    def process(self, inputs: Ports, outputs: Ports) -> tuple[int, int]:
        self.take_items([each.copy() for each in inputs])
        return len(inputs[0]) // self._item_size, 0
