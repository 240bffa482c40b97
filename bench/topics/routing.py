"""The policies in CPU time, the router's own included, from samples to reports.

In a flowgraph it is that of all threads, from `start` to the end. Loading Torch and the model comes
before.
"""

import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gnuradio import blindrx, blocks, gr
from gnuradio.blindrx.experiments.cell_sweep import cell_air
from gnuradio.blindrx.experiments.scenario import Scenario
from gnuradio.blindrx.experiments.traffic import Traffic

from ..harness import Peers, Row, seconds
from .link import received as on_one_profile

LOSS = 0.005
ALL_SNRS = range(8, 31, 2)
ROUNDS = 3


def received(link: Any, snrs_db: Sequence[float], packets: int) -> Any:
    """EPA, EVA and ETU mixed. LTE packets are shuffled only among those of one subframe."""
    traffic = Traffic(Scenario(link, ("epa", "eva", "etu"), seed=7), snrs_db)
    iq = np.concatenate([run.iq for run in traffic.runs(0, packets)])
    frames = np.arange(packets).reshape(-1, 10)
    return iq[np.random.default_rng(7).permuted(frames, axis=0).ravel()]


def run_once(link: Any, files: list[Path], policy: str) -> tuple[float, Any]:
    top, sink = gr.top_block(), blocks.vector_sink_b(link.report_size)
    receiver = blindrx.packet_receiver(link, 2, policy, loss=LOSS if policy == "adaptive" else None)
    for antenna, path in enumerate(files):
        top.connect(blocks.file_source(gr.sizeof_gr_complex, str(path)), (receiver, antenna))
    top.connect(receiver, sink)
    start = time.process_time()
    top.run()
    return time.process_time() - start, link.reports(sink.data())


def compare(link: Any, snrs_db: Sequence[float], packets: int, other: str) -> Row:
    """The two policies alternate, and each keeps its best round."""
    iq = received(link, snrs_db, packets)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, str(antenna)) for antenna in range(2)]
        for antenna, path in enumerate(files):
            iq[:, antenna].copy().tofile(path)
        rounds = [[run_once(link, files, p) for p in ("adaptive", other)] for _ in range(ROUNDS)]
    rates = packets / np.min([[spent for spent, _ in each] for each in rounds], axis=0)
    note = " beside ".join(
        f"{reports['passes'].mean():.2f} passes, PER {np.mean(reports['status'] != 0):.3f}"
        for _, reports in rounds[0]
    )
    snrs = f"{snrs_db[0]:g}" + f"-{snrs_db[-1]:g}" * (len(snrs_db) > 1)
    return Row(f"{link.name}, {snrs} dB, adaptive", rates[0], "packets/s", other, rates[1], note)


def snr_of_half_loss(link: Any) -> float:
    snrs, receiver = (8, 10, 12), blindrx.Receiver(link)
    delivered = [receiver.decode(received(link, [snr], 240)).crc_ok.mean() for snr in snrs]
    return round(float(np.interp(0.5, delivered, snrs)), 1)


def on_a_cell(snr_db: float) -> Row:
    """Over NumPy, from unsynchronised samples, with most allocations shared by two devices."""
    cell = blindrx.Cell({"frame": "lte", "bandwidth_prb": 25})
    grants = blindrx.GrantTable.random(cell, 2000, seed=7, highest_mcs=24, pairing=1)
    iq = np.hstack(list(cell_air(Scenario(cell, ("eva",), 2, 7), grants, snr_db)))
    policies: list[dict[str, Any]] = [{"policy": "adaptive", "loss": LOSS}, {}]

    def decode(options: dict[str, Any]) -> tuple[float, str]:
        receiver = blindrx.CellReceiver(grants, 2, threads=1, **options)
        start = time.process_time()
        found = receiver.push(iq, last=True)
        spent = time.process_time() - start
        passes, failed = np.mean([(each.passes, not each.crc_ok) for each in found], axis=0)
        return spent, f"{passes:.2f} passes, BLER {failed:.3f}"

    rounds = [[decode(options) for options in policies] for _ in range(ROUNDS)]
    (ours, our_note), (theirs, their_note) = map(min, zip(*rounds, strict=True))
    work, note = f"5 MHz cell, paired, {snr_db:g} dB, adaptive", f"{our_note} beside {their_note}"
    count = grants.subframes
    return Row(work, count / ours, "subframes/s", "cascade", count / theirs, note)


def over_numpy(name: str, profile: str, antennas: int, snr_db: float, packets: int) -> Row:
    """Each policy has one receiver for all pieces. The first two warm it up, and are not timed."""
    link, pieces = blindrx.Link.load(name), 20
    iq = on_one_profile(link, profile, antennas, snr_db, packets)
    receivers = blindrx.Receiver(link, "adaptive", loss=LOSS), blindrx.Receiver(link)
    # For each piece and policy: seconds, PER and passes.
    figures = np.zeros((pieces, 2, 3))
    for piece, samples in enumerate(np.split(iq, pieces)):
        # The second finds the samples in the cache, so the two alternate.
        for policy in piece % 2, 1 - piece % 2:
            start = time.process_time()
            result = receivers[policy].decode(samples, piece * len(samples))
            spent = time.process_time() - start
            figures[piece, policy] = spent, 1 - result.crc_ok.mean(), result.passes.mean()
    note = " beside ".join(
        f"{passes:.2f} passes, PER {per:.3f}" for _, per, passes in figures.mean(0)
    )
    ours, theirs = packets / pieces / figures[2:, :, 0].mean(0)
    work = f"{name}, {profile.upper()} {snr_db:g} dB, adaptive over NumPy"
    return Row(work, ours, "packets/s", "cascade", theirs, note)


def routers(link: Any) -> Iterator[Row]:
    iq = received(link, [10], 250)
    for name in "pilot", "blind":
        router = blindrx.Router.load(link, name)
        features = router.features(iq)
        with router.one_thread():
            alone, together = (
                seconds(partial(router.estimate, f)) for f in (features[:1], features)
            )
        note = f"{1e6 * alone:.0f} us for a lone packet"
        yield Row(f"{name} network, batch of {len(iq)}", len(iq) / together, "packets/s", note=note)


def measure(peers: Peers) -> Iterator[Row]:
    wide, short = blindrx.Link.load("lte-5mhz-2users"), blindrx.Link.load("paper-r34")
    yield compare(wide, [snr_of_half_loss(wide)], 940, "cascade")
    yield compare(wide, [30], 1880, "cascade")
    yield compare(wide, ALL_SNRS, 940, "fixed:8")
    yield over_numpy(wide.name, "eva", 2, 12.4, 3000)
    yield over_numpy("lte-5mhz", "awgn", 1, 6.9, 2000)
    yield over_numpy("lte-1.4mhz", "eva", 2, 8, 10_000)
    for snr in 8, 12, 18, 30:
        yield compare(short, [snr], 12_000, "cascade")
    yield on_a_cell(11)
    yield on_a_cell(30)
    yield from routers(short)
