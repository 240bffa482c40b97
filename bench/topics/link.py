"""The link: receiver, transmitter and channel, over NumPy, as blocks and as commands.

The peer `srsran-pusch` is called with the number of resource blocks, the MCS and the SNR in dB. It
times one antenna's samples to the payload, and prints {"per_second": ..., "fer": ...}.
"""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from gnuradio import blindrx, blocks, gr
from numpy.typing import NDArray

from ..harness import Peers, Row, seconds

Samples = NDArray[np.complex64]


def lte(prb: int, mcs: int) -> Any:
    return blindrx.Link({"frame": "lte", "bandwidth_prb": prb, "user": [{"mcs": mcs}]})


def received(link: Any, profile: str, antennas: int, snr_db: float, packets: int) -> Samples:
    sent = link.transmit(link.random_payloads(packets, np.random.default_rng(1)))
    return blindrx.Channel(link, profile, antennas, seed=1).apply(sent, snr_db)


def decoding_rate(link: Any, iq: Samples) -> tuple[float, str]:
    """Packets a second, and what they came to."""
    decode = partial(blindrx.Receiver(link).decode, iq)
    result = decode()
    outcome = f"PER {1 - result.crc_ok.mean():.2g}, {result.passes.mean():.2f} passes"
    return len(iq) / seconds(decode), outcome


def against_srsran(peers: Peers) -> Iterator[Row]:
    """At 30 dB, then where srsRAN loses 10% of the blocks, and then where we do."""
    cases = [
        *((prb, mcs, 30, 30, n) for prb, mcs, n in ((6, 10, 100), (25, 16, 30), (100, 28, 10))),
        *((prb, mcs, 30, 30, 1) for prb, mcs in ((6, 10), (100, 28))),
        (25, 16, 9.2, 9.2, 100),
        (100, 21, 13.2, 13.2, 30),
        (25, 16, 6.9, 9.2, 100),
        (100, 21, 10.8, 13.2, 30),
    ]
    for prb, mcs, snr_db, peer_snr_db, packets in cases:
        link = lte(prb, mcs)
        rate, outcome = decoding_rate(link, received(link, "awgn", 1, snr_db, packets))
        if peer := peers.ask("srsran-pusch", prb, mcs, peer_snr_db):
            outcome += f"; peer's PER {peer['fer']:.2g} at {peer_snr_db} dB"
        work = f"LTE, {prb} PRB, MCS {mcs}, {snr_db} dB, {packets} a call"
        yield Row(
            work, rate, "subframes/s", "srsRAN", peer["per_second"] if peer else None, outcome
        )


def over_numpy() -> Iterator[Row]:
    cases = [
        *(("paper", 2, 14, packets) for packets in (1, 3, 1000)),
        ("paper", 2, 8, 1000),
        ("paper", 4, 8, 1000),
        ("paper-polar", 2, 14, 1000),
        ("lte-5mhz-2users", 2, 14, 200),
    ]
    for name, antennas, snr_db, packets in cases:
        link = blindrx.Link.load(name)
        rate, outcome = decoding_rate(link, received(link, "eva", antennas, snr_db, packets))
        work = f"Receiver, `{name}`, {antennas} antennas, EVA {snr_db} dB, {packets} a call"
        yield Row(work, rate, "packets/s", note=outcome)

    for name, packets in (("paper", 250), ("lte-20mhz-2users", 10)):
        link = blindrx.Link.load(name)
        transmit = partial(link.transmit, link.random_payloads(packets, np.random.default_rng(1)))
        fade = partial(blindrx.Channel(link, "eva").apply, transmit(), 14)
        yield Row(f"Transmitter, `{name}`", packets / seconds(transmit), "packets/s")
        yield Row(f"EVA channel, `{name}`", packets / seconds(fade), "packets/s")


def on_two_threads() -> Row:
    link = blindrx.Link.load("paper")
    iq = received(link, "eva", 2, 14, 4000)
    receivers = [blindrx.Receiver(link) for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:

        def rate(threads: int) -> float:
            def decode() -> None:
                list(pool.map(lambda receiver: receiver.decode(iq), receivers[:threads]))

            return threads * len(iq) / seconds(decode, time.perf_counter)

        return Row("Receiver, `paper`, two threads", rate(2), "packets/s", "one thread", rate(1))


def flowgraph_seconds(link: Any, iq: Samples, repeats: int) -> tuple[float, float]:
    """Wall and CPU time for a packet, from memory through `packet_receiver`."""
    best = []
    for _ in range(3):
        graph, receiver = gr.top_block(), blindrx.packet_receiver(link, iq.shape[1])
        for antenna in range(iq.shape[1]):
            packets = blocks.vector_source_c(iq[:, antenna].ravel(), True)
            head = blocks.head(gr.sizeof_gr_complex, repeats * iq[:, antenna].size)
            graph.connect(packets, head, (receiver, antenna))
        graph.connect(receiver, blocks.null_sink(link.report_size))
        wall, cpu = time.perf_counter(), time.process_time()
        graph.run()
        best.append((time.perf_counter() - wall, time.process_time() - cpu))
    wall, cpu = min(best)
    return wall / (repeats * len(iq)), cpu / (repeats * len(iq))


def in_flowgraphs() -> Iterator[Row]:
    for name, snr_db, packets, repeats in (
        ("paper", 14, 1000, 60),
        ("lte-20mhz-2users", 12, 100, 10),
    ):
        link = blindrx.Link.load(name)
        iq = received(link, "eva", 2, snr_db, packets)
        kernel, outcome = decoding_rate(link, iq)
        wall, cpu = flowgraph_seconds(link, iq, repeats)
        speed = link.packet_samples / link.sample_rate / wall
        work = f"Flowgraph, `{name}`, EVA {snr_db} dB"
        yield Row(f"{work}, two cores", speed, "times real time", note=outcome)
        note = "the sources' copies included"
        yield Row(f"{work}, for a CPU second", 1 / cpu, "packets", "NumPy", kernel, note)


def command(*args: object) -> str:
    line = [sys.executable, "-m", "gnuradio.blindrx", *map(str, args)]
    return subprocess.run(line, check=True, capture_output=True, text=True).stdout


def commands() -> Iterator[Row]:
    yield Row("`blindrx --help`", seconds(partial(command, "--help"), time.perf_counter), "s")
    start = time.perf_counter()
    sweep = ("--snr", 14, "--max-packets", 300_000, "--min-errors", 300_000, "--workers", 1)
    point = json.loads(command("simulate", *sweep, "--json"))
    rate = point["packets"] / (time.perf_counter() - start)
    yield Row("`blindrx simulate`, `paper`, EVA 14 dB, one core", rate, "packets/s")


def measure(peers: Peers) -> Iterator[Row]:
    yield from against_srsran(peers)
    yield from over_numpy()
    yield on_two_threads()
    yield from in_flowgraphs()
    yield from commands()
