"""Timing, peers, and the rows of the table."""

import json
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from gnuradio import blocks, gr


@dataclass
class Row:
    """One figure of ours, beside a peer's or a baseline's where there is one."""

    work: str
    value: float
    unit: str
    other: str = ""
    other_value: float | None = None
    note: str = ""


def seconds(call: Callable[[], Any], clock: Callable[[], float] = time.process_time) -> float:
    """Time for one call: the best of five rounds of 0.1 s or more, after a warm-up."""
    call()
    rounds = []
    for _ in range(5):
        calls, repeat, start = 0, 1, clock()
        while (spent := clock() - start) < 0.1:
            for _ in range(repeat):
                call()
            calls += repeat
            repeat = 1 + calls // 2
        rounds.append(spent / calls)
    return min(rounds)


class Replay(gr.sync_block):
    """Fills its buffer with words and then offers them again, since copying them in would take
    longer than decoding them. They stay whole only if their size is a power of two."""

    def __init__(self, words: Any) -> None:
        self.items = words.ravel() if words.dtype == np.float32 else words.ravel().view(np.uint8)
        self.largest_call = 0
        super().__init__("replay", [], [self.items.dtype])

    def work(self, _: Any, outputs: Any) -> int:
        out, first = outputs[0], self.nitems_written(0)
        self.largest_call = max(self.largest_call, len(out))
        # The scheduler offers half of an empty buffer.
        if first < 4 * self.largest_call:
            out[:] = np.resize(np.roll(self.items, -first), len(out))
        return len(out)


def block_rate(block: Any, data: Any, bits_an_item: float, buffer_items: int = 0) -> float:
    """Mb/s by the CPU time of the block's own thread. `buffer_items` enlarges both its buffers."""
    top, source = gr.top_block(), Replay(data)
    for writer in (source, block) if buffer_items else ():
        writer.set_min_output_buffer(0, buffer_items)
    top.connect(source, block, blocks.null_sink(1))
    name = f"{block.name()}{block.unique_id()}"[:15]

    def progress() -> Any:
        time.sleep(0.3)
        tasks = Path("/proc/self/task").iterdir()
        task = next(task for task in tasks if (task / "comm").read_text().strip() == name)
        return np.array([block.nitems_read(0), int((task / "schedstat").read_text().split()[0])])

    top.start()
    read, nanoseconds = np.diff([progress() for _ in range(3)], axis=0).T
    top.stop()
    top.wait()
    return float(max(read * bits_an_item / nanoseconds * 1e3))


@dataclass
class Peers:
    """Programs given with `--peer NAME=PATH`. Each topic says how it calls them."""

    programs: dict[str, Path] = field(default_factory=dict)

    def ask(self, name: str, *args: object) -> dict[str, Any] | None:
        """The JSON object that the program prints, or None if it was not given."""
        if name not in self.programs:
            return None
        command = [str(self.programs[name]), *map(str, args)]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
