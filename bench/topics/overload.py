"""`adaptive` with `live` beside the cascade, in a receiver whose source outruns it, on one core.

The source always has samples, as a radio does that overflows. The figure is what is delivered for a
CPU second of all threads, once the receiver has settled.
"""

import os
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from gnuradio import blindrx, blocks, gr

from ..harness import Peers, Row
from .link import received
from .radio import on_air

# The link, its distinct packets, whether they come aligned, and the SNRs.
CASES = [
    ("paper", 2000, False, (3, 5.5, 9, 25)),
    ("paper", 2000, True, (5.5, 25)),
    ("lte-5mhz-2users", 100, False, (7, 9.8, 13, 25)),
]
ROUNDS, SETTLING_SECONDS, TIMED_SECONDS = 3, 0.4, 0.6


def run_for(cpu_seconds: float) -> None:
    end = time.process_time() + cpu_seconds
    while time.process_time() < end:
        time.sleep(0.05)


def delivered_rate(link: Any, iq: np.ndarray, policy: str, aligned: bool) -> tuple[float, float]:
    """Packets delivered for a CPU second, and their share of the packets found."""
    top, chain = gr.top_block(), blindrx.packet_receiver if aligned else blindrx.receiver
    receiver = chain(link, policy=policy, live=True)
    payloads, reports = blocks.null_sink(1), blocks.null_sink(link.report_size)
    for antenna, samples in enumerate(iq):
        top.connect(blocks.vector_source_c(samples, True), (receiver, antenna))
    top.connect(receiver, *[blindrx.packet_payloads(link)] * aligned, payloads)
    top.connect((receiver, 0 if aligned else 1), reports)
    marks = []
    top.start()
    for cpu_seconds in SETTLING_SECONDS, TIMED_SECONDS:
        run_for(cpu_seconds)
        marks.append((payloads.nitems_read(0), reports.nitems_read(0), time.process_time()))
    top.stop()
    top.wait()
    delivered_bytes, found, spent = np.diff(marks, axis=0)[0]
    delivered = delivered_bytes / sum(link.user_bytes)
    return delivered / spent, delivered / found


def compare(name: str, packets: int, aligned: bool, snr_db: float) -> Row:
    """The two policies alternate, and each keeps its best round."""
    link = blindrx.Link.load(name)
    iq = (
        np.hstack(list(received(link, "eva", 2, snr_db, packets)))
        if aligned
        else on_air(link, packets, snr_db)
    )
    rounds = [
        [delivered_rate(link, iq, p, aligned) for p in ("adaptive", "cascade")]
        for _ in range(ROUNDS)
    ]
    (ours, our_share), (theirs, their_share) = map(max, zip(*rounds, strict=True))
    note = f"{our_share:.0%} of those found, beside {their_share:.0%}"
    work = f"`{name}`, {'aligned' if aligned else 'with synchronisation'}, EVA {snr_db:g} dB"
    return Row(work, ours, "delivered/s", "cascade", theirs, note)


def measure(_peers: Peers) -> Iterator[Row]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        for name, packets, aligned, snrs_db in CASES:
            for snr_db in snrs_db:
                yield compare(name, packets, aligned, snr_db)
    finally:
        os.sched_setaffinity(0, cores)
