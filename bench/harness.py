"""Timing, peers, and the rows of the table."""

import json
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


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


@dataclass
class Peers:
    """Programs given with `--peer NAME=PATH`. docs/speed.md has their calling convention."""

    programs: dict[str, Path] = field(default_factory=dict)

    def ask(self, name: str, *args: object) -> dict[str, Any] | None:
        """The JSON object that the program prints, or None if it was not given."""
        if name not in self.programs:
            return None
        command = [str(self.programs[name]), *map(str, args)]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
