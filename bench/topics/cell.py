"""An LTE cell whose grants change every subframe: from unsynchronised samples to transmissions.

The peer `srsran-cell` is called with a file of one antenna's aligned subframes as cf32, a file of
grants, and the values of `PEER_SETTINGS`. A grant is a line of numbers: its subframe, 1 for a new
block, and `PEER_COLUMNS`. It prints {"per_second": subframes, "passed": grants}.
"""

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
from gnuradio.blindrx.io.recording import Recording
from gnuradio.blindrx.phy.grant_rules import TTIS
from numpy.typing import NDArray

from ..harness import Peers, Row, seconds

BLINDRX = sys.executable, "-m", "gnuradio.blindrx"


RECORDINGS = Path(__file__).parents[3] / "shared" / "inputs" / "lte_simulated"
PEER_SETTINGS = (
    "bandwidth_prb fft_size cell_id cyclic_shift delta_ss group_hopping sequence_hopping"
)
PEER_COLUMNS = (
    "rnti prb_start prb_count bits_per_symbol tbs rv dci_cyclic_shift shortened control_bits beta"
)
# Plays of a recording in a row, so that the one search for its start counts little.
REPEATS = 20


def ask_srsran(peers: Peers, table: Any, aligned: NDArray[Any]) -> dict[str, Any] | None:
    grants = table.grants
    is_new = grants["subframe"] == grants["first_subframe"]
    columns = [grants["subframe"], is_new, *(grants[name] for name in PEER_COLUMNS.split())]
    settings = (int(table.cell.settings[name]) for name in PEER_SETTINGS.split())
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "samples"), Path(folder, "grants")
        aligned.astype(np.complex64).tofile(files[0])
        np.savetxt(files[1], np.column_stack(columns), "%d")
        return peers.ask("srsran-cell", *files, *settings)


def repeated(table: Any, period: int) -> Any:
    """The table `REPEATS` times, every `period` subframes."""
    with tempfile.TemporaryDirectory() as folder:
        table.save(Path(folder, "grants.csv"))
        rows = np.genfromtxt(Path(folder, "grants.csv"), int, delimiter=",", names=True)
    columns = {name: np.tile(rows[name], REPEATS) for name in rows.dtype.names or ()}
    columns["tti"] = (columns["tti"] + period * np.arange(REPEATS).repeat(len(rows))) % TTIS
    columns["modulation"] = np.tile(table.grants["bits_per_symbol"], REPEATS)
    return blindrx.GrantTable(table.cell, columns)


def against_srsran(peers: Peers, meta: Path) -> Iterator[Row]:
    """srsRAN is given the timing and the frequency offset, which we find and follow."""
    recording = Recording.open([meta], 0, 1)
    table = blindrx.GrantTable.load(meta.with_suffix(".toml"), meta.with_suffix(".grants.csv"))
    table = table.at_rate(recording.sample_rate)
    iq = np.hstack([np.array(chunk) for chunk in recording.chunks(0, int(recording.length))])
    found = blindrx.decode_cell(iq, table, threads=1)
    length, count = table.cell.packet_samples, table.subframes
    aligned = iq[:, found[0].sample :][:, : count * length]
    hertz = np.median([each.freq_offset for each in found if each.crc_ok])
    cycles = hertz / recording.sample_rate * np.arange(aligned.shape[1])
    peer = ask_srsran(peers, table, aligned[0] * np.exp(-2j * np.pi * cycles))

    period = 10 * (count // 10 + 1)
    stream = np.tile(np.pad(aligned, [(0, 0), (0, period * length - aligned.shape[1])]), REPEATS)
    for work, samples, grants, plays in (
        (f"{REPEATS} times in a row", stream, repeated(table, period), REPEATS),
        ("once", iq, table, 1),
    ):
        decode = partial(blindrx.decode_cell, samples, grants, threads=1)
        note = f"{sum(each.crc_ok for each in decode()) / plays:.0f} of {len(table)} grants pass"
        note += f", and {peer['passed']} the peer's" if peer else ""
        rate, theirs = plays * count / seconds(decode), peer["per_second"] if peer else None
        yield Row(f"`{meta.stem}`, {work}", rate, "subframes/s", "srsRAN", theirs, note)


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


def measure(peers: Peers) -> Iterator[Row]:
    # These come first, since a child's peak memory starts from its parent's.
    for duration in (6, 60):
        yield from through_rx(duration)
    for meta in sorted(RECORDINGS.glob("*.sigmf-meta")):
        yield from against_srsran(peers, meta)
    for prb, antennas, snr_db, subframes in (
        (6, 1, 25, 1000),
        (25, 1, 25, 500),
        (25, 2, 12, 500),
        (100, 2, 25, 200),
    ):
        grants, iq = busy_cell(prb, antennas, snr_db, subframes)
        work = f"{prb} PRB, {antennas} antenna{'s' * (antennas > 1)}, EVA {snr_db} dB"
        yield over_numpy(grants, iq, work)
        yield in_a_flowgraph(blindrx.cell_receiver(grants, antennas), subframes, iq, work)
