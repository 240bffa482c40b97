"""An LTE cell whose grants change every subframe: from unsynchronised samples to transmissions."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gnuradio import blindrx, blocks, gr
from gnuradio.blindrx.experiments.cell_sweep import cell_air
from gnuradio.blindrx.experiments.scenario import Scenario
from numpy.typing import NDArray

from ..harness import Peers, Row, seconds

BLINDRX = sys.executable, "-m", "gnuradio.blindrx"


def busy_cell(prb: int, antennas: int, snr_db: float, subframes: int) -> tuple[Any, NDArray[Any]]:
    cell = blindrx.Cell({"frame": "lte", "bandwidth_prb": prb, "cell_id": 301})
    grants = blindrx.GrantTable.random(cell, subframes, seed=1, pairing=0.3 * (antennas > 1))
    options = {"power_db": (0, -3, -6), "delay_us": (0, 0.8, -0.5), "offset_hz": (100, -150, 0)}
    return grants, np.hstack(
        list(cell_air(Scenario(cell, ("eva",), antennas, 1, options), grants, snr_db))
    )


def over_numpy(grants: Any, iq: NDArray[Any], work: str) -> Row:
    decode = partial(blindrx.decode_cell, iq, grants, threads=1)
    found = decode()
    note = f"{len(found)} grants, {np.mean([not each.crc_ok for each in found]):.1%} fail"
    return Row(
        f"`decode_cell`, {work}",
        grants.subframes / 1e3 / seconds(decode),
        "times real time",
        note=note,
    )


def in_a_flowgraph(receiver: Any, subframes: int, iq: NDArray[Any], work: str) -> Row:
    graph = gr.top_block()
    sources = [blocks.vector_source_c(row) for row in iq]
    for antenna, source in enumerate(sources):
        graph.connect(source, (receiver, antenna))

    def run() -> None:
        for source in sources:
            source.rewind()
        graph.run()

    speed = subframes / 1e3 / seconds(run, time.perf_counter)
    return Row(f"`{receiver.name()}`, {work}, two cores", speed, "times real time")


def through_rx(duration: int) -> Iterator[Row]:
    """A noiseless 5 MHz cell. `rx` reads it from a pipe, and so needs no room on disk."""
    with tempfile.TemporaryDirectory() as folder:
        cell, table = Path(folder, "cell.toml"), Path(folder, "grants.csv")
        cell.write_text('frame = "lte"\nbandwidth_prb = 25\n', encoding="utf-8")
        blindrx.GrantTable.random(cell, 1000 * duration).save(table)
        common = "--link", str(cell), "--grants", str(table), "--format", "ci16"
        quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        sender = subprocess.Popen([*BLINDRX, "tx", *common, "-o", "-"], **quiet)  # type: ignore[call-overload]
        receiver = subprocess.Popen(
            [*BLINDRX, "rx", "-", *common, "--json"], stdin=sender.stdout, **quiet
        )  # type: ignore[call-overload]
        passed = [json.loads(line)["crc_ok"] for line in receiver.stdout]
        usage = os.wait4(receiver.pid, 0)[2]
        sender.wait()
    work = f"`blindrx rx --json`, {duration} s of 5 MHz"
    note = f"{sum(passed):,} of {len(passed):,} pass; {usage.ru_maxrss / 1024:.0f} MB at most"
    yield Row(work, duration / (usage.ru_utime + usage.ru_stime), "s for a CPU second", note=note)


def measure(_peers: Peers) -> Iterator[Row]:
    # These come first, since a child's peak memory starts from its parent's.
    for duration in (6, 60):
        yield from through_rx(duration)
    for prb, antennas, snr_db, subframes in (
        (6, 1, 25, 1000),
        (25, 1, 25, 500),
        (25, 2, 12, 500),
        (100, 2, 25, 200),
    ):
        grants, iq = busy_cell(prb, antennas, snr_db, subframes)
        work = f"{prb} PRB, {antennas} antennas, EVA {snr_db} dB"
        yield over_numpy(grants, iq, work)
        yield in_a_flowgraph(blindrx.cell_receiver(grants, antennas), subframes, iq, work)
