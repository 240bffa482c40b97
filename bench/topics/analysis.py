"""A cell without its grants: how much is found, and how fast."""

import json
import os
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gnuradio import blindrx
from gnuradio.blindrx.experiments.cell_sweep import cell_air
from gnuradio.blindrx.experiments.scenario import Scenario

from ..harness import Peers, Row, seconds
from .cell import BLINDRX, busy_cell, in_a_flowgraph

_CELLS, _FIRST_SEED = 40, 1000


def speeds(prb: int, antennas: int, subframes: int) -> Iterator[Row]:
    grants, iq = busy_cell(prb, antennas, 25, subframes)
    cell = blindrx.Cell.load(grants.cell, user=[{"rnti": rnti} for rnti in grants.rntis])
    work, rate = f"{prb} PRB, {antennas} antenna{'s' * (antennas > 1)}", cell.sample_rate
    for name, call in (
        ("`decode_cell`, the cell known", partial(blindrx.decode_cell, iq, cell)),
        ("`analyze`, the cell known", partial(blindrx.analyze, iq, cell=cell)),
        ("`analyze`, the RNTIs known", partial(blindrx.analyze, iq, grants.rntis, None, rate)),
        ("`analyze`, nothing known", partial(blindrx.analyze, iq, sample_rate=rate)),
    ):
        speed = subframes / 1e3 / seconds(call, time.perf_counter)
        yield Row(f"{name}, {work}", speed, "times real time")
    yield in_a_flowgraph(blindrx.blind_receiver(cell, antennas), subframes, iq, work)


def no_uplink() -> Row:
    noise = (
        np.random.default_rng(1).normal(size=(7_680_000, 2)).astype(np.float32).view(np.complex64)
    )

    def search() -> None:
        with suppress(ValueError):
            blindrx.analyze(noise.T, sample_rate=7.68e6)

    return Row("`analyze`, noise at 7.68 Msps", 1 / seconds(search), "times real time")


def through_the_command(duration: int) -> Row:
    """A noiseless 5 MHz cell from a pipe, with its three RNTIs."""
    with tempfile.TemporaryDirectory() as folder:
        cell = Path(folder, "cell.toml")
        cell.write_text('frame = "lte"\nbandwidth_prb = 25\n', encoding="utf-8")
        send = "tx", "--link", str(cell), "--packets", str(1000 * duration), "-o", "-"
        analyze = (
            "analyze",
            "-",
            "--rate",
            "7.68e6",
            "--json",
            *(f"--rnti={n}" for n in (61, 62, 63)),
        )
        quiet: Any = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        sender = subprocess.Popen([*BLINDRX, *send, "--save-grants", f"{folder}/sent.csv"], **quiet)
        analyser = subprocess.Popen([*BLINDRX, *analyze], stdin=sender.stdout, **quiet)
        passed = [json.loads(line)["crc_ok"] for line in analyser.stdout or ()]
        usage = os.wait4(analyser.pid, 0)[2]
        sender.wait()
    note = f"{sum(passed):,} of {len(passed):,} pass; {usage.ru_maxrss / 1024:.0f} MB at most"
    speed = duration / (usage.ru_utime + usage.ru_stime)
    return Row(
        f"`blindrx analyze --json`, {duration} s of 5 MHz", speed, "s for a CPU second", note=note
    )


def random_cell(seed: int, snr_db: float) -> Counter[str]:
    """40 subframes of one to four devices, which lie up to 6 dB below the SNR."""
    rng = np.random.default_rng(seed)
    antennas, hopping = int(rng.choice([1, 1, 2, 4])), rng.integers(3)
    rntis = rng.choice(65000, rng.integers(1, 5), replace=False).tolist()
    keys = {
        "frame": "lte",
        "bandwidth_prb": int(rng.choice([6, 15, 25, 50, 75, 100])),
        "group_hopping": bool(hopping == 1),
        "sequence_hopping": bool(hopping == 2),
        "user": [{"rnti": rnti} for rnti in rntis],
    }
    limits = {"cell_id": (0, 504), "delta_ss": (0, 30), "cyclic_shift": (0, 8)}
    limits |= {"beta_ack": (4, 12), "beta_ri": (3, 10), "beta_cqi": (4, 12)}
    cell = blindrx.Cell(keys | {name: int(rng.integers(*each)) for name, each in limits.items()})
    grants = blindrx.GrantTable.random(
        cell, 40, seed, int(min(28, snr_db + 2)), 0.3 * (antennas > 1)
    )
    spans = {"power_db": (-6, 0), "delay_us": (-0.5, 1), "offset_hz": (-200, 200)}
    options = {name: rng.uniform(*span, len(grants.rntis)) for name, span in spans.items()}
    scenario = Scenario(cell, (str(rng.choice(["epa", "eva", "etu"])),), antennas, seed, options)
    iq = np.hstack(list(cell_air(scenario, grants, snr_db)))

    def subframe(each: Any) -> int:
        return round(each.sample / cell.packet_samples) + grants.first_subframe

    sent = dict(
        zip(grants.grants[["subframe", "rnti"]].tolist(), grants.random_contents(), strict=True)
    )
    counts = Counter[str]()
    for name, found in (
        ("table", blindrx.decode_cell(iq, grants)),
        ("cell", blindrx.decode_cell(iq, cell)),
        ("rntis", blindrx.analyze(iq, rntis, None, cell.sample_rate).transmissions),
    ):
        good = [each for each in found if each.crc_ok]
        counts[name] = sum(not each.repeat for each in good)
        counts["wrong"] += sum(
            sent.get((subframe(e), e.rnti), [None])[0] != e.payload for e in good
        )
    granted = Counter((g["subframe"], *g["prb_start"], g["prb_count"]) for g in grants.grants)
    seen = Counter(
        (subframe(each), each.prb_start, each.prb_start_2, each.prb_count)
        for each in blindrx.analyze(iq, sample_rate=cell.sample_rate).transmissions
    )
    counts.update(
        grants=len(grants), found=(granted & seen).total(), phantoms=(seen - granted).total()
    )
    return counts


def random_cells(snr_db: int) -> Iterator[Row]:
    counts = sum((random_cell(_FIRST_SEED + i, snr_db) for i in range(_CELLS)), Counter[str]())
    work = f"{_CELLS} random cells at {snr_db} dB"
    for name, given in ("cell", "the cell"), ("rntis", "the RNTIs"):
        share, note = counts[name] / counts["table"], f"{counts['wrong']} wrong"
        yield Row(
            f"{work}, {given} known",
            100 * share,
            f"% of the table's {counts['table']} blocks",
            note=note,
        )
    note = f"{counts['phantoms'] / counts['grants']:.1%} phantoms"
    yield Row(
        f"{work}, nothing known",
        100 * counts["found"] / counts["grants"],
        "% of the allocations",
        note=note,
    )


def measure(_peers: Peers) -> Iterator[Row]:
    # These come first, since a child's peak memory starts from its parent's.
    for duration in (2, 20):
        yield through_the_command(duration)
    for shape in (6, 1, 1000), (25, 1, 1000), (100, 2, 100):
        yield from speeds(*shape)
    yield no_uplink()
    for snr_db in (6, 12, 25):
        yield from random_cells(snr_db)
